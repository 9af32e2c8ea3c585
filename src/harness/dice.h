// Chance for a simulation.
#ifndef ONCELOG_HARNESS_DICE_H_
#define ONCELOG_HARNESS_DICE_H_

#include <cstdint>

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

}  // namespace oncelog::harness

#endif  // ONCELOG_HARNESS_DICE_H_
