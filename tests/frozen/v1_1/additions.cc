// A program written against release 1.1, which uses all that it added to the public API.
//
// NEVER EDIT THIS FILE. If it stops compiling or passing, a change has broken users' programs.
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <oncelog/broker.h>
#include <oncelog/crash_point.h>
#include <oncelog/disk_state.h>
#include <oncelog/harness.h>
#include <oncelog/inbox.h>
#include <oncelog/oncelog.h>
#include <oncelog/sink.h>
#include <poll.h>

#include <chrono>
#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <functional>
#include <future>
#include <initializer_list>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <sstream>
#include <string>
#include <string_view>
#include <vector>

// NOLINTBEGIN: no later check may ask for an edit.
namespace user_of_1_1 {

using namespace oncelog;
using namespace oncelog::harness;
using namespace std::chrono_literals;
using absl::Status;
using absl::StatusOr;
using std::string;
using std::string_view;

#define OK(...) ASSERT_EQ((__VA_ARGS__), absl::OkStatus())

const TopicPartition kIn = {.topic = "in", .partition = 0};

template <typename Value>
bool PrintApart(std::initializer_list<Value> values) {
  std::set<string> texts;
  for (const Value& value : values) texts.insert((std::ostringstream() << value).str());
  return texts.size() == values.size();
}

string ValuesOf(Backend& backend, string_view topic) {
  string values;
  const StatusOr<std::vector<Message>> messages = ReadAll(backend, topic);
  for (const Message& message : messages.value()) values += message.value.value_or("-") + ";";
  return values;
}

class Additions : public testing::Test {
 protected:
  void SetUp() override {
    string pattern = std::filesystem::temp_directory_path() / "oncelog-api-XXXXXX";
    ASSERT_NE(mkdtemp(pattern.data()), nullptr);
    directory = pattern;
    log = Log::Open(directory / "log", {.segment_bytes = 64 << 10}).value();
    OK(log->EnsureTopic("in"));
    OK(log->EnsureTopic("out"));
  }
  void TearDown() override {
    log.reset();
    std::filesystem::remove_all(directory);
  }

  // Deletes "in", and makes another with one record.
  void ReplaceInput(string_view value) {
    OK(log->DeleteTopic("in"));
    OK(log->EnsureTopic("in"));
    OK(log->Append(kIn, {{.value = value}}).status());
  }

  std::filesystem::path directory;
  std::unique_ptr<Log> log;
};

static_assert(ONCELOG_VERSION_MAJOR * 100 + ONCELOG_VERSION_MINOR >= 101);
static_assert(limits::kIdempotencyKeyBytes >= 4096 && limits::kAnswerBytes >= 512 << 10);
// New enumerators go last, so these keep their numbers.
static_assert(int(Error::kKeyReused) == int(Error::kUnavailable) + 1);
static_assert(int(Continuity::kSame) == 0 && int(Continuity::kUnknown) == 2);
static_assert(int(TimeSource::kWallClock) == 0 && int(TimeSource::kRecords) == 1);
static_assert(int(Fault::kStallAtCrashPoint) == int(Fault::kPowerCutInDisk) + 6);

TEST_F(Additions, TopicsAndTime) {
  Backend& backend = *log;
  OK(backend.EnsureTopic("wide", {.partitions = 3}));
  OK(backend.EnsureTopic("wide"));
  EXPECT_EQ(backend.OptionsOf("wide").value(), (TopicOptions{.partitions = 3}));
  EXPECT_EQ(ErrorOf(backend.EnsureTopic("wide", {.compact = true})), Error::kInvalidState);
  EXPECT_LT(std::chrono::abs(backend.WallTime() - std::chrono::system_clock::now()), 1h);

  int steps = 0;
  const std::function<bool()> step = [&] { return ++steps < 3; };
  EXPECT_FALSE(backend.RunWithoutThread(step));
  const auto threadless = Log::OpenInMemory({.background_threads = false}).value();
  EXPECT_TRUE(threadless->RunWithoutThread(step));
  for (int i = 0; i < 3; ++i) OK(threadless->Maintain().status());
  EXPECT_EQ(steps, 3);
}

TEST_F(Additions, History) {
  Backend& backend = *log;
  OK(Feed(backend, "in", {"a", "b"}));
  const string token = backend.HistoryAt(kIn, 1).value();
  EXPECT_TRUE(backend.HistoryCoversRecords());
  EXPECT_EQ(backend.CheckHistory(kIn, 1, token).value(), Continuity::kSame);
  EXPECT_EQ(backend.CheckHistory(kIn, 1, "").value(), Continuity::kUnknown);
  OK(backend.DeleteBeforeIfSame(kIn, 1, token));
  EXPECT_EQ(ValuesOf(backend, "in"), "b;");

  ReplaceInput("other");
  EXPECT_EQ(backend.CheckHistory(kIn, 1, token).value(), Continuity::kDiffers);
  EXPECT_EQ(backend.DivergedAt(kIn, 1, token).value(), std::optional<Offset>(0));
  EXPECT_EQ(ErrorOf(backend.DeleteBeforeIfSame(kIn, 1, token)), Error::kInvalidState);
  EXPECT_TRUE(PrintApart({Continuity::kSame, Continuity::kDiffers, Continuity::kUnknown}));
}

TEST_F(Additions, ConsumerInAnEventLoop) {
  OK(Feed(*log, "in", {"a"}));
  const std::unique_ptr<Consumer> consumer = log->NewConsumer().value();
  OK(consumer->Assign({kIn}));
  Records records;
  OK(consumer->Pause({kIn}));
  consumer->Wakeup();
  OK(consumer->Poll(1h, records));
  EXPECT_TRUE(records.empty());

  OK(consumer->Resume({kIn}));
  pollfd ready = {consumer->ReadyDescriptor().value(), POLLIN, 0};
  while (records.empty()) {
    ASSERT_EQ(poll(&ready, 1, 600'000), 1);
    OK(consumer->Poll(0ms, records));
  }
  EXPECT_EQ(records.size(), 1U);
}

TEST_F(Additions, LogInAService) {
  const LogOptions options = {.wait_for_lock = 20ms, .admin_socket = true};
  EXPECT_EQ(ErrorOf(Log::Open(directory / "log", options).status()), Error::kLocked);
  OK(log->Close());
  log = Log::Open(directory / "log", options).value();
  EXPECT_TRUE(std::filesystem::is_socket(directory / "log" / "admin.socket"));

  const ProducerIdentity till = log->InitProducer("till").value();
  OK(log->Append(till, kIn, 0, {{.value = "a"}}).status());
  const std::vector<ProducerInfo> producers = log->ListProducers().value();
  const ProducerInfo expected = {.identity = till,
                                 .name = "till",
                                 .transactional_id = "",
                                 .transaction = std::optional<TransactionId>(),
                                 .last_used = producers.at(0).last_used,
                                 .next_sequences = {{kIn, 1}}};
  EXPECT_EQ(producers, std::vector{expected});
  EXPECT_TRUE(PrintApart({expected, ProducerInfo()}));

  TransactionManager& transactions = log->transactions();
  const TransactionId id = transactions.Begin(transactions.Init("t").value()).value();
  OK(transactions.SetBookmark(id, "a/1", "x"));
  OK(transactions.SetBookmark(id, "b/1", "y"));
  OK(transactions.Commit(id));
  EXPECT_EQ(log->ListBookmarks("a/").value(), (std::map<string, string>{{"a/1", "x"}}));
  EXPECT_EQ(log->ListBookmarks().value().size(), 2U);
}

TEST_F(Additions, ProducerStateTable) {
  ProducerStateTable table;
  const ProducerIdentity producer = {ProducerId{7}, Epoch{2}};
  EXPECT_FALSE(table.Find(producer.id).has_value());
  table.Register(producer);
  table.Apply(9, {producer, 0, 3}, 0, Timestamp(5ms));
  const ProducerStateTable::Entry entry = table.Find(producer.id).value();
  EXPECT_EQ(entry.epoch, producer.epoch);
  EXPECT_EQ(entry.last_used, Timestamp(5ms));
  EXPECT_EQ(entry.next_sequences, (std::map<std::uint64_t, Sequence>{{9, 3}}));
}

TEST_F(Additions, JoinWithTimersOnDisk) {
  OK(Feed(*log, "names", {{"1", "ada", Timestamp(1s)}}));
  OK(Feed(*log, "in", {{"1", "tea", Timestamp(2s)}, {"1", "jam", Timestamp(20s)}}));
  const std::shared_ptr<StateStorage> storage = DiskState(directory / "state");
  const auto close = [](string_view name, Timestamp at, Context& context) {
    EXPECT_EQ(context.Now(), at);
    string seen(name);
    Status status = context.Scan("order/", [&](string_view key, string_view value) {
      seen.append(" ").append(key).append("=").append(value);
      return true;
    });
    status.Update(context.Send("out", {.value = seen}));
    return status;
  };
  const auto join = [](const StoredRecord& record, Context& context) {
    if (record.topic == "names") return context.PutFor("name", *record.value, 10s);
    Status status =
        context.Put("order/" + string(*record.value), context.Get("name").value_or("nobody"));
    status.Update(context.SetTimer("close", context.Now() + 1s));
    status.Update(context.SetTimer("never", context.Now() + 1s));
    status.Update(context.CancelTimer("never"));
    return status;
  };
  const ProcessorOptions options = {.group = "g",
                                    .transactional_id = "t",
                                    .inputs = {"in", "names"},
                                    .state_topic = "state",
                                    .share_state = true,
                                    .order_by_timestamp = true,
                                    .time = TimeSource::kRecords,
                                    .max_time_ahead = 1min,
                                    .on_timer = close,
                                    .storage = storage};
  const auto processor = Processor::Create(*log, options, join).value();
  OK(processor->RunUntilIdle());
  EXPECT_EQ(ValuesOf(*log, "out"), "close order/tea=ada;");
  EXPECT_EQ(processor->Get(kIn, "order/jam").value(), "nobody");
  EXPECT_TRUE(PrintApart({TimeSource::kWallClock, TimeSource::kRecords}));
}

TEST_F(Additions, Inbox) {
  const InboxOptions options = {.name = "n", .remember = 1h, .storage = DiskState(directory / "s")};
  const std::unique_ptr<Inbox> inbox = Inbox::Open(*log, options).value();
  const auto pay = []() -> Inbox::Handler {
    return [](Context& context) -> StatusOr<string> {
      Status status = context.Put("balance", context.Get("balance").value_or("") + "I");
      if (!status.ok()) return status;
      return "paid";
    };
  };
  EXPECT_EQ(inbox->Handle("k", "request", pay()).value(),
            (Answer{.value = "paid", .duplicate = false}));
  std::promise<StatusOr<Answer>> retry;
  inbox->HandleAsync("k", "request", pay(),
                     [&](StatusOr<Answer> answer) { retry.set_value(std::move(answer)); });
  EXPECT_EQ(retry.get_future().get().value(), (Answer{"paid", true}));
  const Status reused = inbox->Handle("k", "other", pay()).status();
  EXPECT_EQ(ErrorOf(reused), Error::kKeyReused);
  EXPECT_EQ(RemedyFor(reused), Remedy::kFixInput);
  EXPECT_EQ(inbox->Get("balance").value(), "I");
  EXPECT_TRUE(PrintApart({Answer{"paid", true}, Answer{"paid", false}}));
}

TEST_F(Additions, Sink) {
  string rows;
  string progress;
  bool is_down = true;
  const Sink::Write write = [&](const Records& records, Sink::Advance advance) {
    if (is_down) return MakeError(Error::kUnavailable, "the database is down");
    const StatusOr<string> next = advance(progress);
    if (!next.ok()) return next.status();
    for (const StoredRecord& record : records) rows += *record.value;
    progress = *next;
    return absl::OkStatus();
  };
  const SinkOptions options = {.topics = {"in"},
                               .max_records_per_transaction = 1,
                               .on_retry = [&](const Status&) { is_down = false; }};
  const std::unique_ptr<Sink> sink = Sink::Create(*log, options, write).value();
  OK(Feed(*log, "in", {"a", "b"}));
  OK(sink->RunUntilIdle());
  ReplaceInput("c");
  EXPECT_EQ(ErrorOf(sink->RunUntilIdle()), Error::kInvalidState);
  OK(sink->Realign({{kIn, 0}}));
  OK(sink->RunUntilIdle());
  EXPECT_EQ(rows, "abc");
  sink->Stop();
  OK(sink->Run());
}

TEST_F(Additions, Mirror) {
  const auto far = Log::OpenInMemory().value();
  OK(far->CreateTopic("in", {.compact = true}));  // It refuses a record without a key.
  OK(far->CreateTopic("refused"));
  const MirrorOptions options = {
      .name = "m",
      .topics = {"in"},
      .on_error = [](const StoredRecord& record, const Status&, Context& context) {
        return context.Send("refused", record);
      }};
  const auto mirror = Mirror::Create(*log, *far, options).value();
  OK(Feed(*log, "in", {{"k", "a"}, "b"}));
  OK(mirror->RunUntilIdle());
  ReplaceInput("c");
  EXPECT_EQ(ErrorOf(mirror->RunUntilIdle()), Error::kInvalidState);
  OK(mirror->Realign("in"));
  OK(mirror->Realign("in", {0}));
  OK(mirror->RunUntilIdle());
  EXPECT_EQ(ValuesOf(*far, "in"), "a;");
  EXPECT_EQ(ValuesOf(*far, "refused"), "b;c;");
}

#define OR_RETURN(...) \
  if (const Status status = (__VA_ARGS__); !status.ok()) return status

// Its calls are written out, so that the numbers in a replay keep their meaning.
Status Copy(Log& log) {
  OR_RETURN(CrashPoint("at the start"));
  const StatusOr<ProducerIdentity> copier = log.InitProducer("copier");
  OR_RETURN(copier.status());
  const auto consumer = log.NewConsumer();
  OR_RETURN(consumer.status());
  OR_RETURN((*consumer)->Assign({kIn}));
  for (Sequence next = 0;;) {
    Records records;
    OR_RETURN((*consumer)->Poll(0ms, records));
    if (records.empty()) return CrashPoint();
    for (const StoredRecord& record : records) {
      OR_RETURN(log.Append(*copier, {"out", 0}, next++, {{.value = record.value}}).status());
    }
  }
}

const Scenario kScenario = {
    .setup =
        [](Log& log) {
          const Status status = log.EnsureTopic("out");
          return status.ok() ? Feed(log, "in", {"a"}) : status;
        },
    .app = [](Log& log) { return RunTogether({[&] { return Copy(log); }}); },
    .meanwhile = {[](Log& log) { return Feed(log, "in", {"b"}); }}};

TEST_F(Additions, Check) {
  OK(CrashPoint("outside a check"));
  EXPECT_EQ(RunTogether({[] { return absl::OkStatus(); }, [] { return absl::AbortedError("x"); }}),
            absl::AbortedError("x"));
  const Report report = CheckExactlyOnce(
      kScenario, {.ignore_headers = {"trace"}, .late_callbacks = true, .max_runs = 20});
  EXPECT_EQ(report.finding, Finding::kNone) << report;
  EXPECT_LE(report.runs, 20);
  EXPECT_TRUE(PrintApart({Fault::kStall, Fault::kShortPoll, Fault::kEmptyPoll, Fault::kKillApp,
                          Fault::kKillAtCrashPoint, Fault::kStallAtCrashPoint}));
}

TEST_F(Additions, Replays) {
  for (const char* replay :
       {"kStall@3", "kShortPoll@1", "kEmptyPoll@1", "kKillApp@2", "kKillAtCrashPoint@1",
        "kStallAtCrashPoint@1", "kKill@2,kKill+2", "late@1,step@3", "order@1,handover@2"}) {
    const Report report = CheckExactlyOnce(kScenario, {.replay = replay});
    EXPECT_EQ(report.finding, Finding::kNone) << replay << report;
  }
}

TEST_F(Additions, Broker) {
  const BrokerOptions options = {.port = 0,
                                 .auto_create_topics = false,
                                 .max_request_bytes = 1 << 20,
                                 .logger = [](Severity, string_view) {}};
  const std::unique_ptr<Broker> broker = Broker::Start(*log, options).value();
  EXPECT_TRUE(broker->address().starts_with("127.0.0.1:"));
  EXPECT_NE(Broker::Start(*log).value()->address(), broker->address());
  broker->FailNext(Call::kCommitTransaction, Fault::kLoseAck);
  EXPECT_EQ(broker->PendingFaults(), 1);
}

// A program may override each new virtual call.
class OwnConsumer : public Consumer {
  Status Pause(absl::Span<const TopicPartition>) override = 0;
  Status Resume(absl::Span<const TopicPartition>) override = 0;
  void Wakeup() override = 0;
  StatusOr<int> ReadyDescriptor() override = 0;
};

class OwnBackend : public Backend {
  Status EnsureTopic(string_view, const TopicOptions&) override = 0;
  StatusOr<TopicOptions> OptionsOf(string_view) override = 0;
  Timestamp WallTime() override = 0;
  StatusOr<string> HistoryAt(const TopicPartition&, Offset) override = 0;
  StatusOr<Continuity> CheckHistory(const TopicPartition&, Offset, string_view) override = 0;
  StatusOr<std::optional<Offset>> DivergedAt(const TopicPartition&, Offset,
                                             string_view) override = 0;
  Status DeleteBeforeIfSame(const TopicPartition&, Offset, string_view) override = 0;
  bool HistoryCoversRecords() const override = 0;
  bool RunWithoutThread(std::function<bool()>) override = 0;
};

}  // namespace user_of_1_1
// NOLINTEND
