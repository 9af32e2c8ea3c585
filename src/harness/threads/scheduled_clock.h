// Time for a simulation with threads.
#ifndef ONCELOG_HARNESS_THREADS_SCHEDULED_CLOCK_H_
#define ONCELOG_HARNESS_THREADS_SCHEDULED_CLOCK_H_

#include <chrono>
#include <cstdint>

#include "harness/dice.h"
#include "harness/sim_clock.h"
#include "os/clock.h"
#include "os/sync.h"

namespace oncelog::harness {

// Shows the time of the scheduler under which it is made, and is only for that scheduler's threads.
class ScheduledClock final : public os::Clock {
 public:
  explicit ScheduledClock(std::uint64_t seed) : dice_(seed) {}

  Timestamp WallTime() override {
    os::Interleave();
    return SimClock::kStart + std::chrono::duration_cast<Duration>(os::Now() - start_);
  }
  os::Instant Now() override { return os::Now(); }
  void Wait(os::Signal& signal, os::Instant deadline) override { signal.Wait(deadline); }
  bool Listen(os::Signal& signal, os::Bell bell, std::uint32_t seen,
              os::Instant deadline) override {
    return signal.Listen(bell, seen, deadline);
  }
  std::uint64_t Random() override { return dice_.Next(); }

 private:
  Dice dice_;
  const os::Instant start_ = os::Now();
};

}  // namespace oncelog::harness

#endif  // ONCELOG_HARNESS_THREADS_SCHEDULED_CLOCK_H_
