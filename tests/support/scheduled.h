// Tests of threads under the seeded scheduler. They link to oncelog::harness.
//
//   test::ForEachSchedule(100, [] {
//     test::ScheduledLog rig;
//     ASSERT_OK(rig.Open());
//     rig.HoldSyncs();
//     test::Client creator("creator", [&] { EXPECT_OK(rig.log->CreateTopic("orders")); });
//     test::RunUntilBlocked();
//     EXPECT_FALSE(creator.done());
//     rig.ReleaseSyncs();
//   });
//
// One thread runs at a time, so a test's own variables need no lock. Inside the body, wait only
// through this file and os/sync.h: a thread that blocks in any other way keeps all from running.
#ifndef ONCELOG_TESTS_SUPPORT_SCHEDULED_H_
#define ONCELOG_TESTS_SUPPORT_SCHEDULED_H_

#include <chrono>
#include <cstdint>
#include <cstdlib>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "base/status.h"
#include "embedded/log_access.h"
#include "gtest/gtest.h"
#include "harness/sim_disk.h"
#include "harness/threads/scheduled_clock.h"
#include "harness/threads/seeded_scheduler.h"
#include "oncelog/log.h"
#include "os/sync.h"

namespace oncelog::test {

inline harness::SeededScheduler& Scheduler() { return *harness::SeededScheduler::Current(); }

// Runs `body` under `count` seeds from `first` on, and stops at the first that fails. If
// ONCELOG_SCHEDULE is set, it runs only under that seed.
inline void ForEachSchedule(std::int64_t count, const std::function<void()>& body,
                            std::uint64_t first = 1) {
  if (const char* only = std::getenv("ONCELOG_SCHEDULE")) {
    first = std::strtoull(only, nullptr, 10);
    count = 1;
  }
  harness::ThreadPool pool;
  for (std::int64_t passed = 0; passed < count; ++passed) {
    const std::uint64_t seed = first + static_cast<std::uint64_t>(passed);
    const std::string failure = harness::SeededScheduler::Run(pool, {.seed = seed}, body).failure;
    ASSERT_TRUE(failure.empty() && !testing::Test::HasFailure())
        << failure << '\n'
        << passed << " seeds had passed. To see it again: ONCELOG_SCHEDULE=" << seed;
  }
}

// A thread of the test. Destruction joins it.
class Client {
 public:
  Client(std::string name, std::function<void()> body)
      : thread_(Scheduler().StartClient(std::move(name), [done = done_, run = std::move(body)] {
          run();
          *done = true;
        })) {}

  // Whether its body has returned.
  bool done() const { return *done_; }
  void Join() { thread_ = nullptr; }

 private:
  std::shared_ptr<bool> done_ = std::make_shared<bool>(false);
  std::unique_ptr<os::Thread> thread_;
};

// Returns when every other thread has blocked or ended. No simulated time passes.
inline void RunUntilBlocked() { Scheduler().RunUntilOthersBlock(); }

// In simulated time, which os::Now() tells.
inline void SleepFor(std::chrono::nanoseconds span) { os::SleepUntil(os::Now() + span); }

// Holds up the threads that come to it while it is closed, as it is at first.
class Gate {
 public:
  void Close() { open_.store(0); }
  void Open() {
    open_.store(1);
    open_.WakeAll();
  }
  void Pass() { PassBy(os::kNever); }
  // False if it is still closed at `deadline`.
  bool PassBy(os::Instant deadline) {
    ++waiting_;
    while (open_.load() == 0 && os::Now() < deadline) open_.WaitWhile(0, deadline);
    --waiting_;
    return open_.load() != 0;
  }
  int waiting() const { return waiting_; }

 private:
  os::Futex open_;
  int waiting_ = 0;
};

// A log with its real background threads, on a simulated disk and the scheduler's clock.
class ScheduledLog {
 public:
  explicit ScheduledLog(std::uint64_t seed = Scheduler().seed())
      : disk(std::make_shared<harness::SimDisk>(seed)),
        clock(std::make_shared<harness::ScheduledClock>(~seed)) {
    syncs_.Open();
    disk->SetDelay([this](harness::DiskOperation operation, const std::string& /*path*/) {
      if (operation == harness::DiskOperation::kSync) syncs_.Pass();
    });
    options.logger = [](auto /*severity*/, std::string_view /*message*/) {
      Scheduler().ForbidLocks(os::LockRank::kStore, os::LockRank::kLeaf, "the host's logger");
    };
  }
  ~ScheduledLog() {
    ReleaseSyncs();
    log = nullptr;
    disk->SetDelay(nullptr);
  }
  ScheduledLog(const ScheduledLog&) = delete;
  ScheduledLog& operator=(const ScheduledLog&) = delete;

  // Closes the log that was open, if any. To crash it instead, call disk->Kill() or
  // disk->PowerCut() first, and join the clients that use it.
  absl::Status Open() {
    log = nullptr;
    disk->Revive();
    ASSIGN_OR_RETURN(log, internal::LogAccess::Open(environment(), "log", options));
    return absl::OkStatus();
  }

  absl::StatusOr<std::unique_ptr<Log>> OpenReadOnly() const {
    LogOptions reading = options;
    reading.read_only = true;
    return internal::LogAccess::Open(environment(), "log", reading);
  }

  // Between these two calls, syncs of files start but do not end.
  void HoldSyncs() { syncs_.Close(); }
  void ReleaseSyncs() { syncs_.Open(); }
  int held_syncs() const { return syncs_.waiting(); }

  engine::Environment environment() const { return {.files = disk, .clock = clock}; }

  std::shared_ptr<harness::SimDisk> disk;
  std::shared_ptr<harness::ScheduledClock> clock;
  LogOptions options = {.segment_bytes = 64 << 10};
  std::unique_ptr<Log> log;

 private:
  Gate syncs_;
};

}  // namespace oncelog::test

#endif  // ONCELOG_TESTS_SUPPORT_SCHEDULED_H_
