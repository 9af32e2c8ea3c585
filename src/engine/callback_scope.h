// Marks this thread as running a user's callback.
#ifndef ONCELOG_SRC_ENGINE_CALLBACK_SCOPE_H_
#define ONCELOG_SRC_ENGINE_CALLBACK_SCOPE_H_

#include <atomic>

#include "os/sync.h"

namespace oncelog::engine {

// A mutex that its holder may take again, since a callback may call the log.
class RecursiveMutex {
 public:
  void lock() ABSL_NO_THREAD_SAFETY_ANALYSIS {
    if (owner_ != os::ThisThread()) mutex_.lock();
    Enter();
  }
  bool try_lock() ABSL_NO_THREAD_SAFETY_ANALYSIS { return (owner_ == os::ThisThread() || mutex_.try_lock()) && Enter(); }
  void unlock() ABSL_NO_THREAD_SAFETY_ANALYSIS {
    if (--depth_ > 0) return;
    owner_ = nullptr;
    mutex_.unlock();
  }

 private:
  bool Enter() {
    owner_ = os::ThisThread();
    return ++depth_ > 0;
  }
  os::Mutex mutex_{os::LockRank::kLinger};
  std::atomic<const void*> owner_ = nullptr;
  int depth_ = 0;
};

// Such a thread does not wait for the callbacks of another, which may be waiting for its own.
class CallbackScope {
 public:
  CallbackScope() { ++depth_; }
  ~CallbackScope() { --depth_; }
  CallbackScope(const CallbackScope&) = delete;
  CallbackScope& operator=(const CallbackScope&) = delete;

  static bool active() { return depth_ > 0; }

 private:
  static inline thread_local int depth_ = 0;
};

}  // namespace oncelog::engine

#endif  // ONCELOG_SRC_ENGINE_CALLBACK_SCOPE_H_
