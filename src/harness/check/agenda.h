// Which runs a check makes, and in which order. No I/O.
#ifndef ONCELOG_HARNESS_CHECK_AGENDA_H_
#define ONCELOG_HARNESS_CHECK_AGENDA_H_

#include <cstddef>
#include <deque>
#include <optional>
#include <vector>

#include "harness/check/plan.h"
#include "harness/check/trial.h"
#include "harness/dice.h"
#include "harness/names.h"

namespace oncelog::harness {

// Runs suggest further runs. A *base* has no fault, and gives each fault at each of its points. The
// clean run is one; others have the world act late, or the app's tasks take another order. A run
// with one fault gives *follow-ups*: second faults, at the points that only the first leads to.
//
// Without a budget, the plainest plans come first. With one, the kinds of plan take turns, and each
// gives a random one of its own, so that wherever the check stops it has a fair sample.
class Agenda {
 public:
  struct Tally {
    std::size_t tried = 0;
    std::size_t known = 0;
  };

  Agenda(const Scenario& scenario, const CheckOptions& options, const TrialResult& clean);

  // None once all are tried.
  std::optional<Plan> Next();
  // Takes note of the run that the last plan gave.
  void Learn(const Plan& plan, const TrialResult& run);

  Tally single_faults() const { return TallyOf(kSingles, kFollowUps); }
  Tally variations() const { return TallyOf(kBases, kSingles); }
  Tally follow_ups() const { return TallyOf(kFollowUps, kCombinations); }
  Tally combinations() const { return TallyOf(kCombinations, kKinds); }

 private:
  // The kinds of plan. There is one of singles for each fault.
  static constexpr std::size_t kBases = 0;
  static constexpr std::size_t kTimings = 1;
  static constexpr std::size_t kHandovers = 2;
  static constexpr std::size_t kSingles = 3;
  static constexpr std::size_t kFollowUps = kSingles + kFaultNames.size();
  static constexpr std::size_t kCombinations = kFollowUps + 1;
  static constexpr std::size_t kKinds = kCombinations + 1;

  struct Kind {
    std::deque<Plan> plans = {};  // Not of combinations, which are drawn as they are due.
    std::size_t tried = 0;
  };
  struct Base {
    Plan plan;
    int moments = 0;
    int choices = 0;
    std::vector<std::vector<Injection>> singles = {};  // Of each fault that has any.
  };

  bool Allows(Fault fault) const;
  Fault KillAtCall() const;
  std::size_t Left(std::size_t kind) const;
  bool CanStrike(Fault fault, const Points::CallPoint& point, const Points& run) const;
  std::vector<Injection> SinglesOf(Fault fault, const Points& points) const;
  void AddBase(const Plan& plan, const Points& points);
  void AddTimings(const Plan& base, const Points& points);
  void AddFollowUp(const Plan& plan, Fault fault, std::ptrdiff_t at);
  void AddFaultsInRecovery(const Plan& plan, const Counts& killed, const Points& points);
  void AddFaultsInHandler(const Plan& plan, int failed, const Points& points);
  void AddKillsAfterHandover(const Plan& plan, const Points& points);
  Plan Combine();
  Tally TallyOf(std::size_t first, std::size_t end) const;

  const CheckOptions& options_;
  const TrialResult& clean_;
  const std::size_t steps_;  // Of Scenario::meanwhile.
  Dice dice_;
  std::vector<Kind> kinds_{kKinds};
  std::size_t kind_ = kKinds - 1;  // Of the last plan.
  std::vector<Base> bases_;
  std::size_t combinations_ = 0;
};

}  // namespace oncelog::harness

#endif  // ONCELOG_HARNESS_CHECK_AGENDA_H_
