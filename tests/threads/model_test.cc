#include <unistd.h>

#include <array>
#include <csignal>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <iostream>
#include <string>

#include "absl/strings/str_cat.h"
#include "gtest/gtest.h"
#include "support/scale.h"
#include "support/scratch.h"
#include "threads/history.h"

namespace oncelog::threads {
namespace {

std::int64_t HistoriesWanted() {
  const char* text = std::getenv("ONCELOG_HISTORIES");
  return text != nullptr ? std::strtoll(text, nullptr, 10) : test::Scaled(2000);
}

// A history that crashes the process cannot report its seed, so a signal handler does.
class CrashNote {
 public:
  CrashNote() {
    struct sigaction action = {};
    action.sa_handler = Print;
    for (std::size_t i = 0; i < kSignals.size(); ++i) sigaction(kSignals[i], &action, &before_[i]);
  }
  ~CrashNote() { Restore(); }

  static void SetSeed(std::uint64_t seed) {
    text_ = absl::StrCat("A history has crashed. To see it again: ONCELOG_SEED=", seed,
                         " ONCELOG_HISTORIES=1\n");
  }

 private:
  static constexpr std::array kSignals = {SIGSEGV, SIGBUS, SIGILL, SIGABRT};

  // On return the signal comes again, to whoever handled it before.
  static void Print(int /*signal*/) {
    [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, text_.data(), text_.size());
    Restore();
  }
  static void Restore() {
    for (std::size_t i = 0; i < kSignals.size(); ++i) sigaction(kSignals[i], &before_[i], nullptr);
  }

  static inline std::array<struct sigaction, kSignals.size()> before_;
  static inline std::string text_;
};

TEST(ThreadedModelTest, RandomHistoriesKeepEveryPromise) {
  const std::int64_t wanted = HistoriesWanted();
  harness::ThreadPool pool;
  Tally tally;
  std::uint64_t seed = test::Seed();
  const CrashNote note;
  for (std::int64_t passed = 0; passed < wanted; ++passed, ++seed) {
    CrashNote::SetSeed(seed);
    const harness::ScheduleResult result = RunHistory(pool, seed, tally);
    ASSERT_TRUE(result.failure.empty())
        << result.failure << '\n'
        << passed << " histories had passed. To see it again: ONCELOG_SEED=" << seed
        << " ONCELOG_HISTORIES=1";
    ++tally["histories"];
    tally["steps"] += result.steps;
    tally["switches of thread"] += result.switches;
  }

  for (const auto& [what, count] : tally) std::cout << count << ' ' << what << '\n';
  if (wanted < 1000) return;
  for (const char* what : {"answers that a power cut undid, as it may",
                           "appends that overlapped",
                           "appends that shared a sync",
                           "backups compared",
                           "buffered openings",
                           "calls from callbacks",
                           "cleanings that rewrote",
                           "closes among calls",
                           "commits",
                           "crashes in recovery",
                           "deferred callbacks",
                           "deliveries",
                           "disk errors",
                           "duplicates dropped",
                           "kills",
                           "mapped openings",
                           "members replaced",
                           "polls woken",
                           "power cuts",
                           "power cuts in a sync",
                           "prepared transactions recovered",
                           "read-only openers",
                           "rebalances",
                           "records copied",
                           "records counted",
                           "records left for Close() to report",
                           "records mirrored",
                           "records that lingered",
                           "transactions aborted by a rebalance",
                           "transactions fenced or timed out",
                           "transactions prepared",
                           "write-through openings"}) {
    EXPECT_GT(tally[what], 0) << "the histories no longer reach: " << what;
  }
}

TEST(ThreadedModelTest, ASeedReplaysItsHistoryExactly) {
  harness::ThreadPool pool;
  Tally tally;
  for (std::uint64_t seed = 1; seed <= static_cast<std::uint64_t>(test::Scaled(40)); ++seed) {
    harness::ThreadPool fresh;
    EXPECT_EQ(RunHistory(pool, seed, tally).trace, RunHistory(fresh, seed, tally).trace) << seed;
  }
}

}  // namespace
}  // namespace oncelog::threads
