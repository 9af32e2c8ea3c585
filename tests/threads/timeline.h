// When things happen in a history.
#ifndef ONCELOG_TESTS_THREADS_TIMELINE_H_
#define ONCELOG_TESTS_THREADS_TIMELINE_H_

#include <chrono>
#include <cstdint>

#include "os/sync.h"
#include "support/scheduled.h"

namespace oncelog::threads {

// Counts events. One thread runs at a time, so it gives their order in real time.
using Tick = std::int64_t;
inline constexpr Tick kNotYet = INT64_MAX;

// Simulated time, without that in which the disk was at work. It passes only while every thread
// sleeps, so a call that takes any has missed a wake-up, even if a periodic job then rescued it.
using IdleTime = std::chrono::nanoseconds;

struct Moment {
  Tick tick = kNotYet;
  IdleTime idle = IdleTime::max();
};

class Timeline {
 public:
  Tick Next() { return ++tick_; }
  Moment Now() { return {Next(), idle()}; }

  IdleTime idle() const {
    return idle_before_ + (disk_operations_ > 0 ? IdleTime(0) : os::Now() - idle_since_);
  }

  void WaitForDisk(std::chrono::nanoseconds span) {
    idle_before_ = idle();
    ++disk_operations_;
    test::SleepFor(span);
    --disk_operations_;
    idle_since_ = os::Now();
  }

 private:
  Tick tick_ = 0;
  int disk_operations_ = 0;  // Under way.
  IdleTime idle_before_ = {};
  os::Instant idle_since_ = os::Now();
};

}  // namespace oncelog::threads

#endif  // ONCELOG_TESTS_THREADS_TIMELINE_H_
