#include "oncelog/mirror.h"

#include <functional>

#include "stream/remote.h"
#include "support/scheduled_test.h"
#include "support/scratch.h"
#include "support/words.h"

namespace oncelog::test {
namespace {

using harness::Call;
using harness::Fault;
using harness::Feed;

class MirrorTest : public testing::Test {
 protected:
  std::unique_ptr<Mirror> Start() { return Must(Mirror::Create(from_, to_, options_)); }
  void Give(const std::string& words) { ASSERT_OK(Feed(from_, "t", Words(words))); }
  std::string Copied() { return WordsIn(to_, "t"); }

  // Deletes "k" from the compacted topic, and lets compaction remove the tombstone.
  void DeleteWithoutTrace() {
    ASSERT_OK(Feed(from_, "t", {{"k", std::nullopt}, {"other", "x"}}));
    for (int pass = 0; pass < 2; ++pass) {
      source_.Advance(std::chrono::days(2));
      ASSERT_OK(from_.Clean());
    }
    ASSERT_GT(Must(from_.WatermarksOf({"t", 0})).tombstone_horizon, 0);
  }

  static constexpr std::int64_t kSegment = 64 << 10;
  harness::Simulation source_{1};
  harness::Simulation destination_{2};
  Log& from_ = source_.log();
  Log& to_ = destination_.log();
  MirrorOptions options_ = {.name = "m"};
};

TEST_F(MirrorTest, KeepsKeyValueHeadersTimePartitionAndOrder) {
  std::vector<harness::Message> messages = {{"k", "v"}, {"", ""}, {"k", std::nullopt}, "keyless"};
  messages[0].headers = {{"h", std::string("\0\xff", 2)}, {"h", std::nullopt}};
  messages[1].timestamp = Timestamp(Duration(12345));
  for (std::size_t i = 0; i < messages.size(); ++i) messages[i].partition = i < 3 ? 2 : 1;
  const TopicOptions topic = {.partitions = 3, .retention_bytes = 1 << 20};
  ASSERT_OK(Feed(from_, "t", messages, topic));
  destination_.StepWallClock(std::chrono::hours(1));
  options_.max_records_per_transaction = 2;
  const auto mirror = Start();
  ASSERT_OK(mirror->RunUntilIdle());

  const auto original = Must(harness::ReadAll(from_, "t"));
  const auto copy = Must(harness::ReadAll(to_, "t"));
  ASSERT_EQ(copy.size(), messages.size());
  ASSERT_EQ(copy, original);
  for (std::size_t i = 0; i < copy.size(); ++i) {
    EXPECT_EQ(copy[i].partition, original[i].partition);
    EXPECT_EQ(copy[i].timestamp, original[i].timestamp);
  }
  EXPECT_EQ(Must(to_.ListTopics())["t"], topic);
  EXPECT_EQ(Must(mirror->Positions()), (Offsets{{{"t", 0}, 0}, {{"t", 1}, 1}, {{"t", 2}, 3}}));
}

TEST_F(MirrorTest, CopiesOnlyWhatIsCommitted) {
  Give("plain");
  const auto producer = Must(from_.NewProducer({.transactional_id = "p"}));
  ASSERT_OK(producer->InitTransactions());
  for (const std::string word : {"aborted", "committed", "open"}) {
    ASSERT_OK(producer->BeginTransaction());
    ASSERT_OK(producer->Send("t", {.value = word}));
    ASSERT_OK(producer->Flush());
    if (word == "open") break;
    ASSERT_OK(word == "aborted" ? producer->AbortTransaction() : producer->CommitTransaction());
  }
  ASSERT_OK(Start()->RunUntilIdle());
  EXPECT_EQ(Copied(), "plain committed");
  ASSERT_OK(producer->CommitTransaction());
  ASSERT_OK(Start()->RunUntilIdle());
  EXPECT_EQ(Copied(), "plain committed open");
}

TEST_F(MirrorTest, FollowsNewTopicsAndPartitions) {
  const auto mirror = Start();
  ASSERT_OK(mirror->RunUntilIdle());
  Give("a");
  ASSERT_OK(mirror->RunUntilIdle());
  ASSERT_OK(from_.AlterTopic("t", {.partitions = 2}));
  ASSERT_OK(from_.Append({"t", 1}, {{.value = "b"}}));
  ASSERT_OK(mirror->RunUntilIdle());
  EXPECT_EQ(Copied(), "a b");
  ASSERT_OK(from_.DeleteTopic("t"));
  EXPECT_OK(mirror->RunUntilIdle());
}

TEST_F(MirrorTest, CopiesOnlyTheNamedTopics) {
  options_.topics = {"t"};
  EXPECT_ERROR(Start()->RunUntilIdle(), kUnknownTopic, "the source has no topic 't'");
  Give("a");
  ASSERT_OK(Feed(from_, "private", {"b"}));
  ASSERT_OK(Start()->RunUntilIdle());
  EXPECT_EQ(Copied(), "a");
  EXPECT_EQ(Must(to_.ListTopics()).size(), 1U);
}

TEST_F(MirrorTest, SecondInstanceFencesTheFirst) {
  Give("a");
  const auto first = Start();
  ASSERT_OK(first->RunUntilIdle());
  const auto second = Start();
  Give("b");
  EXPECT_ERROR(first->RunUntilIdle(), kFenced);
  EXPECT_ERROR(first->RunUntilIdle(), kFenced);
  ASSERT_OK(second->RunUntilIdle());
  EXPECT_EQ(Copied(), "a b");
}

// Kafka ends a transaction that timed out by fencing its producer.
TEST_F(MirrorTest, TellsItsOwnTimeoutFromATakeover) {
  ForEachSchedule(1, [&] {  // For its clock.
    options_.transaction_timeout = Duration(50);
    std::function<void()> meanwhile;
    options_.on_retry = [&](const absl::Status& why) {
      if (ErrorOf(why) != Error::kOutcomeUnknown) return;
      SleepFor(options_.transaction_timeout);
      meanwhile();
    };
    const auto mirror = Start();
    const auto copy_slowly = [&](const std::string& words) {
      Give(words);
      destination_.FailNext(Call::kCommitTransaction, Fault::kLoseRequest);
      return mirror->RunUntilIdle();
    };

    meanwhile = [&] {
      ASSERT_OK(Must(to_.NewProducer({.transactional_id = "mirror/m"}))->InitTransactions());
    };
    EXPECT_OK(copy_slowly("a"));
    EXPECT_EQ(Copied(), "a");

    meanwhile = [&] {
      Give("c");
      ASSERT_OK(Start()->RunUntilIdle());
    };
    EXPECT_ERROR(copy_slowly("b"), kFenced);
    EXPECT_EQ(Copied(), "a b c");
  });
}

TEST_F(MirrorTest, RidesOutAnOutageOfEitherSide) {
  Remote from(from_);
  Remote to(to_);
  int retries = 0;
  options_.on_retry = [&](const absl::Status& why) {
    EXPECT_ERROR(why, kUnavailable);
    if (++retries % 2 == 0) from.down = to.down = false;
  };
  options_.delete_after_copy = true;
  to.down = true;
  const auto mirror = Must(Mirror::Create(from, to, options_));
  for (Remote* side : {&to, &from, &to}) {
    Give("a b");
    side->down = true;
    ASSERT_OK(mirror->RunUntilIdle());
  }
  EXPECT_EQ(retries, 6);
  EXPECT_EQ(Copied(), "a b a b a b");
}

TEST_F(MirrorTest, StopEndsAnOutageWithItsError) {
  Give("a");
  Remote to(to_);
  to.down = true;
  std::unique_ptr<Mirror> mirror;
  options_.on_retry = [&](const absl::Status&) { mirror->Stop(); };
  mirror = Must(Mirror::Create(from_, to, options_));
  EXPECT_ERROR(mirror->RunUntilIdle(), kUnavailable);
  EXPECT_OK(mirror->Run());
}

TEST_F(MirrorTest, SpoolIsBoundedAndDropsNothingUnsent) {
  ASSERT_OK(source_.Restart({.segment_bytes = kSegment, .max_bytes = 4 * kSegment}));
  ASSERT_OK(from_.CreateTopic("t"));
  options_.delete_after_copy = true;
  const auto mirror = Start();
  const std::string filler(4000, 'v');
  std::size_t accepted = 0;
  for (int round = 0; round < 5; ++round) {
    const std::size_t before = accepted;
    absl::Status status;
    while (status.ok()) {
      status = from_.Append({"t", 0}, {{std::to_string(accepted), filler}}).status();
      accepted += status.ok() ? 1 : 0;
    }
    EXPECT_ERROR(status, kDiskFull);
    EXPECT_GT(accepted, before + 20);
    ASSERT_OK(mirror->RunUntilIdle());
    EXPECT_EQ(WordsIn(from_, "t"), "");
    for (int second = 0; second < 3; ++second) source_.Advance(std::chrono::seconds(1));
  }
  const auto copy = Must(harness::ReadAll(to_, "t"));
  ASSERT_EQ(copy.size(), accepted);
  for (std::size_t i = 0; i < accepted; ++i) ASSERT_EQ(copy[i].key, std::to_string(i));
}

TEST_F(MirrorTest, PowerCutOnEitherSideSplitsNothingUnderProcessKillDurability) {
  const LogOptions weak = {.durability = Durability::kProcessKill, .segment_bytes = kSegment};
  ASSERT_OK(source_.Restart(weak));
  ASSERT_OK(destination_.Restart(weak));
  std::string all;
  for (int round = 0; round < 20; ++round) {
    options_.delete_after_copy = round >= 10;
    Give(std::to_string(round));
    all += (all.empty() ? "" : " ") + std::to_string(round);
    ASSERT_OK(Start()->RunUntilIdle());
    harness::Simulation& side = round % 2 == 0 ? source_ : destination_;
    side.PowerCut();
    ASSERT_OK(side.Restart());
  }
  ASSERT_OK(Start()->RunUntilIdle());
  EXPECT_EQ(Copied(), all);
}

TEST_F(MirrorTest, ReportsAFullDestinationAndGoesOnLater) {
  ASSERT_OK(Feed(from_, "t", std::vector<harness::Message>(8, std::string(40'000, 'v'))));
  ASSERT_OK(destination_.Restart({.segment_bytes = kSegment, .max_bytes = kSegment}));
  options_.delete_after_copy = true;
  EXPECT_ERROR(Start()->RunUntilIdle(), kDiskFull);
  ASSERT_OK(destination_.Restart({.segment_bytes = kSegment}));
  ASSERT_OK(Start()->RunUntilIdle());
  EXPECT_EQ(Must(harness::ReadAll(to_, "t")).size(), 8U);
}

TEST_F(MirrorTest, RefusesAGapUnlessToldToSkipIt) {
  Give("old a");
  ASSERT_OK(from_.DeleteBefore({"t", 0}, 1));  // What went before it began is no gap.
  const auto running = Start();
  ASSERT_OK(running->RunUntilIdle());
  Give("b c d");
  ASSERT_OK(from_.DeleteBefore({"t", 0}, 4));
  EXPECT_ERROR(running->RunUntilIdle(), kOffsetOutOfRange, "offsets 2 to 3 were deleted");
  EXPECT_ERROR(Start()->RunUntilIdle(), kOffsetOutOfRange, "skip_gaps");
  options_.skip_gaps = true;
  ASSERT_OK(Start()->RunUntilIdle());
  EXPECT_EQ(Copied(), "a d");
}

TEST_F(MirrorTest, NeverMissesADeleteInSilence) {
  ASSERT_OK(Feed(from_, "t", Words("k"), {.compact = true}));
  const auto paused = Start();
  ASSERT_OK(paused->RunUntilIdle());
  DeleteWithoutTrace();
  EXPECT_ERROR(paused->RunUntilIdle(), kOffsetOutOfRange, "removed tombstones");
  EXPECT_ERROR(Start()->RunUntilIdle(), kOffsetOutOfRange, "removed tombstones");
}

TEST_F(MirrorTest, NoticesATombstoneRemovedJustBeforeItsFirstRead) {
  ASSERT_OK(Feed(from_, "t", Words("k"), {.compact = true}));
  Remote from(from_);
  ASSERT_OK(Must(Mirror::Create(from, to_, options_))->RunUntilIdle());
  from.before_new_consumer = [&] { DeleteWithoutTrace(); };
  EXPECT_ERROR(Must(Mirror::Create(from, to_, options_))->RunUntilIdle(), kOffsetOutOfRange,
               "removed tombstones");
  EXPECT_EQ(Copied(), "k");
}

TEST_F(MirrorTest, TombstonesRemovedBeforeItBeganAreNoGap) {
  ASSERT_OK(Feed(from_, "t", Words("a b k"), {.compact = true}));
  DeleteWithoutTrace();
  options_.max_records_per_transaction = 1;
  destination_.FailNext(Call::kCommitTransaction, Fault::kKillAfter);
  EXPECT_ERROR(Start()->RunUntilIdle(), kClosed);
  ASSERT_OK(destination_.Restart());
  ASSERT_OK(Start()->RunUntilIdle());
  EXPECT_EQ(Copied(), "a b x");
}

TEST_F(MirrorTest, RefusesASourceThatWasReplaced) {
  Give("a");
  const auto running = Start();
  ASSERT_OK(running->RunUntilIdle());
  ASSERT_OK(from_.DeleteTopic("t"));
  Give("x y z");
  EXPECT_ERROR(running->RunUntilIdle(), kInvalidState, "was replaced");
  EXPECT_ERROR(Start()->RunUntilIdle(), kInvalidState, "another name");
  EXPECT_EQ(Copied(), "a");
}

TEST_F(MirrorTest, SpoolDeletesNothingOfASourceThatWasReplacedDuringACommit) {
  Give("a b");
  options_.delete_after_copy = true;
  options_.on_retry = [&](const absl::Status&) {
    ASSERT_OK(from_.DeleteTopic("t"));
    Give("x y z");
  };
  destination_.FailNext(Call::kCommitTransaction, Fault::kLoseRequest);
  EXPECT_ERROR(Start()->RunUntilIdle(), kInvalidState, "was replaced");
  EXPECT_EQ(Copied(), "a b");
  EXPECT_EQ(WordsIn(from_, "t"), "x y z");
}

TEST_F(MirrorTest, RefusesOptionsThatCannotWork) {
  EXPECT_ERROR(Mirror::Create(from_, to_, {}), kInvalidArgument, "name");
  EXPECT_ERROR(Mirror::Create(from_, from_, options_), kInvalidArgument, "the same");
  options_.max_records_per_transaction = 0;
  EXPECT_ERROR(Mirror::Create(from_, to_, options_), kInvalidArgument, "at least 1");
}

TEST(MirrorThreads, CopiesWhatALiveWriterAddsWhileItRuns) {
  ForEachSchedule(Scaled(50), [] {
    ScheduledLog from;
    ScheduledLog to(~Scheduler().seed());
    ASSERT_OK(from.Open());
    ASSERT_OK(to.Open());
    ASSERT_OK(Feed(*from.log, "t", Words("a")));
    ASSERT_OK(to.log->CreateTopic("t"));
    const auto reader = Must(from.OpenReadOnly());
    const auto mirror = Must(Mirror::Create(*reader, *to.log, {.name = "m"}));
    const Client running("mirror", [&] { EXPECT_OK(mirror->Run()); });
    std::string fed = "a";
    for (const std::string words : {"b c", "d", "e f"}) {
      EXPECT_OK(Feed(*from.log, "t", Words(words)));
      fed += ' ' + words;
      EXPECT_TRUE(Within(std::chrono::seconds(2), [&] { return WordsIn(*to.log, "t") == fed; }));
    }
    mirror->Stop();
  });
}

// On real files and threads, for ThreadSanitizer. The result is the same however far Run() gets.
TEST(MirrorOnDisk, FollowsALiveWriterThroughAReadOnlyLog) {
  const TempDir directory;
  const auto writer = Must(Log::Open(directory.path(), {.segment_bytes = 64 << 10}));
  ASSERT_OK(Feed(*writer, "t", Words("a")));
  const auto reader = Must(Log::Open(directory.path(), {.read_only = true}));
  EXPECT_ERROR(Must(Mirror::Create(*reader, *writer, {.name = "loop"}))->RunUntilIdle(),
               kInvalidArgument, "the same topic");

  const auto copy = Must(Log::OpenInMemory());
  const auto mirror = Must(Mirror::Create(*reader, *copy, {.name = "m"}));
  auto running = StartThread("mirror", [&] { EXPECT_OK(mirror->Run()); });
  for (const char* words : {"b c", "d", "e f"}) EXPECT_OK(Feed(*writer, "t", Words(words)));
  mirror->Stop();
  running.reset();
  ASSERT_OK(writer->Close());
  ASSERT_OK(mirror->RunUntilIdle());
  EXPECT_EQ(WordsIn(*copy, "t"), "a b c d e f");
}

}  // namespace
}  // namespace oncelog::test
