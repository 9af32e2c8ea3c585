// Faults in storage and recovery that other logs and embedded stores have shipped.
#include <algorithm>

#include "crash/scenario.h"

namespace oncelog::crash {
namespace {

// The files with A acknowledged, and the one write that then added B.
struct LastWrite {
  LastWrite() {
    Scenario rig;
    EXPECT_OK(rig.Put("A"));
    before = rig.Files();
    rig.disk->FailNext(DiskOperation::kSync, DiskFault::kKill);
    EXPECT_ERROR(rig.Put(value), kOutcomeUnknown);
    rig.Kill();
    file = Locate(rig.Files(), value).file;
    after = rig.Files()[file];
    before[file].resize(after.size());
    begin = std::ranges::mismatch(after, before[file]).in1 - after.begin();
    end = after.find_last_not_of('\0') + 1;
  }

  // With only these bytes of the write on the disk.
  test::Snapshot With(std::size_t from, std::size_t to) const {
    test::Snapshot files = before;
    files[file].replace(from, to - from, after, from, to - from);
    return files;
  }

  const std::string value = Numbered(0, 600);
  test::Snapshot before;
  std::string file;
  std::string after;
  std::size_t begin = 0;
  std::size_t end = 0;
};

TEST(StorageFailures, HalfWrittenLastRecordIsDroppedAndReported) {
  const LastWrite write;
  Scenario rig;
  for (std::size_t cut = write.begin + 1; cut < write.end; ++cut) {
    test::Snapshot shortened = write.With(write.begin, cut);
    shortened[write.file].resize(cut);
    for (const auto& files :
         {write.With(write.begin, cut), write.With(cut, write.end), shortened}) {
      rig.Restore(files);
      ASSERT_OK(rig.Open()) << "cut at " << cut;
      ASSERT_THAT(rig.Values(), ElementsAre("A")) << "cut at " << cut;
      ASSERT_GT(Must(rig.log->Stats()).bytes_dropped_in_recovery, 0) << "cut at " << cut;
    }
  }
  rig.Restore(write.With(write.begin, write.end));
  ASSERT_OK(rig.Open());
  EXPECT_THAT(rig.Values(), ElementsAre("A", write.value));
}

TEST(StorageFailures, CommitBehindATornTailSurvivesAndRecoveryCanBeRepeated) {
  const LastWrite write;
  for (const DiskFault fault : {DiskFault::kKill, DiskFault::kPowerCut}) {
    AtEachOperation([&](int count) {
      Scenario rig;
      rig.Restore(write.With(write.begin, write.end - 100));
      rig.disk->FailAfter(count, fault);
      rig.Open().IgnoreError();
      rig.disk->CancelFaults();
      EXPECT_OK(rig.Open());
      EXPECT_OK(rig.Put("C"));
      rig.PowerCutLosingAll();
      EXPECT_OK(rig.Open());
      EXPECT_THAT(rig.Values(), ElementsAre("A", "C"));
      return rig.disk->faults() > 0;
    });
  }
}

TEST(StorageFailures, DefaultOptionsKeepACommitThroughAPowerCut) {
  Scenario rig(1, LogOptions().durability);
  ASSERT_OK(rig.manager().Commit(rig.Begin({"paid"})));
  rig.PowerCutLosingAll();
  ASSERT_OK(rig.Open());
  EXPECT_THAT(rig.Values(), ElementsAre("paid"));
}

TEST(StorageFailures, ProcessKillModeSyncsWithinASecond) {
  Scenario rig(1, Durability::kProcessKill);
  ASSERT_OK(rig.Put("old"));
  rig.Pass(std::chrono::seconds(1));
  ASSERT_OK(rig.Put("new"));
  rig.PowerCutLosingAll();
  ASSERT_OK(rig.Open());
  EXPECT_THAT(rig.Values(), ElementsAre("old"));
}

TEST(StorageFailures, FailedSyncIsNotRetriedAndLaterCommitsDoNotRestOnItsPages) {
  for (std::uint64_t seed = 0; seed < 10; ++seed) {
    Scenario rig(seed);
    const TransactionId first = rig.Begin({"doubtful"});
    rig.disk->FailNext(DiskOperation::kSync);
    EXPECT_ERROR(rig.manager().Commit(first), kOutcomeUnknown);
    EXPECT_FALSE(rig.manager().Commit(first).ok());
    EXPECT_ERROR(rig.Put("refused"), kIo);
    EXPECT_FALSE(rig.log->Sync().ok());
    Records records;
    EXPECT_ERROR(rig.log->Read(kPlain, 0, records), kIo, "reopen");

    ASSERT_OK(rig.Open());
    EXPECT_OK(rig.manager().Commit(first));
    EXPECT_OK(rig.manager().Commit(rig.Begin({"later"})));
    rig.PowerCutLosingAll();
    ASSERT_OK(rig.Open());
    EXPECT_THAT(rig.Values(), ElementsAre("doubtful", "later"));
  }
}

TEST(StorageFailures, NewAndSwappedSegmentsOutliveUnsyncedDirectoryEntries) {
  for (int count = 1; count < 12; ++count) {
    Scenario rig;
    Strings wanted;
    for (int i = 0; i < count; ++i) {
      EXPECT_OK(rig.Put("k=" + std::to_string(i), kTable));
      EXPECT_OK(rig.Put(wanted.emplace_back(Numbered(i, 20'000))));
      if (i == 7) {
        ASSERT_OK(rig.log->Clean());
      }
    }
    rig.PowerCutLosingAll();
    ASSERT_OK(rig.Open());
    EXPECT_TRUE(rig.Values() == wanted) << count;
    EXPECT_EQ(rig.Values(kTable).back(), "k=" + std::to_string(count - 1));
  }
}

TEST(StorageFailures, PassingReadErrorInRecoveryIsNotTakenForDamage) {
  Scenario rig;
  Strings wanted;
  for (int i = 0; i < 8; ++i) EXPECT_OK(rig.Put(wanted.emplace_back(Numbered(i, 20'000))));
  rig.Kill();
  const test::Snapshot files = rig.Files();
  for (const auto kind : {DiskOperation::kRead, DiskOperation::kOpen, DiskOperation::kInspect}) {
    AtEachOperation([&](int count) {
      rig.Restore(files);
      bool changing = false;
      rig.disk->SetSaboteur([&](DiskOperation operation, const std::string& /*path*/) {
        changing |=
            rig.disk->faults() == 0 &&
            (operation == DiskOperation::kWrite || operation == DiskOperation::kCreate ||
             operation == DiskOperation::kTruncate || operation == DiskOperation::kAllocate);
        return DiskFault::kNone;
      });
      rig.disk->FailAfter(count, DiskFault::kIoError, kind);
      const absl::Status status = rig.Open();
      rig.disk->CancelFaults();
      rig.disk->SetSaboteur(nullptr);
      // Once it has judged the log and begun to write, only the records must be the same.
      if (!status.ok() || (rig.disk->faults() > 0 && !changing)) {
        EXPECT_ERROR(status, kIo);
      }
      EXPECT_TRUE(changing || rig.Files() == files);
      EXPECT_OK(rig.Open());
      EXPECT_TRUE(rig.Values() == wanted);
      return rig.disk->faults() > 0;
    });
  }
}

TEST(StorageFailures, DiskFullInMidRollStillOpensReadsAndDeletes) {
  for (const Durability durability : {Durability::kPowerLoss, Durability::kProcessKill}) {
    for (std::uint64_t room = 0; room < 140'000; room += room < 100 ? 7 : 9973) {
      SCOPED_TRACE(testing::Message() << durability << " with room for " << room);
      Scenario rig(1, durability);
      Strings wanted;
      for (int i = 0; i < 40; ++i) ASSERT_OK(rig.Put(wanted.emplace_back(Numbered(i, 20'000))));
      ASSERT_OK(rig.log->CreateTopic("filler"));
      const TransactionId prepared = rig.Begin({"in doubt"});
      ASSERT_OK(rig.manager().Prepare(prepared));
      rig.disk->SetCapacity(rig.disk->UsedBytes() + room);
      absl::Status status;
      while ((status = rig.Put(Numbered(0, 5000), {"filler", 0})).ok()) {
      }
      EXPECT_ERROR(status, kDiskFull);

      for (int restarts = 0; restarts < 5; ++restarts) ASSERT_OK(rig.Open());
      ASSERT_OK(rig.manager().Abort(prepared));
      ASSERT_TRUE(rig.Values() == wanted);
      ASSERT_OK(rig.log->DeleteBefore(kPlain, Must(rig.log->WatermarksOf(kPlain)).end));
      ASSERT_OK(rig.log->Clean());
      ASSERT_OK(rig.Put(wanted[0]));
      ASSERT_OK(rig.log->Sync());
      rig.PowerCut();
      ASSERT_OK(rig.Open());
      ASSERT_TRUE(rig.Values() == Strings{wanted[0]});
    }
  }
}

TEST(StorageFailures, SpentReserveComesBackWithoutAnAppend) {
  Scenario rig;
  ASSERT_OK(rig.Put("kept"));
  ASSERT_OK(rig.Open());
  rig.disk->SetCapacity(rig.disk->UsedBytes());
  ASSERT_OK(rig.log->CreateTopic("paid-from-the-reserve"));
  ASSERT_EQ(Must(rig.log->Stats()).reserve_bytes, 0);
  rig.disk->SetCapacity(std::nullopt);
  rig.clock->Advance(std::chrono::seconds(2));
  ASSERT_OK(rig.log->Maintain());
  EXPECT_GT(Must(rig.log->Stats()).reserve_bytes, 0);
}

TEST(StorageFailures, SegmentsThatAFullDiskKeptOutOfTheManifestAreFound) {
  for (const Durability durability : {Durability::kPowerLoss, Durability::kProcessKill}) {
    Scenario rig;
    rig.disk->SetSaboteur([](DiskOperation operation, const std::string& path) {
      const bool manifest = operation == DiskOperation::kCreate && path.ends_with("manifest.new");
      return manifest ? DiskFault::kNoSpace : DiskFault::kNone;
    });
    Strings wanted;
    for (int i = 0; i < 4; ++i) ASSERT_OK(rig.Put(wanted.emplace_back(Numbered(i, 40'000))));
    rig.Kill();
    rig.disk->SetSaboteur(nullptr);
    rig.options.durability = durability;
    ASSERT_OK(rig.Open());
    ASSERT_OK(rig.Close());
    rig.PowerCutLosingAll();
    ASSERT_OK(rig.Open());
    EXPECT_TRUE(rig.Values() == wanted);
  }
}

TEST(StorageFailures, ClockSetBackChangesNeitherOrderNorFiles) {
  Scenario rig;
  Strings wanted;
  for (int i = 0; i < 12; ++i) {
    ASSERT_OK(rig.Put(wanted.emplace_back(Numbered(i, 20'000))));
    rig.clock->StepWallClock(-std::chrono::days(1));
    rig.Pass(std::chrono::seconds(2));
    if (i % 5 == 4) {
      ASSERT_OK(rig.Open());
    }
  }
  EXPECT_TRUE(rig.Values() == wanted);
  EXPECT_EQ(Must(rig.log->OffsetForTime(kPlain, harness::SimClock::kStart)), 0);
}

TEST(StorageFailures, FrameInsideAValueIsNotTakenForOne) {
  Scenario rig;
  ASSERT_OK(rig.Put("A"));
  ASSERT_OK(rig.Put("B"));
  rig.Pass(std::chrono::seconds(5), 5);
  // All the frames so far, stored as a value and then torn open.
  const std::string file = Locate(rig.Files(), "plain").file;
  std::string frames = rig.Files()[file];
  frames.resize(frames.find_last_not_of('\0') + 1);
  rig.disk->FailNext(DiskOperation::kSync, DiskFault::kKill);
  EXPECT_FALSE(rig.log->Append(kPlain, {{.value = "<torn>" + frames + frames}}).ok());
  rig.Kill();
  test::Snapshot files = rig.Files();
  const Place place = Locate(files, "<torn>");
  files[place.file].replace(place.position, 6, 6, '\0');
  rig.Restore(files);
  ASSERT_OK(rig.Open());
  EXPECT_THAT(rig.Values(), ElementsAre("A", "B"));
}

}  // namespace
}  // namespace oncelog::crash
