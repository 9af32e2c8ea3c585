// Which thread of a simulation runs next.
#ifndef ONCELOG_HARNESS_THREADS_PRIORITIES_H_
#define ONCELOG_HARNESS_THREADS_PRIORITIES_H_

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "harness/dice.h"

namespace oncelog::harness {

// Probabilistic concurrency testing (PCT): threads have random priorities, the first that can run
// does, and at a few random steps the running thread drops to the last place. It then stands still
// while the others go as far as they can, which a coin tossed at each step would hardly ever allow.
//
// PCT spreads its demotions over a run of known length. Here the length is unknown, so each seed
// draws the mean distance between them instead.
template <typename Thread>
class Priorities {
 public:
  explicit Priorities(std::uint64_t seed) : dice_(seed) {}

  // Gives the thread a random place, whether or not it had one.
  void Place(Thread* thread) {
    Remove(thread);
    const auto place = static_cast<std::ptrdiff_t>(dice_.Below(order_.size() + 1));
    order_.insert(order_.begin() + place, thread);
  }
  void Remove(Thread* thread) { std::erase(order_, thread); }
  void Demote(Thread* thread) {
    Remove(thread);
    order_.push_back(thread);
  }

  // Counts a step of the running thread. Demotions never stop, so one that spins cannot starve the
  // thread that it waits for.
  void Step(Thread* running) {
    if (--steps_to_demotion_ > 0) return;
    steps_to_demotion_ = DrawDistance();
    Demote(running);
  }

  // Highest first.
  const std::vector<Thread*>& order() const { return order_; }

 private:
  int DrawDistance() { return 1 + dice_.Below(2 * mean_distance_); }

  Dice dice_;
  const int mean_distance_ = std::array{3, 8, 20, 20, 50, 50, 150, 600}[dice_.Below(8U)];
  int steps_to_demotion_ = DrawDistance();
  std::vector<Thread*> order_;
};

}  // namespace oncelog::harness

#endif  // ONCELOG_HARNESS_THREADS_PRIORITIES_H_
