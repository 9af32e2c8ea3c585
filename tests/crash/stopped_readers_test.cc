// After a failed write or sync nothing ends a transaction or makes a record visible until the log
// is reopened. A reader that would wait for that must be told.
#include <atomic>
#include <chrono>
#include <future>

#include "crash/scenario.h"
#include "oncelog/mirror.h"
#include "oncelog/processor.h"
#include "support/eventually.h"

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
  // Time stands still, so only a signal ends a wait.
  struct WatchedClock final : os::Clock {
    Timestamp WallTime() override { return real->WallTime(); }
    os::Instant Now() override { return frozen; }
    std::uint64_t Random() override { return real->Random(); }
    void Wait(os::Signal& signal, os::Instant /*deadline*/) override {
      waited = true;
      if (!signal.Wait(os::Now() + std::chrono::seconds(30))) missed = true;
    }
    std::shared_ptr<os::Clock> real = os::SystemClock();
    os::Instant frozen = real->Now();
    std::atomic<bool> waited = false;
    std::atomic<bool> missed = false;
  };
  for (const DiskOperation operation : {DiskOperation::kSync, DiskOperation::kWrite}) {
    Scenario rig(1, Durability::kProcessKill);
    const auto clock = std::make_shared<WatchedClock>();
    rig.options.use_mmap = false;
    ASSERT_OK(rig.Close());
    rig.log = Must(LogAccess::Open({rig.disk, clock}, kDirectory, rig.options));
    rig.Begin({"open"});
    const auto consumer = ReaderOf(rig);
    Records records;
    auto polled = std::async([&] { return consumer->Poll(std::chrono::hours(1), records); });
    EXPECT_TRUE(test::Eventually([&] { return clock->waited.load(); }));
    rig.disk->FailNext(operation);
    EXPECT_FALSE(rig.Put("k=v", kTable).ok() && rig.log->Sync().ok());
    if (polled.wait_for(std::chrono::minutes(1)) != std::future_status::ready) {
      LogAccess::Kill(*rig.log);
    }
    EXPECT_ERROR(polled.get(), kIo, kStoppedText);
    EXPECT_FALSE(clock->missed);
  }
}

}  // namespace
}  // namespace oncelog::crash
