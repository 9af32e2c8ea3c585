// When a background job is next due.
#ifndef ONCELOG_ENGINE_ALARM_H_
#define ONCELOG_ENGINE_ALARM_H_

#include <atomic>
#include <condition_variable>
#include <mutex>

#include "os/clock.h"

namespace oncelog::engine {

// Thread-safe, and may be used under any other lock.
class Alarm {
 public:
  os::Instant due() const { return due_.load(); }

  void Wake() { WakeBy(os::Instant()); }

  // Brings the alarm forward to `time`, unless it is due sooner.
  void WakeBy(os::Instant time) {
    if (time >= due()) return;
    {
      const std::lock_guard lock(mutex_);
      due_ = std::min(due(), time);
    }
    signal_.notify_one();
  }

  // Clears it if it is due. The job must then look at everything that could have set it.
  bool Take(os::Instant now) {
    const std::lock_guard lock(mutex_);
    if (due() > now) return false;
    due_ = os::kNever;
    return true;
  }

  // Waits until it is due, and clears it. False after Stop().
  bool Wait(os::Clock& clock) {
    std::unique_lock lock(mutex_);
    while (!stopped_ && due() > clock.Now()) clock.WaitUntil(signal_, lock, due());
    due_ = os::kNever;
    return !stopped_;
  }

  void Stop() {
    const std::lock_guard lock(mutex_);
    stopped_ = true;
    signal_.notify_one();
  }

 private:
  std::mutex mutex_;
  std::condition_variable signal_;
  std::atomic<os::Instant> due_ = os::kNever;
  bool stopped_ = false;
};

}  // namespace oncelog::engine

#endif  // ONCELOG_ENGINE_ALARM_H_
