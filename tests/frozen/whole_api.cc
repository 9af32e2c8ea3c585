// A program written against release 1.0, which uses its whole public API.
//
// NEVER EDIT THIS FILE. If it stops compiling or passing, a change has broken users' programs.
// A release that adds to the API adds a file beside it.
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <oncelog/backend.h>
#include <oncelog/consumer.h>
#include <oncelog/error.h>
#include <oncelog/export.h>
#include <oncelog/harness.h>
#include <oncelog/inspect.h>
#include <oncelog/kafka.h>
#include <oncelog/limits.h>
#include <oncelog/log.h>
#include <oncelog/matchers.h>
#include <oncelog/mirror.h>
#include <oncelog/oncelog.h>
#include <oncelog/processor.h>
#include <oncelog/producer.h>
#include <oncelog/producer_state_table.h>
#include <oncelog/record.h>
#include <oncelog/records.h>
#include <oncelog/stats.h>
#include <oncelog/transaction_manager.h>
#include <oncelog/types.h>
#include <oncelog/version.h>

#include <chrono>
#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <initializer_list>
#include <iterator>
#include <map>
#include <memory>
#include <numeric>
#include <optional>
#include <set>
#include <sstream>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

// NOLINTBEGIN: no later check may ask for an edit.
namespace user_of_1_0 {

using namespace oncelog;
using namespace std::chrono_literals;
using absl::Status;
using absl::StatusOr;
using std::string;
using std::string_view;

#define OK(...) ASSERT_EQ((__VA_ARGS__), absl::OkStatus())

const TopicPartition kIn = {.topic = "in", .partition = 0};

template <typename... Values>
bool Print(const Values&... values) {
  return (!(std::ostringstream() << values).str().empty() && ...);
}

template <typename Enum>
bool PrintApart(std::initializer_list<Enum> values) {
  std::set<string> names;
  for (const Enum value : values) names.insert((std::ostringstream() << value).str());
  return names.size() == values.size();
}

string ValuesOf(const Records& records) {
  string values;
  for (const StoredRecord& record : records) values += record.value.value_or("-");
  return values;
}

class WholeApi : public testing::Test {
 protected:
  void SetUp() override {
    string pattern = std::filesystem::temp_directory_path() / "oncelog-api-XXXXXX";
    ASSERT_NE(mkdtemp(pattern.data()), nullptr);
    directory = pattern;
    log = Log::Open(directory / "log", {.segment_bytes = 64 << 10}).value();
    OK(log->CreateTopic("in"));
  }
  void TearDown() override {
    log.reset();
    std::filesystem::remove_all(directory);
  }

  std::filesystem::path directory;
  std::unique_ptr<Log> log;
  Records records;
};

static_assert(ONCELOG_VERSION_MAJOR * 10000 + ONCELOG_VERSION_MINOR * 100 + ONCELOG_VERSION_PATCH >=
              10000);
static_assert(sizeof ONCELOG_VERSION >= sizeof "1.0.0");
static_assert(std::is_same_v<Offset, std::int64_t> && std::is_same_v<Sequence, std::int64_t>);
static_assert(std::is_same_v<Duration, std::chrono::milliseconds>);
static_assert(std::is_same_v<Timestamp, std::chrono::sys_time<Duration>>);
static_assert(std::is_same_v<Properties, std::map<string, string>>);
static_assert(std::is_same_v<Offsets, std::map<TopicPartition, Offset>>);
static_assert(std::input_iterator<Records::Iterator>);
static_assert(limits::kRecordBytes >= 64 << 20 && limits::kBatchBytes >= 128 << 20 &&
              limits::kHeadersPerRecord >= 65'536 && limits::kTopicNameBytes >= 249 &&
              limits::kNameBytes >= 4096 && limits::kBookmarkBytes >= 1 << 20 &&
              limits::kPartitionsPerTopic >= 100'000 && limits::kPartitions >= 1'000'000 &&
              limits::kProducers >= 4'000'000 && limits::kTransactionalIds >= 1'000'000 &&
              limits::kOpenTransactions >= 100'000 && limits::kGroups >= 1'000'000 &&
              limits::kBookmarks >= 1'000'000 && limits::kQueuedCalls >= 262'144 &&
              limits::kQueuedBytes >= 64 << 20);

TEST_F(WholeApi, ValuesAndErrors) {
  EXPECT_TRUE(PartitionFor("foobar", 1000) == 166);
  EXPECT_TRUE(kIn < (TopicPartition{"in", 1}));
  EXPECT_TRUE(Print(ProducerId{1}, Epoch{2}, TransactionId{3}, kIn, ProducerIdentity{}, Header{},
                    Record{}, StoredRecord{}, Appended{}, TransactionInfo{}, TopicOptions{},
                    Watermarks{}));
  EXPECT_TRUE(PrintApart({Compression::kNone, Compression::kLz4, Compression::kZstd}));
  EXPECT_TRUE(PrintApart(
      {Isolation::kReadCommitted, Isolation::kReadUncommitted, Isolation::kCommitOrder}));
  EXPECT_TRUE(PrintApart({Durability::kPowerLoss, Durability::kProcessKill}));
  EXPECT_TRUE(PrintApart({Severity::kInfo, Severity::kWarning, Severity::kError}));
  EXPECT_TRUE(PrintApart({OffsetReset::kEarliest, OffsetReset::kLatest, OffsetReset::kFail}));
  EXPECT_TRUE(PrintApart({TransactionState::kOpen, TransactionState::kPrepared,
                          TransactionState::kCommitted, TransactionState::kAborted,
                          TransactionState::kForgotten}));
  EXPECT_TRUE(PrintApart({Remedy::kNone, Remedy::kRetry, Remedy::kAbortTransaction,
                          Remedy::kFixInput, Remedy::kRestart, Remedy::kResend}));

  const std::map<Remedy, std::vector<Error>> remedies = {
      {Remedy::kNone, {Error::kNone}},
      {Remedy::kRetry,
       {Error::kOutcomeUnknown, Error::kLocked, Error::kDiskFull, Error::kUnavailable}},
      {Remedy::kAbortTransaction, {Error::kTransactionAborted}},
      {Remedy::kFixInput,
       {Error::kOutOfOrderSequence, Error::kSequenceReused, Error::kInvalidState,
        Error::kOffsetOutOfRange, Error::kUnknownTopic, Error::kTooLarge, Error::kInvalidArgument,
        Error::kUnsupported}},
      {Remedy::kRestart,
       {Error::kOther, Error::kUnknownProducer, Error::kFenced, Error::kClosed, Error::kCorrupt,
        Error::kIo}}};
  for (const auto& [remedy, errors] : remedies) {
    for (const Error error : errors) {
      const Status status = MakeError(error, "why");
      EXPECT_EQ(MessageOf(status), string_view(status.ok() ? "" : "why"));
      EXPECT_TRUE(ErrorOf(status) == error && RemedyFor(status) == remedy) << error << remedy;
    }
  }
}

TEST_F(WholeApi, RecordsAndBatches) {
  const Header headers[] = {{.name = "h", .value = "1"}};
  records.Add({.topic = "in",
               .partition = 1,
               .offset = 2,
               .timestamp = Timestamp(3ms),
               .key = "k",
               .value = "v",
               .headers = headers,
               .transaction = TransactionId{4}});
  Records moved = std::move(records);
  Records::Iterator at = moved.begin();
  const Record record = *at;
  EXPECT_TRUE(at->topic == "in" && at->partition == 1 && at->offset == 2 &&
              at->transaction == TransactionId{4});
  EXPECT_TRUE(record.key == "k" && record.value == "v" && record.headers[0] == headers[0] &&
              record.timestamp == Timestamp(3ms));
  RecordBatch batch;
  batch.Add(record);
  at++;
  EXPECT_TRUE(at == moved.end() && moved.size() == 1 && batch.size() == 1);
  OK(log->Append(kIn, batch).status());
  moved.Clear();
  batch.Clear();
  records = std::move(moved);
  EXPECT_TRUE(records.empty() && batch.empty());
}

TEST_F(WholeApi, TableOfProducers) {
  using Verdict = ProducerStateTable::Verdict;
  EXPECT_TRUE(PrintApart({Verdict::kAppend, Verdict::kDuplicate, Verdict::kOutOfOrder,
                          Verdict::kReused, Verdict::kFenced, Verdict::kUnknownProducer}));
  const ProducerIdentity producer = {.id = ProducerId{1}, .epoch = Epoch{0}};
  const BatchStamp stamp = {
      .producer = producer, .first_sequence = 0, .record_count = 2, .fingerprint = 9};
  ProducerStateTable table;
  table.Register(producer);
  table.Register(producer, Timestamp(1ms));
  table.Apply(5, stamp, 40);
  table.Apply(6, stamp, 40, Timestamp(1ms));
  EXPECT_TRUE(table.Admit(7, stamp, 40).verdict == Verdict::kAppend);
  const ProducerStateTable::Decision duplicate = {
      .verdict = Verdict::kDuplicate, .expected = 2, .original_offset = 40};
  EXPECT_EQ(table.Admit(7, stamp, 42, Timestamp(1ms)), duplicate);
  table = ProducerStateTable::Parse(table.Serialize()).value();
  table.ForgetStreams([](std::uint64_t stream) { return stream == 6; });
  EXPECT_TRUE(table.Check(5, stamp) == duplicate && table.Check(6, stamp).expected == 0);
  table.Forget(table.IdleSince(Timestamp(1h)).at(0));
  EXPECT_TRUE(table.size() == 0);
}

TEST_F(WholeApi, Appends) {
  const ProducerIdentity named = log->InitProducer("till").value();
  const ProducerIdentity nameless = log->InitProducer().value();
  const Record record = {.key = "k", .value = "a", .headers = {}, .timestamp = Timestamp(5ms)};
  OK(log->Append(named, kIn, 0, {record}).status());
  EXPECT_EQ(log->Append(named, kIn, 0, {record}).value(),
            (Appended{.first_offset = 0, .duplicate = true}));
  Offset answer = -1;
  log->AppendAsync(nameless, kIn, 0, {{.value = std::nullopt}},
                   [&, only_moves = std::unique_ptr<int>()](StatusOr<Appended> appended) {
                     answer = appended.value().first_offset.value();
                   });
  OK(log->Sync());
  EXPECT_TRUE(answer == 1 && log->NextSequence(named, kIn).value() == 1);
  StatusOr<ProducerIdentity> greeted;
  StatusOr<Sequence> resume;
  log->InitProducerAsync("other", [&](StatusOr<ProducerIdentity> got) { greeted = got; });
  std::as_const(*log).NextSequenceAsync(named, kIn, [&](StatusOr<Sequence> got) { resume = got; });
  OK(log->Sync());
  EXPECT_TRUE(greeted.value() != named && resume.value() == 1);
  OK(log->CloseProducer(nameless));
  EXPECT_TRUE(std::as_const(*log).Read(kIn, 0, records).value() == 2 && ValuesOf(records) == "a-");
  const ReadOptions one = {.isolation = Isolation::kReadUncommitted, .max_records = 1};
  EXPECT_TRUE(log->Read(kIn, 0, records, one).value() == 1);
}

TEST_F(WholeApi, Transactions) {
  TransactionManager& manager = log->transactions();
  OK(manager.Init("t").status());
  const ProducerIdentity holder = manager.Init("t", TransactionOptions{.timeout = 1h}).value();
  OK(manager.Abort(manager.Begin(holder).value()));
  const TransactionId id = manager.Begin(holder).value();
  OK(manager.Append(id, kIn, 0, {{.value = "a"}}).status());
  OK(manager.AddOffsets(id, "group", {{kIn, 1}}));
  OK(manager.SetBookmark(id, "mark", "1"));
  OK(manager.Prepare(id));
  const TransactionInfo info = std::as_const(*log).transactions().ListOpen().at(0);
  EXPECT_TRUE(info.id == id && info.transactional_id == "t" && info.started > Timestamp() &&
              info.state == TransactionState::kPrepared && info.partitions.at(0) == kIn);
  Status answer = absl::UnknownError("none yet");
  manager.CommitAsync(id, [&](Status status) { answer = status; });
  OK(log->Sync());
  OK(answer);
  OK(manager.Commit(id));
  EXPECT_TRUE(manager.StateOf(id).value() == TransactionState::kCommitted);
  EXPECT_TRUE(manager.StableOffsets("group").value().at(kIn) == 1);
  OK(log->DeleteBookmark("mark"));
}

TEST_F(WholeApi, Operation) {
  const LogOptions options = {.durability = Durability::kProcessKill,
                              .segment_bytes = 64 << 10,
                              .max_bytes = 1 << 20,
                              .read_only = false,
                              .create_if_missing = true,
                              .background_threads = false,
                              .use_mmap = false,
                              .logger = [](Severity, string_view) {},
                              .producer_expiry = 1h,
                              .transactional_id_expiry = 1h,
                              .group_expiry = 1h};
  EXPECT_TRUE(Log::OpenInMemory(options).value()->Maintain().value() >= 0ms);
  OK(log->Append(kIn, {{.value = "a"}}).status());
  OK(log->ResetOffsets("group", {{kIn, 0}}));
  OK(log->Clean());
  OK(log->Backup(directory / "copy"));
  OK(Log::Open(directory / "copy").status());

  const LogStats stats = log->Stats().value();
  EXPECT_TRUE(stats.appends == 1 && stats.records_appended == 1 && stats.duplicates_dropped == 0 &&
              stats.commits == 0 && stats.aborts == 0 && stats.bytes_written > 0 &&
              stats.bytes_rewritten >= 0 && stats.bytes_dropped_in_recovery == 0 &&
              stats.background_errors == 0 && stats.last_background_error.empty());
  EXPECT_TRUE(stats.topics == 1 && stats.partitions == 1 && stats.producers == 0 &&
              stats.transactional_ids == 0 && stats.open_transactions == 0 &&
              !stats.oldest_open_transaction && stats.lag.at("group").at(kIn) == 1 &&
              stats.segments > 0 && stats.journal_bytes > 0 &&
              stats.disk_bytes > stats.reserve_bytes);
  const Latencies& syncs = stats.syncs;
  EXPECT_TRUE(std::accumulate(syncs.buckets.begin(), syncs.buckets.end(), std::int64_t{0}) ==
                  syncs.count &&
              syncs.longest <= syncs.total);
  EXPECT_TRUE(ToPrometheus(stats).find("oncelog_") != string::npos);
  OK(log->Close());
}

TEST_F(WholeApi, Inspection) {
  OK(log->Append(log->InitProducer().value(), kIn, 0, {{.value = "a"}}).status());
  OK(log->Close());
  const InspectOptions options = {.on_progress = [](std::int64_t, std::int64_t) {}};
  const Inspection found = VerifyLog(directory / "log", options).value();
  EXPECT_TRUE(found.bytes > 0 && found.records == 1 && found.torn_bytes == 0 &&
              found.damage.empty() && found.losses.empty());
  OK(SalvageLog(directory / "log", directory / "first").status());
  OK(SalvageLog(directory / "log", directory / "second", options).status());
  OK(VerifyLog(directory / "first").status());

  int entries = 0;
  const auto visit = [&](const JournalEntry& entry) {
    entries += !entry.file.empty() && entry.position > 0 && entry.bytes > 0 &&
               entry.partition == kIn && entry.first == 0 && entry.end == 1 && entry.records == 1 &&
               entry.appended > Timestamp() && entry.compression == Compression::kNone &&
               entry.producer && entry.sequence == 0 && !entry.transaction && !entry.outcome &&
               entry.abort_reason.empty();
    return absl::OkStatus();
  };
  OK(DumpLog(directory / "log", visit).status());
  OK(DumpLog(directory / "log", visit, options).status());
  EXPECT_TRUE(entries == 2);

  // The shape of what a damaged log gives.
  [[maybe_unused]] const Inspection damaged = {
      .damage = {Damage{.file = "manifest", .position = 0, .bytes = 1, .description = ""}},
      .losses = {Loss{.kind = Loss::Kind::kTransaction,
                      .partition = kIn,
                      .first = 0,
                      .end = 1,
                      .transaction = TransactionId{1},
                      .description = ""},
                 Loss{.kind = Loss::Kind::kRecords}, Loss{.kind = Loss::Kind::kState}}};
}

TEST_F(WholeApi, Administration) {
  Backend& backend = *log;
  const TopicOptions options = {.partitions = 2,
                                .compact = false,
                                .retention = 24h,
                                .retention_bytes = 1 << 20,
                                .compression = Compression::kNone,
                                .tombstone_retention = 1h};
  OK(backend.CreateTopic("other", options));
  OK(backend.AlterTopic("in", options));
  EXPECT_EQ(backend.ListTopics().value().at("in"), options);
  EXPECT_TRUE(backend.IdentityOf("in").value() != backend.IdentityOf("other").value());
  OK(backend.DeleteTopic("other"));
  OK(log->Append(kIn, {{.value = "a"}, {.value = "b"}}).status());
  EXPECT_TRUE(backend.OffsetForTime(kIn, Timestamp()).value() == 0);
  OK(backend.DeleteBefore(kIn, 1));
  EXPECT_EQ(backend.WatermarksOf(kIn).value(),
            (Watermarks{.start = 1, .last_stable = 2, .end = 2, .tombstone_horizon = 0}));
  OK(backend.ResetOffsets("group", {{kIn, 2}}));
  EXPECT_TRUE(backend.CommittedOffsets(backend.ListGroups().value().at(0)).value().at(kIn) == 2);
  OK(backend.DeleteGroup("group"));
  OK(backend.Sync());
}

TEST_F(WholeApi, ProducerAndConsumer) {
  EXPECT_TRUE(ProducerOptions::From({{"linger.ms", "7"}}).value().linger == 7ms);
  EXPECT_TRUE(ConsumerOptions::From({{"group.id", "g"}}).value().group == "g");
  int delivered = 0;
  const ProducerOptions sending = {
      .transactional_id = "t",
      .idempotent = true,
      .transaction_timeout = 1h,
      .call_timeout = 1min,
      .linger = 1ms,
      .on_delivery = [&](const TopicPartition&, const StatusOr<Offset>&) { ++delivered; },
      .compression = Compression::kNone,
      .batch_bytes = 1000,
      .retries = 3};
  std::size_t held = 0;
  const ConsumerOptions reading = {
      .group = "group",
      .isolation = Isolation::kReadCommitted,
      .reset = OffsetReset::kEarliest,
      .max_poll_records = 10,
      .on_assignment = [&](absl::Span<const TopicPartition> all) { held = all.size(); },
      .auto_commit = false,
      .instance_id = "first",
      .max_poll_interval = 1h};
  const std::unique_ptr<Producer> producer = log->NewProducer(sending).value();
  const std::unique_ptr<Consumer> consumer = log->NewConsumer(reading).value();
  OK(producer->InitTransactions());
  OK(producer->BeginTransaction());
  OK(producer->Send("in", {.value = "a"}));
  OK(producer->Send("in", 0, {.value = "b"}));
  OK(producer->SetBookmark("mark", "2"));
  OK(producer->Flush());
  OK(producer->CommitTransaction());
  EXPECT_TRUE(delivered == 2 && log->Bookmark("mark").value() == "2");

  OK(consumer->Subscribe({"in"}));
  OK(consumer->Poll(1min, records));
  EXPECT_TRUE(ValuesOf(records) == "ab" && held == 1 && consumer->AtEnd().value());
  OK(producer->BeginTransaction());
  OK(producer->SendOffsetsToTransaction(*consumer));
  OK(producer->SendOffsetsToTransaction(*consumer, consumer->Positions().value()));
  OK(producer->AbortTransaction());
  OK(consumer->Rewind());
  OK(consumer->Poll(1min, records));
  EXPECT_TRUE(ValuesOf(records) == "ab");
  OK(consumer->Commit());

  const auto alone = log->NewConsumer().value();
  OK(alone->Assign({kIn}));
  OK(alone->Seek(kIn, 1));
  OK(alone->Poll(1min, records));
  EXPECT_TRUE(ValuesOf(records) == "b");
  OK(log->NewProducer().status());
}

// Says each value with those before it.
Status RunEcho(Log& log) {
  const ProcessorOptions options = {
      .group = "echo",
      .transactional_id = "echo-1",
      .inputs = {"in"},
      .state_topic = "state",
      .max_records_per_transaction = 10,
      .on_error = [](const StoredRecord& record, const Status&,
                     Context& context) { return context.Send("out", 0, record); },
      .on_retry = [](const Status&) {},
      .transaction_timeout = 1min,
      .call_timeout = 1min,
      .max_poll_interval = 5min,
      .reset = OffsetReset::kEarliest};
  Processor::Handler handler = [](const StoredRecord& record, Context& context) {
    if (record.value == "!") return absl::InvalidArgumentError("poison");
    const string said = std::as_const(context).Get("said").value_or("") + string(*record.value);
    Status status = context.Erase("said");
    status.Update(context.Put("said", said));
    status.Update(context.Send("out", {.value = said}));
    return status;
  };
  StatusOr<std::unique_ptr<Processor>> processor =
      Processor::Create(log, options, std::move(handler));
  if (!processor.ok()) return processor.status();
  Status status = (*processor)->RunUntilIdle();
  (*processor)->Stop();
  return status.ok() ? (*processor)->Run() : status;
}

Status FeedEcho(Log& log) {
  Status status = harness::Feed(log, "in", {"a", string("!"), {"key", "b"}});
  status.Update(harness::Feed(log, "out", {}, TopicOptions{}));
  return status;
}

TEST_F(WholeApi, ProcessorMirrorAndMatchers) {
  using namespace harness;
  OK(FeedEcho(*log));
  OK(RunEcho(*log));
  const auto copy = Log::OpenInMemory().value();
  const MirrorOptions options = {.name = "mirror",
                                 .topics = {"out"},
                                 .delete_after_copy = false,
                                 .skip_gaps = false,
                                 .max_records_per_transaction = 10,
                                 .on_retry = [](const Status&) {},
                                 .transaction_timeout = 1min,
                                 .call_timeout = 1min};
  const std::unique_ptr<Mirror> mirror = Mirror::Create(*log, *copy, options).value();
  OK(mirror->RunUntilIdle());
  mirror->Stop();
  OK(mirror->Run());
  EXPECT_TRUE(mirror->Positions().value().at({"out", 0}) >= 3);

  EXPECT_THAT(ReadAll(*copy, "out"), ValuesAre("a", "!", "ab"));
  EXPECT_THAT(ReadAll(*copy, "out"), UnorderedValuesAre("!", "a", "ab"));
  EXPECT_THAT(ReadAll(*copy, "in"), FailsWith(Error::kUnknownTopic));
  EXPECT_THAT(ReadTable(*log, "in"), SucceedsWith(std::map<string, string>{{"key", "b"}}));
  Message message;
  message.key = "k";
  message.value = std::nullopt;
  message.headers = {{"h", "1"}};
  message.partition = 0;
  message.timestamp = Timestamp(1ms);
  EXPECT_THAT(Feed(*copy, "in", {message}), Succeeds());
  const Message read = ReadAll(*copy, "in").value().at(0);
  EXPECT_TRUE(read == message && read.offset == 0 && Print(read));
  EXPECT_THAT(read, HasKey("k"));
  EXPECT_THAT(read, HasHeader("h", "1"));
  EXPECT_THAT(read, IsTombstone());
  EXPECT_THAT(Record{.value = "v"}, HasValue("v"));
}

TEST_F(WholeApi, Simulation) {
  using namespace harness;
  EXPECT_TRUE(PrintApart({Call::kAppend, Call::kCommitTransaction, Call::kAbortTransaction,
                          Call::kCommitOffsets, Call::kPoll, Call::kBeginTransaction,
                          Call::kPrepareTransaction}));
  EXPECT_TRUE(PrintApart({DiskCall::kRead, DiskCall::kWrite, DiskCall::kSync}));
  Simulation simulation(1);
  Log& simulated = simulation.log();
  OK(simulated.CreateTopic("in"));
  const Timestamp start = simulation.WallTime();
  simulation.Advance(1h);
  simulation.StepWallClock(-2h);
  EXPECT_TRUE(simulation.WallTime() < start);
  simulation.SetFreeSpace(1 << 30);
  simulation.SetFreeSpace(std::nullopt);
  simulation.FailNext(Call::kAppend, Fault::kLoseAck);
  EXPECT_TRUE(simulation.PendingFaults() == 1);
  EXPECT_THAT(simulated.Append(kIn, {{.value = "a"}}).status(), FailsWith(Error::kOutcomeUnknown));
  simulation.Kill();
  OK(simulation.Restart());
  simulation.PowerCut();
  OK(simulation.Restart(LogOptions{.segment_bytes = 64 << 10}));
  EXPECT_THAT(ReadAll(simulated, "in"), ValuesAre("a"));
  simulation.FailNext(DiskCall::kSync);
  EXPECT_FALSE(simulated.Append(kIn, {{.value = "b"}}).ok());
  OK(harness::Simulation().log().Sync());
}

TEST_F(WholeApi, CheckOfExactlyOnce) {
  using namespace harness;
  EXPECT_TRUE(PrintApart({Fault::kLoseRequest, Fault::kLoseAck, Fault::kTimeOut, Fault::kFence,
                          Fault::kDiskFull, Fault::kKill, Fault::kPowerCut, Fault::kKillAfter,
                          Fault::kRebalance, Fault::kZombie, Fault::kSlowStart,
                          Fault::kAbortedInput, Fault::kDiskError, Fault::kPowerCutInDisk}));
  EXPECT_TRUE(PrintApart({Finding::kNone, Finding::kDuplicate, Finding::kLost, Finding::kDiffers,
                          Finding::kVerifyFailed, Finding::kStuck, Finding::kBadScenario}));
  Scenario scenario = {
      .setup = FeedEcho, .app = RunEcho, .verify = [](Log&) { return absl::OkStatus(); }};
  const CheckOptions options = {.seed = 1,
                                .combinations = 1,
                                .skip = {Fault::kPowerCutInDisk, Fault::kDiskError},
                                .ignore_topics = {"state"},
                                .ignore_order = false,
                                .max_calls = 10'000,
                                .log = std::nullopt,
                                .replay = ""};
  EXPECT_THAT(CheckExactlyOnce(scenario, options), IsExactlyOnce());
  scenario.app = [](Log& app_log) { return app_log.Append({"out", 0}, {{.value = "a"}}).status(); };
  const Report report = CheckExactlyOnce(scenario);
  EXPECT_THAT(report, Finds(Finding::kDuplicate));
  EXPECT_TRUE(report.finding == Finding::kDuplicate && report.runs > 1 &&
              !report.explanation.empty() && !report.replay.empty() && Print(report));
}

TEST_F(WholeApi, Kafka) {
  const Properties properties = kafka::ParseProperties("client.id = till\n").value();
  EXPECT_TRUE(properties.at("client.id") == "till");
  const StatusOr<std::unique_ptr<Backend>> nowhere = kafka::Connect(properties);
  EXPECT_TRUE(ErrorOf(nowhere.status()) == Error::kInvalidArgument);
}

// Users write fakes, so an interface can gain no pure virtual function.
Status No() { return MakeError(Error::kUnsupported, "a fake"); }

struct FakeProducer : Producer {
  Status Send(string_view, const Record&) override { return No(); }
  Status Send(string_view, int, const Record&) override { return No(); }
  Status Flush() override { return No(); }
  Status InitTransactions() override { return No(); }
  Status BeginTransaction() override { return No(); }
  Status SendOffsetsToTransaction(Consumer&) override { return No(); }
  Status SendOffsetsToTransaction(Consumer&, const Offsets&) override { return No(); }
  Status SetBookmark(string_view, string_view) override { return No(); }
  Status CommitTransaction() override { return No(); }
  Status AbortTransaction() override { return No(); }
};

struct FakeConsumer : Consumer {
  Status Subscribe(std::vector<string>) override { return No(); }
  Status Assign(std::vector<TopicPartition>) override { return No(); }
  Status Poll(Duration, Records&) override { return No(); }
  Status Seek(const TopicPartition&, Offset) override { return No(); }
  Status Rewind() override { return No(); }
  StatusOr<Offsets> Positions() override { return No(); }
  StatusOr<bool> AtEnd() override { return No(); }
  Status Commit() override { return No(); }
};

struct FakeBackend : Backend {
  StatusOr<std::unique_ptr<Producer>> NewProducer(ProducerOptions) override {
    return std::make_unique<FakeProducer>();
  }
  StatusOr<std::unique_ptr<Consumer>> NewConsumer(ConsumerOptions) override {
    return std::make_unique<FakeConsumer>();
  }
  Status CreateTopic(string_view, const TopicOptions&) override { return No(); }
  Status AlterTopic(string_view, const TopicOptions&) override { return No(); }
  Status DeleteTopic(string_view) override { return No(); }
  StatusOr<std::map<string, TopicOptions>> ListTopics() override { return No(); }
  StatusOr<Watermarks> WatermarksOf(const TopicPartition&) override { return No(); }
  StatusOr<Offset> OffsetForTime(const TopicPartition&, Timestamp) override { return No(); }
  Status DeleteBefore(const TopicPartition&, Offset) override { return No(); }
  StatusOr<std::vector<string>> ListGroups() override { return No(); }
  StatusOr<Offsets> CommittedOffsets(string_view) override { return No(); }
  Status ResetOffsets(string_view, const Offsets&) override { return No(); }
  StatusOr<std::optional<string>> Bookmark(string_view) override { return No(); }
};

TEST_F(WholeApi, Fakes) {
  const std::unique_ptr<Backend> backend = std::make_unique<FakeBackend>();
  EXPECT_EQ(backend->NewProducer().value()->Flush(), No());
  EXPECT_EQ(backend->NewConsumer().value()->Commit(), No());
}

}  // namespace user_of_1_0
// NOLINTEND
