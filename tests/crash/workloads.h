// What is done to a log on a real disk, here and in the virtual machine of tests/vm.
#ifndef ONCELOG_TESTS_CRASH_WORKLOADS_H_
#define ONCELOG_TESTS_CRASH_WORKLOADS_H_

#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <thread>
#include <vector>

#include "crash/scenario.h"

namespace oncelog::crash {

inline constexpr Duration kNoTimeout = Duration::max();

inline constexpr int kWorkers = 4;  // The even ones append, and the odd ones commit transactions.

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

inline void CreateTopicsForWorkers(Log& log) {
  ASSERT_OK(log.CreateTopic("left", {.partitions = kWorkers}));
  ASSERT_OK(log.CreateTopic("right", {.compact = true}));
}

inline void AppendForEver(Log& log, int worker, Progress& progress) {
  const ProducerIdentity producer = Must(log.InitProducer(std::to_string(worker)));
  // It resends what was last acknowledged, as a client that missed the answer would.
  for (Sequence next = std::max<Sequence>(0, progress.acknowledged[worker] - 1);; progress.Step()) {
    Must(log.Append(producer, {"left", worker}, next, {RecordFrom(Numbered(next, 300))}));
    progress.acknowledged[worker] = ++next;
  }
}

inline void CommitForEver(Log& log, int worker, Progress& progress,
                          std::int64_t older_transactions) {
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

[[noreturn]] inline void WorkUntilKilled(Log& log, Progress& progress) {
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

inline void Audit(Log& log, const Progress& progress) {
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

// Another program's file. Make it early: a volume that is nearly full may have no room for a name.
class Hog {
 public:
  explicit Hog(const std::filesystem::path& path)
      : file_(Must(os::PosixFileSystem()->Open(path, os::OpenMode::kCreate))) {}

  void TakeAllSpace() {
    for (std::uint64_t step = 64 << 20; step >= 1024; step /= 4) {
      while (file_->Allocate(size_ + step).ok()) size_ += step;
    }
    // A write may get blocks that an allocation does not.
    while (file_->Write(size_, Numbered(0, 1024)).ok()) size_ += 1024;
  }

  void GiveBack(std::uint64_t bytes) {
    ASSERT_OK(file_->Truncate(size_ -= bytes));
    ASSERT_OK(file_->Sync());
  }

 private:
  const std::unique_ptr<os::File> file_;
  std::uint64_t size_ = 0;
};

// Appends to a new log until its small volume is full, and then deletes records to go on. With
// `hogged`, another program takes whatever is left meanwhile, and the log must hold its reserve.
inline void FillAndRecover(const std::filesystem::path& path, const LogOptions& options,
                           bool hogged) {
  Hog hog(path.parent_path() / "hog");
  auto log = Must(Log::Open(path, options));
  ASSERT_OK(log->CreateTopic(kPlain.topic));
  std::int64_t stored = 0;
  absl::Status status;
  while ((status = log->Append(kPlain, {RecordFrom(Numbered(stored, 9000))}).status()).ok())
    ++stored;
  EXPECT_ERROR(status, kDiskFull);
  // The second is what an append hears while another thread is spending the reserve.
  EXPECT_THAT(status.ToString(), testing::ContainsRegex("No space left|disk of .* is full"));
  if (hogged) {
    ASSERT_GT(Must(log->Stats()).reserve_bytes, 0);
    hog.TakeAllSpace();
  }

  log = nullptr;
  log = Must(Log::Open(path, options));
  const Strings values = Must(ValuesOf(*log));
  ASSERT_EQ(std::ssize(values), stored);
  EXPECT_EQ(values.back(), Numbered(stored - 1, 9000));
  ASSERT_OK(log->DeleteBefore(kPlain, stored - 1));
  ASSERT_OK(log->Clean());
  EXPECT_OK(log->Append(kPlain, {RecordFrom("again")}));
  EXPECT_THAT(Must(ValuesOf(*log)), ElementsAre(values.back(), "again"));
}

}  // namespace oncelog::crash

#endif  // ONCELOG_TESTS_CRASH_WORKLOADS_H_
