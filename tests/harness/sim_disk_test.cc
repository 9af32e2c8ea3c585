// A simulated disk that was too kind would let every crash test pass.
#include "harness/sim_disk.h"

#include <cstring>
#include <set>
#include <string>

#include "gmock/gmock.h"
#include "harness/sim_clock.h"
#include "support/files.h"
#include "support/status.h"

namespace oncelog::harness {
namespace {

using test::Must;
using test::ReadFile;

std::unique_ptr<os::File> SyncedFile(SimDisk& disk, const std::string& bytes) {
  test::WriteDirectory(disk, "d", {{"f", bytes}});
  return Must(disk.Open("d/f", os::OpenMode::kWrite));
}

std::string AfterPowerCut(SimDisk& disk) {
  disk.PowerCut();
  disk.Revive();
  return ReadFile(disk, "d/f");
}

// For each sector after the first: 'o' if old, 'n' if new, '~' if torn.
std::string CutDuringOverwrite(std::uint64_t seed, bool mapped) {
  SimDisk disk(seed);
  const auto file = SyncedFile(disk, std::string(1536, 'o'));
  if (mapped) {
    std::memset(Must(file->Map(4096, true))->data() + 512, 'n', 1024);
  } else {
    EXPECT_OK(file->Write(512, std::string(1024, 'n')));
  }
  const std::string bytes = AfterPowerCut(disk);
  EXPECT_EQ(bytes.substr(0, 512), std::string(512, 'o'));
  EXPECT_EQ(AfterPowerCut(disk), bytes);
  return {bytes[512] == bytes[1023] ? bytes[512] : '~',
          bytes[1024] == bytes[1535] ? bytes[1024] : '~'};
}

TEST(SimDiskTest, APowerCutDropsTearsAndReordersSectorsAsItsSeedSays) {
  for (const bool mapped : {false, true}) {
    std::set<std::string> seen;
    for (std::uint64_t seed = 0; seed < 300; ++seed) {
      seen.insert(CutDuringOverwrite(seed, mapped));
      ASSERT_EQ(CutDuringOverwrite(seed, mapped), CutDuringOverwrite(seed, mapped));
    }
    EXPECT_THAT(seen, testing::IsSupersetOf({"oo", "nn", "no", "on", "~n", "n~"}));
  }
}

TEST(SimDiskTest, APowerCutLeavesAGrownFileAtAnySizeWithZerosOrGarbage) {
  std::set<std::string> seen;
  for (std::uint64_t seed = 0; seed < 500; ++seed) {
    SimDisk disk(seed);
    ASSERT_OK(SyncedFile(disk, "old")->Write(3, "new"));
    const std::string bytes = AfterPowerCut(disk);
    ASSERT_EQ(bytes.substr(0, 3), "old");
    seen.insert(bytes.substr(3));
  }
  EXPECT_THAT(seen, testing::IsSupersetOf(std::vector<std::string>{"", "n", "new", {0, 0, 0}}));
  EXPECT_GT(seen.size(), 15U);
}

TEST(SimDiskTest, APowerCutReordersNamesButSplitsNoRename) {
  std::set<std::string> seen;
  for (std::uint64_t seed = 0; seed < 300; ++seed) {
    SimDisk disk(seed);
    test::WriteDirectory(disk, "d", {{"f", "old"}, {"g", "gone"}});
    const auto file = Must(disk.Open("d/t", os::OpenMode::kCreate));
    ASSERT_OK(file->Write(0, "new"));
    ASSERT_OK(file->Sync());
    ASSERT_OK(disk.Rename("d/t", "d/f"));
    ASSERT_OK(disk.Remove("d/g"));
    std::string state = AfterPowerCut(disk);
    for (const std::string& name : Must(disk.List("d"))) state += " " + name;
    seen.insert(state);
  }
  EXPECT_THAT(seen, testing::UnorderedElementsAre("old f g", "old f", "old f g t", "old f t",
                                                  "new f g", "new f"));
}

TEST(SimDiskTest, AKillKeepsTheCacheAndCutsOffEveryHandle) {
  SimDisk disk;
  const auto file = SyncedFile(disk, "....");
  const auto lock = Must(disk.Lock("d"));
  const auto mapping = Must(file->Map(4096, true));
  mapping->data()[0] = 'm';
  ASSERT_OK(file->Write(1, "w"));
  disk.Kill();
  EXPECT_ERROR(disk.List("d"), kIo);
  disk.Revive();
  mapping->data()[2] = 'z';
  EXPECT_ERROR(file->Write(3, "z"), kIo);
  EXPECT_ERROR(mapping->Load(0, 1), kIo);
  EXPECT_OK(disk.Lock("d"));
  EXPECT_EQ(ReadFile(disk, "d/f"), "mw..");
  disk.PowerCutLosingAll();
  disk.Revive();
  EXPECT_EQ(ReadFile(disk, "d/f"), "....");
}

TEST(SimDiskTest, AFailedSyncDropsPagesUntilTheyAreWrittenAgain) {
  std::set<std::string> seen;
  for (std::uint64_t seed = 0; seed < 50; ++seed) {
    SimDisk disk(seed);
    const auto file = SyncedFile(disk, "..");
    ASSERT_OK(file->Write(0, "ab"));
    disk.FailNext(DiskOperation::kSync);
    EXPECT_ERROR(file->Sync(), kIo);
    ASSERT_OK(file->Write(1, "b"));
    ASSERT_OK(file->Sync());
    EXPECT_EQ(ReadFile(disk, "d/f"), "ab");
    seen.insert(AfterPowerCut(disk));
  }
  EXPECT_THAT(seen, testing::UnorderedElementsAre(".b", "ab"));
}

TEST(SimDiskTest, ItFillsUpAndRemovedFilesCountWhileInUse) {
  SimDisk disk;
  disk.SetCapacity(10);
  auto file = SyncedFile(disk, "12345678");
  EXPECT_ERROR(file->Allocate(11), kDiskFull);
  EXPECT_ERROR(file->Write(8, "abc"), kDiskFull);
  EXPECT_OK(file->Write(0, "in place"));
  auto mapping = Must(file->Map(10, false));
  file = nullptr;
  ASSERT_OK(disk.Remove("d/f"));
  EXPECT_EQ(disk.UsedBytes(), 10U);
  mapping = nullptr;
  EXPECT_EQ(disk.UsedBytes(), 0U);
}

TEST(SimDiskTest, AFaultStrikesTheChosenOperationOnce) {
  SimDisk disk;
  const auto file = SyncedFile(disk, "");
  const std::int64_t before = disk.operations();
  disk.FailAfter(1, DiskFault::kNoSpace, DiskOperation::kAllocate);
  disk.FailAfter(4, DiskFault::kPowerCut);
  EXPECT_OK(file->Allocate(1));
  EXPECT_OK(file->Sync());
  EXPECT_ERROR(file->Allocate(2), kDiskFull);
  EXPECT_OK(file->Allocate(2));
  EXPECT_ERROR(file->Size(), kIo);
  EXPECT_TRUE(disk.dead());
  EXPECT_EQ(disk.operations() - before, 5);
  EXPECT_EQ(disk.faults(), 2);
  EXPECT_EQ(disk.power_cuts(), 1);
}

TEST(SimClockTest, WaitingJumpsAndStepsMoveOnlyTheWallClock) {
  SimClock clock;
  const os::Instant start = clock.Now();
  os::Signal signal;
  clock.Wait(signal, start + Duration(5));
  clock.Advance(Duration(2));
  clock.StepWallClock(Duration(-100));
  EXPECT_EQ(clock.Now(), start + Duration(7));
  EXPECT_EQ(clock.WallTime(), SimClock::kStart - Duration(93));
}

}  // namespace
}  // namespace oncelog::harness
