// Time for a simulation.
#ifndef ONCELOG_HARNESS_SIM_CLOCK_H_
#define ONCELOG_HARNESS_SIM_CLOCK_H_

#include <algorithm>
#include <chrono>
#include <cstdint>

#include "harness/dice.h"
#include "os/clock.h"

namespace oncelog::harness {

// Stands still until it is told to move or somebody waits. For one thread.
class SimClock final : public os::Clock {
 public:
  static constexpr Timestamp kStart = std::chrono::sys_days(std::chrono::year(2030) / 1 / 1);

  explicit SimClock(std::uint64_t seed = 1) : dice_(seed) {}

  // Lets time pass on both clocks.
  void Advance(Duration by) { now_ = os::After(now_, std::min<Duration>(by, kLongestStep)); }

  // Sets the time of day forward or back, as an operator would; no time passes.
  void StepWallClock(Duration by) { wall_at_boot_ += by; }

  Timestamp WallTime() override {
    return wall_at_boot_ + std::chrono::duration_cast<Duration>(now_ - kBoot);
  }
  os::Instant Now() override { return now_; }

  // Nobody else could signal, so it jumps to the deadline. Without one it lets a second pass, in
  // case the caller waits for a timeout.
  void Wait(os::Signal& /*signal*/, os::Instant deadline) override {
    now_ = deadline == os::kNever ? now_ + std::chrono::seconds(1) : std::max(now_, deadline);
  }

  std::uint64_t Random() override { return dice_.Next(); }

 private:
  static constexpr os::Instant kBoot{std::chrono::hours(1)};
  static constexpr std::chrono::years kLongestStep{50};

  Dice dice_;
  os::Instant now_ = kBoot;
  Timestamp wall_at_boot_ = kStart;
};

}  // namespace oncelog::harness

#endif  // ONCELOG_HARNESS_SIM_CLOCK_H_
