// After a failed write or sync nothing ends a transaction or makes a record visible until the log
// is reopened. A reader that would wait for that must be told.
#include <chrono>

#include "crash/scenario.h"
#include "oncelog/mirror.h"
#include "oncelog/processor.h"
#include "support/scale.h"
#include "support/scheduled.h"

namespace oncelog::crash {
namespace {

constexpr const char* kStoppedText = "until it is reopened";

void StopWrites(const Scenario& rig) {
  rig.disk->FailNext(DiskOperation::kSync);
  ASSERT_FALSE(rig.Put("k=doubtful", kTable).ok() && rig.log->Sync().ok());
}

std::unique_ptr<Consumer> ReaderOf(const Scenario& rig, ConsumerOptions options = {}) {
  auto consumer = Must(rig.log->NewConsumer(std::move(options)));
  EXPECT_OK(consumer->Assign({kPlain}));
  return consumer;
}

TEST(StoppedReaders, GetAllBeforeAnOpenTransactionAndThenTheCause) {
  for (const Durability durability : {Durability::kPowerLoss, Durability::kProcessKill}) {
    SCOPED_TRACE(durability);
    Scenario rig(1, durability);
    ASSERT_OK(rig.Put("before"));
    rig.Begin({"open"});
    ASSERT_OK(rig.Put("behind"));
    StopWrites(rig);

    Records records;
    EXPECT_EQ(Must(rig.log->Read(kPlain, 0, records)), 1);
    EXPECT_EQ(records.size(), 1U);
    EXPECT_ERROR(rig.log->Read(kPlain, 1, records), kIo, kStoppedText);
    const auto consumer = ReaderOf(rig);
    EXPECT_FALSE(Must(consumer->AtEnd()));
    EXPECT_OK(consumer->Poll(Duration(0), records));
    EXPECT_EQ(records.size(), 1U);
    EXPECT_ERROR(consumer->Poll(std::chrono::hours(1), records), kIo, kStoppedText);
    EXPECT_ERROR(consumer->AtEnd(), kIo, kStoppedText);

    ASSERT_OK(rig.Open());
    EXPECT_THAT(rig.Values(), ElementsAre("before", "behind"));
  }
}

TEST(StoppedReaders, OneThatHasReadAllIsSimplyAtTheEnd) {
  Scenario rig;
  ASSERT_OK(rig.Put("all"));
  StopWrites(rig);
  EXPECT_THAT(rig.Values(), ElementsAre("all"));
  const auto consumer = ReaderOf(rig);
  Records records;
  EXPECT_OK(consumer->Poll(Duration(0), records));
  EXPECT_OK(consumer->Poll(Duration(0), records));
  EXPECT_TRUE(Must(consumer->AtEnd()));
}

TEST(StoppedReaders, CommitInDoubtIsNotTheEndInCommitOrder) {
  Scenario rig;
  const TransactionId id = rig.Begin({"payment"});
  ASSERT_OK(rig.log->Sync());
  const auto consumer = ReaderOf(rig, {.isolation = Isolation::kCommitOrder});
  Records records;
  ASSERT_OK(consumer->Poll(Duration(0), records));
  rig.disk->FailNext(DiskOperation::kSync);
  EXPECT_ERROR(rig.manager().Commit(id), kOutcomeUnknown);
  EXPECT_ERROR(consumer->AtEnd(), kIo, kStoppedText);
  EXPECT_ERROR(consumer->Poll(Duration(0), records), kIo, kStoppedText);
  // This read passes a batch, and finds no record.
  EXPECT_ERROR(rig.log->Read(kPlain, 0, records, {Isolation::kCommitOrder}), kIo, kStoppedText);
}

TEST(StoppedReaders, OneThatWaitsForPendingOffsetsIsTold) {
  Scenario rig;
  ASSERT_OK(rig.Put("input"));
  ASSERT_OK(rig.manager().AddOffsets(rig.Begin({}), "g", {{kPlain, 1}}));
  StopWrites(rig);
  const auto consumer = ReaderOf(rig, {.group = "g"});
  Records records;
  EXPECT_ERROR(consumer->Poll(Duration(0), records), kIo, kStoppedText);
  EXPECT_ERROR(consumer->AtEnd(), kIo, kStoppedText);
  EXPECT_ERROR(rig.manager().StableOffsets("g"), kIo, kStoppedText);
}

TEST(StoppedReaders, ProcessorAndMirrorStop) {
  Scenario rig(1, Durability::kProcessKill);
  rig.Begin({"open"});
  ASSERT_OK(rig.Put("behind"));
  const auto processor = Must(
      Processor::Create(*rig.log, {.group = "g", .transactional_id = "p", .inputs = {kPlain.topic}},
                        [](const StoredRecord&, auto&) { return absl::OkStatus(); }));
  const Scenario other;
  const auto mirror =
      Must(Mirror::Create(*rig.log, *other.log, {.name = "m", .topics = {kPlain.topic}}));
  StopWrites(rig);
  EXPECT_ERROR(processor->RunUntilIdle(), kIo, kStoppedText);
  EXPECT_ERROR(mirror->RunUntilIdle(), kIo, kStoppedText);
}

TEST(StoppedReaders, PollThatIsWaitingIsWoken) {
  test::ForEachSchedule(test::Scaled(100), [] {
    const std::uint64_t seed = test::Scheduler().seed();
    test::ScheduledLog rig;
    rig.options.durability = Durability::kProcessKill;
    rig.options.use_mmap = false;
    rig.options.background_threads = seed % 4 < 2;
    ASSERT_OK(rig.Open());
    ASSERT_OK(rig.log->CreateTopic(kPlain.topic));
    TransactionManager& manager = rig.log->transactions();
    const TransactionId open = Must(manager.Begin(Must(manager.Init("open"))));
    ASSERT_OK(manager.Append(open, kPlain, 0, {{.value = "open"}}));
    const auto consumer = Must(rig.log->NewConsumer());
    ASSERT_OK(consumer->Assign({kPlain}));
    const test::Client poller("poller", [&] {
      Records records;
      EXPECT_ERROR(consumer->Poll(std::chrono::hours(1), records), kIo, kStoppedText);
    });
    test::RunUntilBlocked();
    EXPECT_FALSE(poller.done());

    rig.disk->FailNext(seed % 2 == 0 ? DiskOperation::kSync : DiskOperation::kWrite);
    EXPECT_FALSE(rig.log->CreateTopic("other").ok() && rig.log->Sync().ok());
    test::RunUntilBlocked();  // No time passes, so only a signal can have ended the wait.
    EXPECT_TRUE(poller.done());
  });
}

}  // namespace
}  // namespace oncelog::crash
