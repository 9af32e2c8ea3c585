// Time and chance for a simulation.
#ifndef ONCELOG_HARNESS_SIM_CLOCK_H_
#define ONCELOG_HARNESS_SIM_CLOCK_H_

#include <algorithm>
#include <chrono>
#include <cstdint>

#include "os/clock.h"

namespace oncelog::harness {

// SplitMix64: the same numbers for the same seed with every standard library, and free to seed.
class Dice {
 public:
  explicit Dice(std::uint64_t seed) : state_(seed) {}

  std::uint64_t Next() {
    std::uint64_t bits = state_ += 0x9e3779b97f4a7c15;
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
    return bits ^ (bits >> 31);
  }

  // From 0 to `bound` - 1, which must be positive.
  template <typename Integer>
  Integer Below(Integer bound) {
    return static_cast<Integer>(Next() % static_cast<std::uint64_t>(bound));
  }

  bool Percent(int chance) { return Below(100) < chance; }

 private:
  std::uint64_t state_;
};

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
  void WaitUntil(std::condition_variable& /*signal*/, std::unique_lock<std::mutex>& /*lock*/,
                 os::Instant deadline) override {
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
