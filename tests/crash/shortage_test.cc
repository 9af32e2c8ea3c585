// Files that fail to open. The log must go on once they open again, without being reopened itself.
#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <chrono>
#include <memory>
#include <string>
#include <vector>

#include "crash/scenario.h"
#include "inspect/examine.h"
#include "support/child.h"
#include "support/scratch.h"

namespace oncelog::crash {
namespace {

constexpr Durability kEitherDurability[] = {Durability::kPowerLoss, Durability::kProcessKill};

// Appends ten megabytes in one transaction, and commits it.
void CommitMuch(Log& log) {
  TransactionManager& manager = log.transactions();
  const TransactionId id = Must(manager.Begin(Must(manager.Init("bulk", {std::chrono::hours(1)}))));
  for (Sequence sequence = 0; sequence < 200; ++sequence) {
    ASSERT_OK(manager.Append(id, kPlain, sequence, {{.value = Numbered(sequence, 50'000)}}));
  }
  ASSERT_OK(manager.Commit(id));
}

void LimitDescriptors(rlim_t count) {
  rlimit limit = {};
  ASSERT_EQ(getrlimit(RLIMIT_NOFILE, &limit), 0);
  limit.rlim_cur = count;
  ASSERT_EQ(setrlimit(RLIMIT_NOFILE, &limit), 0);
}

TEST(Shortages, SyncNeedsNoDescriptorAndWhatItAcknowledgesSurvives) {
  for (const Durability durability : kEitherDurability) {
    SCOPED_TRACE(durability);
    Scenario rig(1, durability);
    ASSERT_OK(rig.Put("recovered"));
    ASSERT_OK(rig.Open());  // Under kProcessKill, the next sync writes that segment again.
    const TransactionId id = rig.Begin({"paid"});
    ASSERT_OK(rig.manager().Append(id, kPlain, 1, {{.value = Numbered(0, 65'400)}}));
    ASSERT_OK(rig.manager().Append(id, kPlain, 2, {{.value = "unlisted"}}));
    rig.disk->SetDescriptorLimit(0);
    ASSERT_OK(rig.manager().Commit(id));
    ASSERT_OK(rig.log->Sync());
    rig.disk->SetDescriptorLimit(std::nullopt);
    rig.PowerCutLosingAll();
    ASSERT_OK(rig.Open());
    EXPECT_THAT(rig.Values(), ElementsAre("recovered", "paid", Numbered(0, 65'400), "unlisted"));
  }
}

TEST(Shortages, CallThatNeedsADescriptorIsRefusedForNow) {
  for (const Durability durability : kEitherDurability) {
    Scenario rig(1, durability);
    ASSERT_OK(rig.Put("first"));
    ASSERT_OK(rig.log->Sync());
    const std::string large = Numbered(0, 70'000);
    rig.disk->SetDescriptorLimit(0);
    EXPECT_ERROR(rig.Put(large), kUnavailable, "ulimit -n");
    EXPECT_OK(rig.Put("small"));
    rig.disk->SetDescriptorLimit(std::nullopt);
    EXPECT_OK(rig.Put(large));
    EXPECT_THAT(rig.Values(), ElementsAre("first", "small", large));
  }
}

TEST(Shortages, ProducerWaitsForItToPass) {
  Scenario rig;
  ASSERT_OK(rig.Close());
  ASSERT_OK(rig.Open());  // Its first write, of the producer's identity, needs a new file.
  const auto producer = Must(rig.log->NewProducer());
  ASSERT_OK(producer->Send(kPlain.topic, {.value = "patient"}));
  rig.disk->FailNext(DiskOperation::kCreate, DiskFault::kNoDescriptor);
  EXPECT_OK(producer->Flush());
  EXPECT_EQ(rig.disk->faults(), 1);
  EXPECT_THAT(rig.Values(), ElementsAre("patient"));
}

TEST(Shortages, FollowerSeesWhatWasSyncedDuringIt) {
  Scenario rig;
  ASSERT_OK(rig.Close());
  ASSERT_OK(rig.Open());
  rig.disk->SetSaboteur([](DiskOperation /*operation*/, const std::string& path) {
    return path.ends_with("witness") ? DiskFault::kNoDescriptor : DiskFault::kNone;
  });
  ASSERT_OK(rig.Put("last"));
  rig.disk->SetSaboteur(nullptr);
  rig.Pass(std::chrono::seconds(1));
  EXPECT_THAT(Must(ValuesOf(*Must(rig.OpenReadOnly()))), ElementsAre("last"));
}

TEST(Shortages, LargeTransactionMakesDoWithTheDescriptorsThatAreLeft) {
  for (const Durability durability : kEitherDurability) {
    Scenario rig(1, durability);
    rig.disk->SetDescriptorLimit(5);  // Fewer than the log reckoned with when it was opened.
    CommitMuch(*rig.log);
    EXPECT_EQ(rig.Values().size(), 200U);
  }
}

TEST(Shortages, RecoveryOfManyUnsyncedSegmentsNeedsFewDescriptors) {
  Scenario rig(1, Durability::kProcessKill);
  for (int i = 0; i < 50; ++i) ASSERT_OK(rig.Put(Numbered(i, 60'000)));
  ASSERT_GT(rig.disk->OpenDescriptors(), 40);
  rig.disk->SetDescriptorLimit(8);
  ASSERT_OK(rig.Open());
  ASSERT_OK(rig.log->Sync());
  rig.PowerCutLosingAll();
  ASSERT_OK(rig.Open());
  EXPECT_EQ(rig.Values().size(), 50U);
}

TEST(Shortages, RecoveryOfManyUnsyncedSegmentsSpendsTheReserve) {
  Scenario rig(1, Durability::kProcessKill);
  for (int i = 0; i < 10; ++i) ASSERT_OK(rig.Put(Numbered(i, 60'000)));
  rig.disk->SetDescriptorLimit(8);
  bool full = true;  // As on a copy-on-write disk, where even overwriting takes room.
  rig.disk->SetSaboteur([&](DiskOperation operation, const std::string& path) {
    if (operation == DiskOperation::kRemove && path.ends_with("reserve")) full = false;
    return full && operation == DiskOperation::kWrite ? DiskFault::kNoSpace : DiskFault::kNone;
  });
  const absl::Status opened = rig.Open();
  rig.disk->SetSaboteur(nullptr);
  ASSERT_OK(opened);
  EXPECT_EQ(rig.Values().size(), 10U);
}

TEST(Shortages, SegmentThatCannotBeRemovedEndsTheOneBefore) {
  for (const Durability durability : kEitherDurability) {
    Scenario rig(1, durability);
    ASSERT_OK(rig.Put("early"));
    rig.disk->SetSaboteur([](DiskOperation operation, const std::string& path) {
      const bool fails =
          operation == DiskOperation::kAllocate || operation == DiskOperation::kRemove;
      return fails && path.ends_with(".segment") ? DiskFault::kIoError : DiskFault::kNone;
    });
    EXPECT_ERROR(rig.Put(Numbered(0, 70'000)), kIo);
    rig.disk->SetSaboteur(nullptr);
    ASSERT_OK(rig.Put("later"));
    EXPECT_NE(Locate(rig.Files(), "early").file, Locate(rig.Files(), "later").file);
    ASSERT_OK(rig.Open());
    EXPECT_THAT(rig.Values(), ElementsAre("early", "later"));
  }
}

TEST(Shortages, RemovedSegmentThatAPowerCutBringsBackHidesNothingFromSalvage) {
  Scenario rig;
  ASSERT_OK(rig.Put("early"));
  std::string stray;
  rig.disk->SetSaboteur([&](DiskOperation operation, const std::string& path) {
    if (operation != DiskOperation::kAllocate || !path.ends_with(".segment")) {
      return DiskFault::kNone;
    }
    stray = path;
    return DiskFault::kIoError;
  });
  EXPECT_ERROR(rig.Put(Numbered(0, 70'000)), kIo);
  rig.disk->SetSaboteur(nullptr);
  ASSERT_OK(rig.Put("later"));
  rig.PowerCutLosingAll();
  ASSERT_OK(rig.disk->Open(stray, os::OpenMode::kCreate));

  const auto copy = std::make_shared<harness::SimDisk>();
  storage::Directory target(copy, kDirectory);
  EXPECT_TRUE(Must(inspect::Salvage({rig.disk, kDirectory}, target, {})).damage.empty());
  rig.disk = copy;
  ASSERT_OK(rig.Open());
  EXPECT_THAT(rig.Values(), ElementsAre("early", "later"));
}

TEST(Shortages, LargeTransactionCommitsUnderALowUlimit) {
  const test::TempDir directory;
  test::ExpectInChild([&] {
    LimitDescriptors(32);
    const auto log = Must(Log::Open(directory / "log", {.segment_bytes = 64 << 10}));
    ASSERT_OK(log->CreateTopic(kPlain.topic));
    CommitMuch(*log);
    EXPECT_EQ(Must(ValuesOf(*log)).size(), 200U);
    EXPECT_EQ(Must(log->Stats()).background_errors, 0);
  });
}

TEST(Shortages, HostThatRunsOutOfDescriptorsForAWhileKeepsItsLog) {
  const test::TempDir directory;
  test::ExpectInChild([&] {
    LimitDescriptors(256);
    const auto log = Must(Log::Open(
        directory / "log", {.durability = Durability::kProcessKill, .background_threads = false}));
    ASSERT_OK(log->CreateTopic(kPlain.topic));
    ASSERT_OK(log->Append(kPlain, {{.value = "before"}}));
    std::vector<int> held;
    for (int number = 0; (number = open("/dev/null", O_RDONLY)) >= 0;) held.push_back(number);
    const absl::Status synced = log->Sync();
    const absl::Status appended = log->Append(kPlain, {{.value = "during"}}).status();
    for (const int number : held) close(number);
    EXPECT_OK(synced);
    EXPECT_OK(appended);
    EXPECT_OK(log->Append(kPlain, {{.value = "after"}}));
    EXPECT_THAT(Must(ValuesOf(*log)), ElementsAre("before", "during", "after"));
    EXPECT_OK(log->Close());
  });
}

}  // namespace
}  // namespace oncelog::crash
