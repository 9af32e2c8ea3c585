// Which of an app's tasks goes next. No threads, no I/O.
#ifndef ONCELOG_HARNESS_THREADS_TASK_ORDER_H_
#define ONCELOG_HARNESS_THREADS_TASK_ORDER_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "harness/dice.h"

namespace oncelog::harness {

class TaskOrder {
 public:
  // Under the first two, a task runs far ahead of the others. Any higher number is the
  // seed of a random order.
  enum Plain { kFirstAhead, kLastAhead, kInTurn, kPlainOrders };

  // At choice number `handover`, from 1, the task that would go on drops behind all others.
  TaskOrder(int order, int handover)
      : order_(order), handover_(handover), dice_(static_cast<std::uint64_t>(order)) {}

  // One of `ready`, which has the tasks' numbers in rising order and is not empty.
  int Choose(std::vector<int> ready) {
    if (ready.size() > 1) {
      if (++choices_ == handover_) Drop(Preferred(ready));
      if (streak_ == kLongestStreak) Drop(last_);
    }
    for (auto task = dropped_.rbegin(); task != dropped_.rend() && ready.size() > 1; ++task) {
      std::erase(ready, *task);
    }
    const int next = Preferred(ready);
    streak_ = next == last_ ? std::min(streak_ + 1, kLongestStreak) : 0;
    return last_ = next;
  }

  // How often there was more than one to choose from.
  int choices() const { return choices_; }
  bool has_handed_over() const { return handover_ > 0 && choices_ >= handover_; }

 private:
  // A task that is never done until another has run must let that one run.
  static constexpr int kLongestStreak = 64;

  void Drop(int task) {
    std::erase(dropped_, task);
    dropped_.push_back(task);
  }

  int Preferred(const std::vector<int>& ready) {
    if (order_ == kFirstAhead || ready.size() == 1) return ready.front();
    if (order_ == kLastAhead) return ready.back();
    if (order_ == kInTurn) {
      const auto next = std::ranges::upper_bound(ready, last_);
      return next != ready.end() ? *next : ready.front();
    }
    const bool stays = std::ranges::binary_search(ready, last_) && dice_.Percent(staying_);
    return stays ? last_ : ready[dice_.Below(ready.size())];
  }

  const int order_;
  const int handover_;
  Dice dice_;
  const int staying_ = dice_.Below(95);  // The chance, in percent, that a task keeps its turn.
  int choices_ = 0;
  int last_ = -1;
  int streak_ = 0;
  std::vector<int> dropped_;  // The last goes last.
};

}  // namespace oncelog::harness

#endif  // ONCELOG_HARNESS_THREADS_TASK_ORDER_H_
