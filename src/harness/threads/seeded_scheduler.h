// Runs threads one at a time, in an order that a seed decides.
#ifndef ONCELOG_HARNESS_THREADS_SEEDED_SCHEDULER_H_
#define ONCELOG_HARNESS_THREADS_SEEDED_SCHEDULER_H_

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "harness/dice.h"
#include "harness/threads/priorities.h"
#include "harness/threads/thread_pool.h"
#include "oncelog/export.h"
#include "os/lock_order.h"
#include "os/scheduler.h"
#include "os/sync.h"

namespace oncelog::harness {

struct ScheduleOptions {
  std::uint64_t seed = 1;
  // The library's periodic jobs always have a timer set, so a lost wake-up never stops every
  // thread. It shows as clients that all wait this long, in simulated time, with no deadline.
  std::chrono::seconds patience = std::chrono::minutes(20);
  // A run that takes more steps counts as a livelock.
  std::int64_t most_steps = 5'000'000;
};

struct ScheduleResult {
  std::string failure;  // Empty if there was none. It ends with what each thread was waiting for.
  std::int64_t steps = 0;     // Points at which another thread could have run.
  std::int64_t switches = 0;  // Those at which one did.
  std::uint64_t trace = 0;    // A hash of which thread took each step, and when.
};

// The threads are real, so thread-locals and sanitizers work, but only the one with the baton runs.
// Code between two calls of os/sync.h is therefore atomic, and tests need no locks of their own.
// Time stands still while any thread can run, and then jumps to the next deadline.
//
// A run fails on a deadlock, a livelock, a lock taken out of order and a broken invariant. Its
// threads then sleep for good where they are, so a debugger can show their stacks.
class ONCELOG_API SeededScheduler final : public os::Scheduler {
 public:
  // Runs `body` as a client called "main". Returns once every thread has ended, or at a failure.
  static ScheduleResult Run(ThreadPool& pool, const ScheduleOptions& options,
                            std::function<void()> body);

  // The calling thread's, or null. The other functions are only for its threads.
  static SeededScheduler* Current() { return static_cast<SeededScheduler*>(Scheduler::Current()); }

  std::uint64_t seed() const { return options_.seed; }
  const std::string& thread_name() const { return running_->name; }

  // Starts a thread of the test, as Start() does one of the library. Destruction joins it.
  std::unique_ptr<os::Thread> StartClient(std::string name, std::function<void()> body);

  // Returns when no other thread can run unless this one acts or time passes. No time passes.
  void RunUntilOthersBlock();

  // Whether no thread but the caller has run since time last passed.
  bool IsAloneAtThisInstant() const { return alone_; }

  // Names what the calling thread is doing, for the report of a failure. `activity` is not copied.
  void SetActivity(std::string_view activity) { running_->activity = activity; }

  void Acquire(const void* mutex, os::LockRank rank) override;
  bool TryAcquire(const void* mutex, os::LockRank rank) override;
  void Release(const void* mutex) override;
  bool Holds(const void* mutex) const override;
  void Block(const void* word, os::Instant deadline) override;
  int Wake(const void* word, int most) override;
  void Switch() override;
  void Yield() override;
  os::Instant Now() override { return now_; }
  std::unique_ptr<os::Thread> Start(const char* name, std::function<void()> body) override;
  void ForbidLocks(os::LockRank first, os::LockRank last, std::string_view action) override;
  [[noreturn]] void Fail(std::string_view what) override;

 private:
  enum class Role : std::uint8_t { kClient, kBackground };
  enum class State : std::uint8_t {
    kRunnable,
    kAwaitsMutex,
    kAwaitsWake,
    kAwaitsEnd,     // Of the thread that it joins.
    kAwaitsOthers,  // In RunUntilOthersBlock().
    kEnded,
  };

  struct Task {
    std::string name;
    Role role = Role::kClient;
    std::uint64_t number = 0;
    std::function<void()> body = {};
    Baton* baton = nullptr;
    State state = State::kRunnable;
    const void* awaited = nullptr;  // A mutex, a futex word or a Task.
    os::Instant deadline = os::kNever;
    int yields = 0;  // Since it last blocked.
    std::string_view activity = {};
  };

  struct HeldLock {
    const void* mutex;
    os::LockRank rank;
    const Task* holder;
  };

  class Joiner;

  static constexpr os::Instant kBoot{std::chrono::hours(1)};

  SeededScheduler(ThreadPool& pool, const ScheduleOptions& options);

  std::shared_ptr<Task> AddTask(std::string name, Role role, std::function<void()> body);
  std::unique_ptr<os::Thread> StartTask(std::string name, Role role, std::function<void()> body);
  // The whole life of a thread. Returns the baton of whoever runs after it.
  Baton& RunTask(Task& task);

  // Blocks the running thread until Unblock() or `deadline`.
  void Await(State state, const void* awaited, os::Instant deadline = os::kNever);
  int Unblock(State state, const void* awaited, int most = INT32_MAX);
  // Passes the baton to the thread that should have it, and returns when it is back.
  void Reschedule();
  Task& ChooseNext();
  Task* FirstIn(State state) const;
  void AdvanceTime();

  const HeldLock* FindLock(const void* mutex) const;
  std::string Describe(const Task& task) const;

  ThreadPool& pool_;
  const ScheduleOptions options_;
  Dice dice_;
  Priorities<Task> priorities_;  // Of the threads that have not ended.
  Task* running_ = nullptr;
  std::uint64_t tasks_started_ = 0;
  std::vector<HeldLock> locks_;
  os::Instant now_ = kBoot;
  os::Instant client_last_ran_ = kBoot;
  bool alone_ = true;
  ScheduleResult result_;
  Baton finished_;  // Of the caller of Run().
};

}  // namespace oncelog::harness

#endif  // ONCELOG_HARNESS_THREADS_SEEDED_SCHEDULER_H_
