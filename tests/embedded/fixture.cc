#include "embedded/fixture.h"

#include <sstream>
#include <utility>

namespace oncelog::test {
namespace {

void AddWords(std::string& text, const std::string& words) {
  if (!text.empty() && !words.empty()) text += ' ';
  text += words;
}

}  // namespace

RecordBatch Batch(std::string_view notation) {
  RecordBatch batch;
  std::istringstream words{std::string(notation)};
  for (std::string word; words >> word;) {
    Record record{.value = word};
    if (const std::size_t equals = word.find('='); equals != std::string::npos) {
      record.key = record.value->substr(0, equals);
      record.value->remove_prefix(equals + 1);
    }
    if (record.value == "null") record.value.reset();
    batch.Add(record);
  }
  return batch;
}

std::string Notation(const Records& records) {
  std::string text;
  for (const StoredRecord& record : records) {
    const std::string key = record.key ? std::string(*record.key) + '=' : "";
    AddWords(text, key + std::string(record.value.value_or("null")));
  }
  return text;
}

std::string Contents(Log& log, const TopicPartition& partition, Isolation isolation) {
  std::string text;
  Records records;
  Offset next = Must(log.WatermarksOf(partition)).start;
  do {
    next = Must(log.Read(partition, next, records, {.isolation = isolation}));
    AddWords(text, Notation(records));
  } while (!records.empty());
  return text;
}

std::string PollOnce(Consumer& consumer) {
  Records records;
  EXPECT_OK(consumer.Poll(Duration(0), records));
  return Notation(records);
}

std::string Drain(Consumer& consumer) {
  std::string text;
  for (std::string words; !(words = PollOnce(consumer)).empty();) AddWords(text, words);
  return text;
}

void Faults::Lose(Loss loss, Request::Kind kind, int times) {
  loss_ = loss;
  kind_ = kind;
  times_ = times;
}

absl::Status Faults::Around(const Request& request, absl::FunctionRef<absl::Status()> perform) {
  if (request.kind != kind_ || times_ == 0) return perform();
  --times_;
  if (loss_ == Loss::kAnswer) perform().IgnoreError();
  return MakeError(Error::kOutcomeUnknown, "lost on the way");
}

void LogFixture::SetUp() {
  files_ = GetParam().on_disk ? os::PosixFileSystem() : os::NewMemoryFileSystem();
  options_.durability = GetParam().durability;
  options_.use_mmap = GetParam().use_mmap;
  options_.logger = [this](Severity, std::string_view text) { messages_.append(text) += '\n'; };
  Reopen();
  ASSERT_OK(log_->CreateTopic("t", {.partitions = 2}));
  ASSERT_OK(log_->CreateTopic("u"));
}

absl::StatusOr<std::unique_ptr<Log>> LogFixture::Open(const LogOptions& options,
                                                      const std::string& name) {
  return LogAccess::Open({files_, clock_, faults_}, PathOf(name), options);
}

void LogFixture::Reopen() {
  log_.reset();
  log_ = Must(Open(options_));
}

void LogFixture::KillAndReopen() {
  LogAccess::Kill(*log_);
  Reopen();
}

void LogFixture::AcrossRestarts(const std::function<void()>& check) {
  check();
  SCOPED_TRACE("after a kill");
  KillAndReopen();
  check();
  SCOPED_TRACE("and a clean restart");
  Reopen();
  check();
}

void LogFixture::Advance(Duration time) {
  clock_->Advance(time);
  for (int round = 0; round < 10'000; ++round) {
    if (Must(log_->Maintain()) > Duration(0)) return;
  }
  ADD_FAILURE() << "Maintain() never runs out of work";
}

TransactionId LogFixture::Begin(std::string_view transactional_id) {
  return Must(txns().Begin(Must(txns().Init(transactional_id))));
}

TransactionId LogFixture::BeginWith(const TopicPartition& partition, std::string_view notation) {
  const TransactionId id = Begin("id" + std::to_string(++transactional_ids_));
  EXPECT_OK(txns().Append(id, partition, 0, Batch(notation)));
  return id;
}

void LogFixture::Put(const TopicPartition& partition, std::string_view notation) {
  EXPECT_OK(log_->Append(partition, Batch(notation)));
}

void LogFixture::Fill(const TopicPartition& partition, int records) {
  const std::string value(1000, 'f');
  for (int i = 0; i < records; ++i) ASSERT_OK(log_->Append(partition, {{.value = value}}));
}

std::unique_ptr<Producer> LogFixture::Transactional(ProducerOptions options) {
  auto producer = Must(log_->NewProducer(std::move(options)));
  EXPECT_OK(producer->InitTransactions());
  EXPECT_OK(producer->BeginTransaction());
  return producer;
}

std::unique_ptr<Consumer> LogFixture::Assigned(std::vector<TopicPartition> partitions,
                                               ConsumerOptions options) {
  auto consumer = Must(log_->NewConsumer(std::move(options)));
  EXPECT_OK(consumer->Assign(std::move(partitions)));
  return consumer;
}

std::unique_ptr<Consumer> LogFixture::Member(ConsumerOptions options) {
  auto consumer = Must(log_->NewConsumer(std::move(options)));
  EXPECT_OK(consumer->Subscribe({"t"}));
  return consumer;
}

}  // namespace oncelog::test
