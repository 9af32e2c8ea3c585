// When a background job is next due.
#ifndef ONCELOG_ENGINE_ALARM_H_
#define ONCELOG_ENGINE_ALARM_H_

#include <atomic>

#include "os/clock.h"

namespace oncelog::engine {

// Thread-safe, and takes no lock. One thread at a time may Wait().
class Alarm {
 public:
  os::Instant due() const { return due_.load(); }

  void Wake() { WakeBy(os::Instant()); }

  // Brings the alarm forward to `time`, unless it is due sooner.
  void WakeBy(os::Instant time) {
    for (os::Instant was = due(); time < was;) {
      if (due_.compare_exchange_weak(was, time)) return signal_.Notify();
    }
  }

  // Clears it if it is due. The job must then look at everything that could have set it.
  bool Take(os::Instant now) {
    os::Interleave();
    for (os::Instant was = due(); was <= now;) {
      if (due_.compare_exchange_weak(was, os::kNever)) return true;
    }
    return false;
  }

  // Waits until it is due, and clears it. False after Stop().
  bool Wait(os::Clock& clock) {
    while (!stopped_ && !Take(clock.Now())) clock.Wait(signal_, due());
    return !stopped_;
  }

  void Stop() {
    stopped_ = true;
    signal_.Notify();
  }

 private:
  os::Signal signal_;
  std::atomic<os::Instant> due_ = os::kNever;
  std::atomic<bool> stopped_ = false;
};

}  // namespace oncelog::engine

#endif  // ONCELOG_ENGINE_ALARM_H_
