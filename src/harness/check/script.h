// Follows a plan through a run, and says when each of its faults is due. No I/O.
#ifndef ONCELOG_HARNESS_CHECK_SCRIPT_H_
#define ONCELOG_HARNESS_CHECK_SCRIPT_H_

#include <array>
#include <cstddef>
#include <optional>
#include <vector>

#include "absl/functional/function_ref.h"
#include "harness/check/plan.h"

namespace oncelog::harness {

// How far a run has come, by each Counter.
class Counts {
 public:
  int& operator[](Counter counter) { return counts_[static_cast<std::size_t>(counter)]; }
  int operator[](Counter counter) const { return counts_[static_cast<std::size_t>(counter)]; }

 private:
  std::array<int, kCounters> counts_ = {};
};

struct Strike {
  Fault fault = Fault::kKill;
  Counts when = {};

  int at() const { return when[CounterOf(fault)]; }
};

class Script {
 public:
  explicit Script(const Plan& plan) : faults_(plan.faults), struck_(plan.faults.size()) {}

  // Counts one more point, and gives the fault that strikes there: one that is due, and that
  // `can_strike` accepts.
  std::optional<Fault> Advance(Counter counter, absl::FunctionRef<bool(Fault)> can_strike) {
    const int point = ++now_[counter];
    for (std::size_t i = 0; i < faults_.size(); ++i) {
      const Fault fault = faults_[i].fault;
      if (CounterOf(fault) != counter || !IsDue(i, point) || !can_strike(fault)) continue;
      struck_[i] = now_;
      strikes_.push_back({fault, now_});
      return fault;
    }
    return std::nullopt;
  }

  bool IsDueNext(Fault fault) const {
    for (std::size_t i = 0; i < faults_.size(); ++i) {
      if (faults_[i].fault == fault && IsDue(i, now_[CounterOf(fault)] + 1)) return true;
    }
    return false;
  }

  bool LiesAhead(Fault fault) const {
    for (std::size_t i = 0; i < faults_.size(); ++i) {
      if (faults_[i].fault != fault || struck_[i]) continue;
      if (faults_[i].follows ? i > 0 && struck_[i - 1] : faults_[i].at > now_[CounterOf(fault)]) {
        return true;
      }
    }
    return false;
  }

  const Counts& now() const { return now_; }
  const std::vector<Strike>& strikes() const { return strikes_; }  // In the order of the run.

 private:
  bool IsDue(std::size_t i, int point) const {
    const Injection& injection = faults_[i];
    if (struck_[i]) return false;
    if (!injection.follows) return point == injection.at;
    return i > 0 && struck_[i - 1] &&
           point >= (*struck_[i - 1])[CounterOf(injection.fault)] + injection.at;
  }

  const std::vector<Injection> faults_;
  std::vector<std::optional<Counts>> struck_;  // For each of them.
  std::vector<Strike> strikes_;
  Counts now_;
};

}  // namespace oncelog::harness

#endif  // ONCELOG_HARNESS_CHECK_SCRIPT_H_
