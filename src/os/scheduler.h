// What a simulation implements to decide the order in which the library's threads run.
#ifndef ONCELOG_OS_SCHEDULER_H_
#define ONCELOG_OS_SCHEDULER_H_

#include <atomic>
#include <chrono>
#include <functional>
#include <memory>
#include <string_view>

#include "oncelog/export.h"
#include "os/lock_order.h"

namespace oncelog::os {

// On the monotonic clock.
using Instant = std::chrono::steady_clock::time_point;
inline constexpr Instant kNever = Instant::max();

class Thread;

// Each primitive of os/sync.h asks for the calling thread's scheduler first. In a host's program
// there is none, and the question costs one load and one branch. A scheduler lets one of its
// threads run at a time, and may switch to another in any call that locks, waits, wakes or starts.
class ONCELOG_API Scheduler {
 public:
  // Null unless a simulation runs this thread.
  [[gnu::always_inline]] static Scheduler* Current() {
    if (adopted_.load(std::memory_order_relaxed) == 0) [[likely]]
      return nullptr;
    return OfThisThread();
  }

  virtual ~Scheduler() = default;

  // Mutexes and futex words are known by their addresses. After Acquire(), or a TryAcquire() that
  // succeeds, no other thread of this scheduler holds the mutex.
  virtual void Acquire(const void* mutex, LockRank rank) = 0;
  virtual bool TryAcquire(const void* mutex, LockRank rank) = 0;
  virtual void Release(const void* mutex) = 0;
  virtual bool Holds(const void* mutex) const = 0;

  // Blocks until a Wake() of the same word or `deadline`. No other thread runs before it has
  // blocked.
  virtual void Block(const void* word, Instant deadline) = 0;
  virtual int Wake(const void* word, int most) = 0;  // Returns how many it woke.

  // The thread is about to read, without a lock, what another may change.
  virtual void Switch() = 0;
  // The thread cannot get on until others have.
  virtual void Yield() = 0;

  virtual Instant Now() = 0;
  virtual std::unique_ptr<Thread> Start(const char* name, std::function<void()> body) = 0;

  // Fails if the thread holds a lock with a rank from `first` to `last`, as `action` forbids.
  virtual void ForbidLocks(LockRank first, LockRank last, std::string_view action) = 0;

  // The library has found one of its own invariants broken.
  virtual void Fail(std::string_view what) = 0;

 protected:
  // Makes `scheduler`, or none, the calling thread's.
  static void Adopt(Scheduler* scheduler);

 private:
  [[gnu::cold]] static Scheduler* OfThisThread();

  // How many threads of the process have one. A thread-local would cost a call in a shared library.
  static std::atomic<int> adopted_;
};

}  // namespace oncelog::os

#endif  // ONCELOG_OS_SCHEDULER_H_
