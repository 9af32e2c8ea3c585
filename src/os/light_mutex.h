// A mutex for a path so short that std::mutex would slow it by about a sixth.
#ifndef ONCELOG_OS_LIGHT_MUTEX_H_
#define ONCELOG_OS_LIGHT_MUTEX_H_

#include <atomic>
#include <cstdint>

#include "os/sync.h"

namespace oncelog::os {

// Unlocking is a plain store, with no fence. So it can overlook a thread that is just going to
// sleep, which then wakes by itself within a millisecond. Exclusion never depends on that.
// The mutex must outlive every call of unlock().
class Unfenced {
 public:
  bool try_lock() { return held_.exchange(1, std::memory_order_acquire) == 0; }

  void lock() {
    if (!try_lock()) [[unlikely]]
      LockContended();
  }

  [[gnu::always_inline]] void unlock() {
    held_.store(0, std::memory_order_release);
    if (sleepers_.load(std::memory_order_relaxed) != 0) [[unlikely]]
      held_.WakeOne();
  }

 private:
  [[gnu::noinline]] void LockContended() {
    ++sleepers_;
    while (!try_lock()) held_.WaitWhile(1, Now() + std::chrono::milliseconds(1));
    --sleepers_;
  }

  Futex held_;
  std::atomic<std::uint32_t> sleepers_ = 0;
};
using LightMutex = BasicMutex<Unfenced>;

}  // namespace oncelog::os

#endif  // ONCELOG_OS_LIGHT_MUTEX_H_
