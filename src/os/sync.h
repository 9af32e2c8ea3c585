// Every lock, wait, thread and sleep of the embedded library. Each goes to the thread's Scheduler
// if it has one, so a simulation runs the code that is shipped. `./dev lint` allows no other
// threading, and has clang check the annotations.
#ifndef ONCELOG_OS_SYNC_H_
#define ONCELOG_OS_SYNC_H_

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>

#include "absl/base/thread_annotations.h"
#include "absl/status/statusor.h"
#include "oncelog/export.h"
#include "os/invariant.h"
#include "os/lock_order.h"
#include "os/scheduler.h"

namespace oncelog::os {

// `Native` does the excluding. The names are those that the standard library's guards call.
template <typename Native>
class ABSL_LOCKABLE BasicMutex {
 public:
  explicit BasicMutex(LockRank rank = LockRank::kLeaf) : rank_(rank) {}

  [[gnu::always_inline]] void lock() ABSL_EXCLUSIVE_LOCK_FUNCTION() {
    if (Scheduler* scheduler = Scheduler::Current()) scheduler->Acquire(this, rank_);
    native_.lock();
  }
  bool try_lock() ABSL_EXCLUSIVE_TRYLOCK_FUNCTION(true) {
    Scheduler* scheduler = Scheduler::Current();
    return (scheduler == nullptr || scheduler->TryAcquire(this, rank_)) && native_.try_lock();
  }
  [[gnu::always_inline]] void unlock() ABSL_UNLOCK_FUNCTION() {
    native_.unlock();
    if (Scheduler* scheduler = Scheduler::Current()) scheduler->Release(this);
  }

  // For code that clang cannot follow, such as a lambda. A simulation checks it instead.
  void AssertHeld() const ABSL_ASSERT_EXCLUSIVE_LOCK() {
    ONCELOG_INVARIANT(Scheduler::Current() == nullptr || Scheduler::Current()->Holds(this));
  }

 private:
  Native native_;
  const LockRank rank_;
};

using Mutex = BasicMutex<std::mutex>;

// A word that threads can sleep on. It needs no mutex, so a crowd of waiters wakes without queueing
// for one.
class ONCELOG_API Futex : public std::atomic<std::uint32_t> {
 public:
  Futex() : std::atomic<std::uint32_t>(0) {}

  // Sleeps while the word is `seen`, until `deadline` at most. It may return early.
  void WaitWhile(std::uint32_t seen, Instant deadline = kNever) const;
  void WakeOne() const { Wake(1); }
  void WakeAll() const { Wake(INT32_MAX); }

 private:
  void Wake(int most) const;
};

// For a lock that is held well under a microsecond, which is less than moving its data to another
// core takes. A waiter stands back for a while, and the holder gets on with its next calls. Once it
// has waited a millisecond, it goes before all who come later.
// Its common case is inline: std::mutex would take an eighth of a short append.
class ONCELOG_API BackingOff {
 public:
  [[gnu::always_inline]] bool try_lock() {
    std::uint32_t free = kFree;
    return state_.compare_exchange_strong(free, kHeld, std::memory_order_acquire);
  }
  [[gnu::always_inline]] void lock() {
    if (starved_.load(std::memory_order_relaxed) != 0 || !try_lock()) [[unlikely]]
      LockContended();
  }
  [[gnu::always_inline]] void unlock() {
    if (state_.exchange(kFree, std::memory_order_release) == kAwaited) [[unlikely]]
      state_.WakeOne();
  }

 private:
  enum State : std::uint32_t { kFree, kHeld, kAwaited };
  void LockContended();
  bool LockBy(Instant deadline);

  Futex state_;
  Futex starved_;  // How many go first.
};
using BusyMutex = BasicMutex<BackingOff>;

// Holds a mutex until the end of its scope.
template <typename AnyMutex>
class ABSL_SCOPED_LOCKABLE Lock {
 public:
  [[gnu::always_inline]] explicit Lock(AnyMutex& mutex) ABSL_EXCLUSIVE_LOCK_FUNCTION(mutex)
      : mutex_(mutex) {
    mutex.lock();
  }
  // After a try_lock() that succeeded.
  Lock(AnyMutex& mutex, std::adopt_lock_t /*unused*/) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex)
      : mutex_(mutex) {}
  [[gnu::always_inline]] ~Lock() ABSL_UNLOCK_FUNCTION() { mutex_.unlock(); }
  Lock(const Lock&) = delete;
  Lock& operator=(const Lock&) = delete;

 private:
  AnyMutex& mutex_;
};

// Runs `work` without a mutex that the caller holds, and has it again afterwards.
template <typename AnyMutex, typename Work>
auto Without(AnyMutex& mutex, const Work& work)
    ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex) ABSL_NO_THREAD_SAFETY_ANALYSIS {
  const auto relock = [](AnyMutex* unlocked) ABSL_NO_THREAD_SAFETY_ANALYSIS { unlocked->lock(); };
  mutex.unlock();
  const std::unique_ptr<AnyMutex, decltype(relock)> guard(&mutex);
  return work();
}

class CondVar {
 public:
  // It may return early.
  void Wait(Mutex& mutex) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex) {
    const std::uint32_t seen = turn_;
    ++waiters_;
    Without(mutex, [&] { turn_.WaitWhile(seen); });
    --waiters_;
  }

  // With the same mutex.
  void NotifyAll() {
    if (waiters_ == 0) return;
    ++turn_;
    turn_.WakeAll();
  }

 private:
  Futex turn_;
  int waiters_ = 0;
};

// An aligned 32-bit word of a mapped file, on which threads of any process can sleep. Only the
// kernel touches it, so the mapping may be read-only, and a file that is cut short raises no
// signal. A ring after the mapping has gone at worst wakes somebody early.
class ONCELOG_API Bell {
 public:
  Bell() = default;  // Nobody hears it.
  explicit Bell(const char* word) : word_(word) {}

  // Wakes all who sleep on the word, and returns how many those were.
  int Ring() const;

  // Sleeps until a ring or `deadline`, and may return early. False if it could not sleep: the word
  // is not `seen`, or the file does not reach it.
  bool WaitWhile(std::uint32_t seen, Instant deadline) const;

 private:
  const char* word_ = nullptr;
};

// Wakes one particular thread. A Notify() that comes before the Wait() is kept for it. The signal
// must outlive every call of Notify().
class ONCELOG_API Signal {
 public:
  void Notify() {
    const std::uint32_t before = state_.exchange(kNotified);
    if (before == kSleeping) state_.WakeOne();
    if (before == kListening) RouseListener();
  }

  // Waits until `deadline` at most, and may return early. Returns whether it took a notification.
  bool Wait(Instant deadline);

  // As Bell::WaitWhile(), but a notification ends it too, and is taken. That Notify() waits for
  // this thread to wake, which takes until `deadline` if the file was cut short meanwhile.
  bool Listen(Bell bell, std::uint32_t seen, Instant deadline);

 private:
  enum State : std::uint32_t { kQuiet, kSleeping, kListening, kNotified };
  void RouseListener();

  Futex state_;
  Futex listening_;  // Rises as a Listen() starts and as it ends, so it is odd in between.
  std::atomic<Bell> bell_ = Bell();
};

// Runs with signals blocked, so the host's handlers stay on its own threads. Destruction joins it.
class ONCELOG_API Thread {
 public:
  // `name` has at most 15 characters. Errors: kUnavailable if the system has no thread to give.
  static absl::StatusOr<std::unique_ptr<Thread>> Start(const char* name,
                                                       std::function<void()> body);
  virtual ~Thread() = default;
};

// Differs between any two threads that are alive, and is never null.
ONCELOG_API const void* ThisThread();

ONCELOG_API Instant Now();
ONCELOG_API void SleepUntil(Instant deadline);
// Lets other threads run, for a caller that waits for them in a loop.
ONCELOG_API void Yield();

// Marks a read of what another thread may change, where no lock is taken.
[[gnu::always_inline]] inline void Interleave() {
  if (Scheduler* scheduler = Scheduler::Current()) scheduler->Switch();
}

}  // namespace oncelog::os

#endif  // ONCELOG_OS_SYNC_H_
