// Opening, closing, copying and watching a log.
#include <array>
#include <filesystem>
#include <fstream>

#include "embedded/fixture.h"
#include "os/sync.h"
#include "support/child.h"

namespace oncelog::test {
namespace {

ONCELOG_SUITE(Operating, LogFixture, kModes);

TEST_P(Operating, SecondOpenerIsLockedOutUntilClose) {
  EXPECT_ERROR(Open(options_), kLocked);
  Put(kT0, "a");
  ASSERT_OK(log_->Close());
  EXPECT_EQ(Contents(*Must(Open(options_)), kT0), "a");
}

TEST_P(Operating, BadOptionsCreateNothing) {
  for (const LogOptions& bad : {LogOptions{.segment_bytes = (64 << 10) - 1},
                                {.segment_bytes = (1 << 30) + 1},
                                {.max_bytes = 1},
                                {.read_only = true},
                                {.create_if_missing = false},
                                {.producer_expiry = Duration(-1)}}) {
    EXPECT_ERROR(Open(bad, "other"), kInvalidArgument);
    EXPECT_FALSE(files_->List(PathOf("other")).ok());
  }
}

TEST_P(Operating, EveryCallOnAClosedLogSaysSo) {
  const ProducerIdentity producer = Must(log_->InitProducer());
  const TransactionId id = Begin("p");
  ASSERT_OK(log_->Close());
  EXPECT_OK(log_->Close());
  Records records;
  std::vector<absl::Status> answers = {
      log_->InitProducer().status(),
      log_->CloseProducer(producer),
      log_->NextSequence(producer, kT0).status(),
      log_->Append(producer, kT0, 0, Batch("a")).status(),
      log_->Read(kT0, 0, records).status(),
      log_->DeleteBookmark("b"),
      log_->Sync(),
      log_->Maintain().status(),
      log_->Clean(),
      log_->Backup(PathOf("copy")),
      log_->Stats().status(),
      log_->NewProducer().status(),
      log_->NewConsumer().status(),
      log_->CreateTopic("t", {.partitions = 2}),
      log_->AlterTopic("u", {}),
      log_->DeleteTopic("u"),
      log_->ListTopics().status(),
      log_->WatermarksOf(kT0).status(),
      log_->OffsetForTime(kT0, {}).status(),
      log_->DeleteBefore(kT0, 0),
      log_->ListGroups().status(),
      log_->CommittedOffsets("g").status(),
      log_->ResetOffsets("g", {}),
      log_->Bookmark("b").status(),
      log_->DeleteGroup("g"),
      log_->IdentityOf("t").status(),
      txns().Init("p").status(),
      txns().Append(id, kT0, 0, Batch("a")).status(),
      txns().Prepare(id),
      txns().Commit(id),
      txns().Abort(id),
      txns().StateOf(id).status(),
      txns().StableOffsets("g").status(),
  };
  const std::size_t blocking = answers.size();
  log_->AppendAsync(producer, kT0, 0, Batch("a"),
                    [&](const auto& got) { answers.push_back(got.status()); });
  txns().CommitAsync(id, [&](const absl::Status& status) { answers.push_back(status); });
  EXPECT_EQ(answers.size(), blocking + 2);
  for (std::size_t i = 0; i < answers.size(); ++i) EXPECT_ERROR(answers[i], kClosed) << i;
}

TEST_P(Operating, OptionsMayDifferAtEachOpening) {
  for (int i = 0; i < 8; ++i) {
    Fill(kT0, 30);
    options_.durability = i % 2 == 0 ? Durability::kProcessKill : Durability::kPowerLoss;
    options_.use_mmap = i % 4 < 2;
    options_.segment_bytes = (64 << 10) * (1 + i % 3);
    i < 4 ? KillAndReopen() : Reopen();
  }
  EXPECT_EQ(Read(kT0).size(), 240U * 1001 - 1);
}

TEST_P(Operating, BackupOpensAsAfterACrash) {
  const ProducerIdentity producer = Must(log_->InitProducer("loader"));
  ASSERT_OK(log_->Append(producer, kT0, 0, Batch("a")));
  Fill(kT1, 200);
  ASSERT_OK(log_->ResetOffsets("g", {{kT0, 1}}));
  const TransactionId open = BeginWith(kT0, "open");
  ASSERT_OK(log_->Backup(PathOf("copy")));
  ASSERT_OK(txns().Commit(open));
  EXPECT_EQ(RemedyFor(log_->Backup(PathOf("copy"))), Remedy::kFixInput);
  EXPECT_EQ(RemedyFor(log_->Backup(PathOf("log"))), Remedy::kFixInput);

  const auto copy = Must(Open(options_, "copy"));
  EXPECT_EQ(Contents(*copy, kT0), "a");
  EXPECT_EQ(Contents(*copy, kT1), Read(kT1));
  EXPECT_EQ(Must(copy->CommittedOffsets("g")), Committed("g"));
  EXPECT_TRUE(Must(copy->Append(producer, kT0, 0, Batch("a"))).duplicate);
  EXPECT_NE(Must(copy->IdentityOf("t")), Must(log_->IdentityOf("t")));
}

TEST_P(Operating, ReadOnlyOpenFollowsALiveWriterAndChangesNothing) {
  // A reader in another process knows only what the files prove to be durable.
  const auto publish = [&] {
    ASSERT_OK(log_->Sync());
    for (int i = 0; i < 2; ++i) Advance(seconds(2));
  };
  Put(kT0, "a");
  const TransactionId open = BeginWith(kT0, "b");
  publish();
  const auto reader = Must(Open({.read_only = true, .use_mmap = GetParam().use_mmap}));
  EXPECT_EQ(Contents(*reader, kT0), "a");
  EXPECT_EQ(reader->transactions().ListOpen().size(), 1U);
  EXPECT_ERROR(reader->Append(kT0, Batch("no")), kInvalidState);
  EXPECT_ERROR(reader->transactions().Abort(open), kInvalidState);
  EXPECT_ERROR(reader->InitProducer(), kInvalidState);
  EXPECT_ERROR(reader->CreateTopic("v"), kInvalidState);
  EXPECT_ERROR(reader->Clean(), kInvalidState);

  const auto follower = Must(reader->NewConsumer());
  ASSERT_OK(follower->Assign({kT0}));
  EXPECT_EQ(Drain(*follower), "a");
  ASSERT_OK(txns().Commit(open));
  Fill(kU0, 300);
  ASSERT_OK(log_->DeleteTopic("u"));
  Put(kT0, "c");
  ASSERT_OK(log_->Clean());
  publish();
  EXPECT_EQ(Drain(*follower), "b c");
  KillAndReopen();
  Put(kT0, "d");
  publish();
  EXPECT_EQ(Drain(*follower), "d");
  EXPECT_EQ(Must(reader->ListTopics()).size(), 1U);
  EXPECT_EQ(Must(reader->Stats()).appends, 0);
}

TEST_P(Operating, StatsCountWhatHappened) {
  const ProducerIdentity producer = Must(log_->InitProducer());
  for (int i = 0; i < 3; ++i) ASSERT_OK(log_->Append(producer, kT0, 0, Batch("a b c")));
  const TransactionId committed = BeginWith(kT1, "a");
  for (int i = 0; i < 2; ++i) ASSERT_OK(txns().Commit(committed));
  ASSERT_OK(txns().Abort(BeginWith(kT1, "a")));
  BeginWith(kU0, "a");
  ASSERT_OK(log_->ResetOffsets("quo\"te\n", {{kT0, 1}}));
  clock_->Advance(seconds(5));
  ASSERT_OK(log_->Sync());

  LogStats stats = Stats();
  EXPECT_THAT((std::array{stats.appends, stats.records_appended, stats.duplicates_dropped,
                          stats.commits, stats.aborts, stats.background_errors}),
              ElementsAre(4, 6, 2, 1, 1, 0));
  EXPECT_THAT((std::array{stats.topics, stats.partitions, stats.transactional_ids,
                          stats.open_transactions, stats.segments}),
              ElementsAre(2, 3, 3, 1, 1));
  EXPECT_EQ(stats.oldest_open_transaction, seconds(5));
  EXPECT_EQ(stats.lag["quo\"te\n"][kT0], 2);
  EXPECT_GT(stats.syncs.count, 0);
  EXPECT_GT(stats.journal_bytes, 0);
  EXPECT_GE(stats.disk_bytes, stats.journal_bytes + stats.reserve_bytes);
  EXPECT_THAT(ToPrometheus(stats), HasSubstr(R"(group="quo\"te%0A")"));

  messages_.clear();
  KillAndReopen();
  EXPECT_THAT(messages_, HasSubstr("abort")) << "recovery tells the logger";
  EXPECT_EQ(Stats().appends, 0);
  EXPECT_EQ(Stats().oldest_open_transaction, std::nullopt);
}

std::ptrdiff_t CountEntries(const char* directory) {
  return std::distance(std::filesystem::directory_iterator(directory), {});
}

TEST(Hosting, NoThreadsNoMappingsAndFewFilesIfAsked) {
  const TempDir directory;
  const auto threads = CountEntries("/proc/self/task");
  const auto files = CountEntries("/proc/self/fd");
  const auto log =
      Must(Log::Open(directory / "made/on/demand", {.durability = Durability::kProcessKill,
                                                    .segment_bytes = 64 << 10,
                                                    .background_threads = false,
                                                    .use_mmap = false}));
  ASSERT_OK(log->CreateTopic("t"));
  const std::string value(60'000, 'v');
  for (int i = 0; i < 200; ++i) {
    ASSERT_OK(Must(log->NewProducer())->Send("t", {.value = value}));
    ASSERT_OK(log->Maintain());
  }
  EXPECT_EQ(Contents(*log, kT0).size(), 200U * 60'001 - 1);
  EXPECT_LE(CountEntries("/proc/self/task"), threads);
  EXPECT_LT(CountEntries("/proc/self/fd"), files + 80);
  std::ifstream maps("/proc/self/maps");
  for (std::string line; std::getline(maps, line);) {
    EXPECT_THAT(line, testing::Not(HasSubstr(directory.path().string())));
  }
}

TEST(Hosting, LogsInMemoryAreSeparate) {
  const auto first = Must(Log::OpenInMemory());
  const auto second = Must(Log::OpenInMemory());
  ASSERT_OK(first->CreateTopic("t"));
  ASSERT_OK(first->Append(kT0, Batch("a")));
  EXPECT_EQ(Contents(*first, kT0), "a");
  EXPECT_THAT(Must(second->ListTopics()), IsEmpty());
}

TEST(Hosting, ForkedChildCanNeitherUseNorHarmTheLog) {
  const TempDir directory;
  auto log = Must(Log::Open(directory.path()));
  ASSERT_OK(log->CreateTopic("t"));
  auto producer = Must(log->NewProducer({.linger = hours(1)}));
  ASSERT_OK(producer->Send("t", {.value = "once"}));
  ExpectInChild([&] {
    EXPECT_ERROR(log->Append(kT0, Batch("child")), kClosed);
    EXPECT_ERROR(producer->Flush(), kClosed);
    producer.reset();
    log.reset();
  });
  EXPECT_ERROR(Log::Open(directory.path()), kLocked);
  log.reset();
  EXPECT_EQ(Contents(*Must(Log::Open(directory.path())), kT0), "once");
}

TEST(Hosting, ChildForkedInsideAPollDoesNoneOfTheParentsWork) {
  const auto log = Must(Log::OpenInMemory({.background_threads = false}));
  ASSERT_OK(log->CreateTopic("t"));
  int deliveries = 0;
  const auto producer = Must(log->NewProducer(
      {.linger = Duration(1), .on_delivery = [&](const auto&, const auto&) { ++deliveries; }}));
  pid_t child = -1;
  const auto fork_with_a_timer_due = [&](const auto& /*partitions*/) {
    EXPECT_OK(producer->Send("t", {.value = "v"}));
    os::SleepUntil(os::Now() + Duration(2));
    child = fork();
  };
  const auto consumer = Must(log->NewConsumer({.on_assignment = fork_with_a_timer_due}));
  ASSERT_OK(consumer->Assign({kT0}));
  Records records;
  const absl::Status polled = consumer->Poll(Duration(0), records);
  if (child == 0) _exit(ErrorOf(polled) == Error::kClosed && deliveries == 0 ? 0 : 1);
  EXPECT_OK(polled);
  int status = -1;
  ASSERT_EQ(waitpid(child, &status, 0), child);
  EXPECT_EQ(status, 0);
}

}  // namespace
}  // namespace oncelog::test
