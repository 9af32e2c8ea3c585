// What a simulation cannot show: real threads, SIGKILL, fork(), and a file system that is full.
#include <fcntl.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/prctl.h>

#include <array>
#include <atomic>
#include <csignal>
#include <cstring>
#include <fstream>
#include <thread>

#include "crash/scenario.h"
#include "support/child.h"
#include "support/scale.h"
#include "support/scratch.h"

namespace oncelog::crash {
namespace {

using test::ExpectInChild;

constexpr Duration kNoTimeout = Duration::max();

class RealDiskTest : public testing::TestWithParam<Durability> {
 protected:
  std::unique_ptr<Log> Open() { return Must(Log::Open(path_, options_)); }

  test::TempDir scratch_;
  const std::filesystem::path path_ = scratch_ / "log";
  LogOptions options_ = {.durability = GetParam(), .segment_bytes = 128 << 10};
};

constexpr int kWorkers = 4;  // The even ones append, and the odd ones commit transactions.

// In memory that the test shares with the processes that it kills.
struct Progress {
  std::array<std::atomic<std::int64_t>, kWorkers> acknowledged;
  std::atomic<std::int64_t> steps;
  // The workers stop here, or a test that is slow to kill them would find gigabytes to audit.
  std::atomic<std::int64_t> last_step;
  std::atomic<std::int64_t> newest_transaction = -1;

  void Step() {
    if (++steps < last_step) return;
    while (true) pause();
  }
};

void AppendForEver(Log& log, int worker, Progress& progress) {
  const ProducerIdentity producer = Must(log.InitProducer(std::to_string(worker)));
  // It resends what was last acknowledged, as a client that missed the answer would.
  for (Sequence next = std::max<Sequence>(0, progress.acknowledged[worker] - 1);; progress.Step()) {
    Must(log.Append(producer, {"left", worker}, next, {RecordFrom(Numbered(next, 300))}));
    progress.acknowledged[worker] = ++next;
  }
}

void CommitForEver(Log& log, int worker, Progress& progress, std::int64_t older_transactions) {
  TransactionManager& manager = log.transactions();
  const std::string name = std::to_string(worker);
  const ProducerIdentity producer = Must(manager.Init(name, {.timeout = kNoTimeout}));
  std::int64_t next = std::stoll(Must(log.Bookmark(name)).value_or("0"));
  for (int round = 0;; ++round, progress.Step()) {
    const TransactionId id = Must(manager.Begin(producer));
    if (static_cast<std::int64_t>(id) <= older_transactions) std::abort();
    if (worker == 1) progress.newest_transaction = static_cast<std::int64_t>(id);
    const bool abort = round % 3 == 1;
    const std::string value = abort ? "aborted" : Numbered(next, 300);
    Must(manager.Append(id, {"left", worker}, 0, {RecordFrom(value)}));
    Must(manager.Append(id, {"right", 0}, 0, {{.key = name, .value = value}}));
    if (!manager.SetBookmark(id, name, std::to_string(next + 1)).ok()) std::abort();
    if (!(abort ? manager.Abort(id) : manager.Commit(id)).ok()) std::abort();
    if (!abort) progress.acknowledged[worker] = ++next;
  }
}

[[noreturn]] void WorkUntilKilled(Log& log, Progress& progress) {
  const std::int64_t older = progress.newest_transaction;
  std::vector<std::thread> threads;
  for (int worker = 0; worker < kWorkers; worker += 2) {
    threads.emplace_back([&, worker] { AppendForEver(log, worker, progress); });
    threads.emplace_back([&, worker] { CommitForEver(log, worker + 1, progress, older); });
  }
  while (true) {
    if (std::ranges::count(Must(ValuesOf(log, {"left", 1})), "aborted") > 0) std::abort();
    if (!log.Clean().ok()) std::abort();
  }
}

void Audit(Log& log, const Progress& progress) {
  const Strings table = Must(ValuesOf(log, {"right", 0}));
  for (int worker = 0; worker < kWorkers; ++worker) {
    const Strings values = Must(ValuesOf(log, {"left", worker}));
    ASSERT_GE(std::ssize(values), progress.acknowledged[worker].load()) << "lost, by " << worker;
    for (std::int64_t i = 0; i < std::ssize(values); ++i) ASSERT_EQ(values[i], Numbered(i, 300));
    if (worker % 2 == 0) continue;
    const std::string name = std::to_string(worker);
    ASSERT_EQ(Must(log.Bookmark(name)).value_or("0"), std::to_string(values.size()));
    std::string last;
    for (const std::string& row : table) last = row.starts_with(name) ? row.substr(2) : last;
    ASSERT_EQ(last, values.empty() ? "" : values.back());
  }
}

TEST_P(RealDiskTest, ThreadsKilledAgainAndAgainLoseAndDoubleNothing) {
  harness::Dice dice(test::Seed());
  void* shared =
      mmap(nullptr, sizeof(Progress), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  ASSERT_NE(shared, MAP_FAILED);
  Progress& progress = *new (shared) Progress{};
  ASSERT_OK(Open()->CreateTopic("left", {.partitions = kWorkers}));
  ASSERT_OK(Open()->CreateTopic("right", {.compact = true}));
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
    auto log = Open();
    ASSERT_OK(log->CreateTopic(kPlain.topic));
    std::int64_t stored = 0;
    absl::Status status;
    while ((status = log->Append(kPlain, {RecordFrom(Numbered(stored, 9000))}).status()).ok())
      ++stored;
    EXPECT_ERROR(status, kDiskFull);
    // The second is what an append hears while another thread is spending the reserve.
    EXPECT_THAT(status.ToString(), testing::ContainsRegex("No space left|disk of .* is full"));
    // Another program takes whatever is left. With threads, a checkpoint may have spent the
    // reserve by now, and that would be taken too.
    if (!options_.background_threads) {
      ASSERT_GT(Must(log->Stats()).reserve_bytes, 0);
      for (std::ofstream hog(scratch_ / "hog"); hog;) hog << Numbered(0, 4096) << std::flush;
    }

    log = nullptr;
    log = Open();
    const Strings values = Must(ValuesOf(*log));
    ASSERT_EQ(std::ssize(values), stored);
    EXPECT_EQ(values.back(), Numbered(stored - 1, 9000));
    ASSERT_OK(log->DeleteBefore(kPlain, stored - 1));
    ASSERT_OK(log->Clean());
    EXPECT_OK(log->Append(kPlain, {RecordFrom("again")}));
    EXPECT_THAT(Must(ValuesOf(*log)), ElementsAre(values.back(), "again"));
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
