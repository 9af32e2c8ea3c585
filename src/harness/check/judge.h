// Makes a scenario's runs, and tells what is wrong with each.
#ifndef ONCELOG_HARNESS_CHECK_JUDGE_H_
#define ONCELOG_HARNESS_CHECK_JUDGE_H_

#include <cstddef>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "harness/check/trial.h"
#include "harness/findings/comparison.h"
#include "harness/findings/excuses.h"
#include "harness/findings/verdict.h"

namespace oncelog::harness {

struct Judged {
  TrialResult run;
  Verdict verdict;
};

class Judge {
 public:
  Judge(const Scenario& scenario, const CheckOptions& options)
      : scenario_(scenario), options_(options) {}

  // Makes the run that all others are compared with. It comes first.
  Verdict RunClean();
  const TrialResult& clean() const { return clean_; }

  Judged Run(const Plan& plan);

  int runs() const { return runs_; }
  // How many of them proved nothing.
  int unjudged_runs() const { return unjudged_runs_; }
  // Those that were not compared in full in some runs, since they follow the size of the polls.
  std::set<std::string> excused_topics() const;
  bool left_order_unchecked() const { return left_order_unchecked_; }

 private:
  // How the app's input may have come in other portions than in the clean run.
  enum class Portions { kSame, kPaused, kOther };
  struct Allowance {
    Excuses paused;
    Excuses other;
  };

  TrialResult RunOnce(const Scenario& scenario, const Plan& plan,
                      AppTime app_time = AppTime::kRuns);
  Verdict VerdictOn(const Plan& plan, const TrialResult& run);
  Portions PortionsOf(const Plan& plan, const TrialResult& run) const;
  bool CanAfford(std::size_t runs) const;
  // Null if the budget has no room for the probes.
  const Excuses* ExcusesFor(Portions portions);
  std::optional<Culprit> OutOfOrder(const Output& output, Portions portions,
                                    const Excuses* excuses);
  std::vector<Output> OutputsByInput();

  const Scenario& scenario_;
  const CheckOptions& options_;
  int runs_ = 0;
  int unjudged_runs_ = 0;
  bool left_order_unchecked_ = false;
  TrialResult clean_;
  // These take further runs, so each is found only if a verdict needs it.
  std::optional<Allowance> allowance_;
  std::optional<std::vector<Output>> by_input_;
};

}  // namespace oncelog::harness

#endif  // ONCELOG_HARNESS_CHECK_JUDGE_H_
