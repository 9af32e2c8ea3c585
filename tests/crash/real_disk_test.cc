// What a simulation cannot show: real threads, SIGKILL, fork(), and a file system that is full.
#include <fcntl.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/prctl.h>

#include <csignal>
#include <cstring>
#include <fstream>
#include <thread>

#include "crash/scenario.h"
#include "crash/workloads.h"
#include "support/child.h"
#include "support/scale.h"
#include "support/scratch.h"

namespace oncelog::crash {
namespace {

using test::ExpectInChild;

class RealDiskTest : public testing::TestWithParam<Durability> {
 protected:
  std::unique_ptr<Log> Open() { return Must(Log::Open(path_, options_)); }

  test::TempDir scratch_;
  const std::filesystem::path path_ = scratch_ / "log";
  LogOptions options_ = {.durability = GetParam(), .segment_bytes = 128 << 10};
};

TEST_P(RealDiskTest, ThreadsKilledAgainAndAgainLoseAndDoubleNothing) {
  harness::Dice dice(test::Seed());
  void* shared =
      mmap(nullptr, sizeof(Progress), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  ASSERT_NE(shared, MAP_FAILED);
  Progress& progress = *new (shared) Progress{};
  CreateTopicsForWorkers(*Open());
  for (int round = 0; round < 9 + test::Scaled(30) && !HasFailure(); ++round) {
    // Every third is killed early, which is often in recovery.
    const std::int64_t goal = round % 3 == 2 ? 0 : progress.steps + 1 + dice.Below(400);
    progress.last_step = progress.steps + 20'000;
    const pid_t child = fork();
    ASSERT_GE(child, 0);
    if (child == 0) {
      prctl(PR_SET_PDEATHSIG, SIGKILL);
      alarm(600);  // A worker that hangs fails this test by name, before ctest's timeout.
      WorkUntilKilled(*Open(), progress);
    }
    int status = 0;
    bool alive = true;
    do {
      std::this_thread::sleep_for(std::chrono::microseconds(dice.Below(4000)));
      alive = waitpid(child, &status, WNOHANG) == 0;
    } while (alive && progress.steps < goal);
    if (alive && kill(child, SIGKILL) == 0) waitpid(child, &status, 0);
    ASSERT_EQ(status, SIGKILL) << "the worker failed in round " << round;
    if (round % 3 != 1) Audit(*Open(), progress);
  }
  Audit(*Open(), progress);
  munmap(shared, sizeof(Progress));
}

// Mounts it for this process alone, which needs no privilege where user namespaces are allowed.
bool MountSmallDisk(const std::filesystem::path& at) {
  if (unshare(CLONE_NEWNS) != 0) {
    const std::string user = "0 " + std::to_string(geteuid()) + " 1";
    const std::string group = "0 " + std::to_string(getegid()) + " 1";
    if (unshare(CLONE_NEWUSER | CLONE_NEWNS) != 0) return false;
    std::ofstream("/proc/self/setgroups") << "deny";
    std::ofstream("/proc/self/uid_map") << user;
    std::ofstream("/proc/self/gid_map") << group;
  }
  return mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr) == 0 &&
         mount("tmpfs", at.c_str(), "tmpfs", 0, "size=24m") == 0;
}

TEST_P(RealDiskTest, FullFileSystemGivesAnErrorNeverASignal) {
  if (!test::InChild([&] { _exit(MountSmallDisk(scratch_.path()) ? 0 : 1); })) {
    const char* excuse = "NOT RUN: mounting a small tmpfs needs root or user namespaces";
    ASSERT_EQ(std::getenv("CI"), nullptr) << excuse;
    GTEST_SKIP() << excuse;
  }
  options_.segment_bytes = 2 << 20;
  const auto fill_and_recover = [&] {
    ASSERT_TRUE(MountSmallDisk(scratch_.path()));
    // With threads, a checkpoint may have spent the reserve, and a hog would take that too.
    FillAndRecover(path_, options_, /*hogged=*/!options_.background_threads);
  };
  for (const bool background_threads : {true, false}) {
    options_.background_threads = background_threads;
    SCOPED_TRACE(background_threads ? "with threads" : "without threads");
    ExpectInChild(fill_and_recover);
  }
}

TEST_P(RealDiskTest, SegmentShortenedUnderAReaderGivesAnErrorNeverASignal) {
  options_.background_threads = false;
  const auto log = Open();
  ASSERT_OK(log->CreateTopic(kPlain.topic));
  for (int i = 0; i < 300; ++i) ASSERT_OK(log->Append(kPlain, {RecordFrom(Numbered(i))}));
  ASSERT_OK(log->Maintain());
  Records records;
  const Offset next = Must(log->Read(kPlain, 0, records, {.max_records = 1}));
  const Place place = Locate(test::ReadDirectory(*os::PosixFileSystem(), path_), Numbered(0));
  std::filesystem::resize_file(path_ / place.file, 8192);
  const absl::Status status = log->Read(kPlain, next, records).status();
  EXPECT_THAT(ErrorOf(status), testing::AnyOf(Error::kIo, Error::kCorrupt));
  EXPECT_THAT(status.ToString(), testing::HasSubstr(place.file));
  EXPECT_TRUE(records.empty());
}

TEST_P(RealDiskTest, IndexShortenedBetweenReadsIsRebuilt) {
  options_.background_threads = false;
  const auto log = Open();
  ASSERT_OK(log->CreateTopic(kPlain.topic, {.partitions = 300}));
  for (int i = 0; i < 3000; ++i) {
    ASSERT_OK(log->Append({kPlain.topic, i % 300}, {RecordFrom(Numbered(i, 100))}));
  }
  ASSERT_OK(log->Maintain());
  const Strings before = Must(ValuesOf(*log));
  int large_enough_to_map = 0;
  for (const auto& file : std::filesystem::directory_iterator(path_)) {
    if (file.path().extension() != ".index") continue;
    large_enough_to_map += file.file_size() > (8 << 10) ? 1 : 0;
    std::filesystem::resize_file(file.path(), 0);
  }
  ASSERT_GT(large_enough_to_map, 0);
  EXPECT_EQ(Must(ValuesOf(*log)), before);
}

TEST_P(RealDiskTest, HandleInheritedAcrossForkWritesAndUnlocksNothing) {
  auto log = Open();
  ASSERT_OK(log->CreateTopic(kPlain.topic));
  auto producer =
      Must(log->NewProducer({.transactional_id = "parent", .transaction_timeout = kNoTimeout}));
  ASSERT_OK(producer->InitTransactions());
  ASSERT_OK(producer->BeginTransaction());
  ASSERT_OK(producer->Send(kPlain.topic, {.value = "parent"}));
  ExpectInChild([&] {
    EXPECT_ERROR(producer->Send(kPlain.topic, {.value = "child"}), kClosed);
    EXPECT_ERROR(producer->CommitTransaction(), kClosed);
    EXPECT_ERROR(log->Append(kPlain, {RecordFrom("child")}), kClosed);
    producer = nullptr;
    log = nullptr;
  });
  ExpectInChild([&] {
    execlp("sh", "sh", "-c", "! ls -l /proc/$$/fd/ | grep -F \"$0\"", path_.c_str(), nullptr);
    FAIL() << "no shell";
  });
  EXPECT_ERROR(Log::Open(path_), kLocked);
  ASSERT_OK(producer->CommitTransaction());
  log = nullptr;
  EXPECT_THAT(Must(ValuesOf(*Open(), kPlain, Isolation::kReadUncommitted)), ElementsAre("parent"));
}

INSTANTIATE_TEST_SUITE_P(BothModes, RealDiskTest,
                         testing::Values(Durability::kPowerLoss, Durability::kProcessKill),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace oncelog::crash
