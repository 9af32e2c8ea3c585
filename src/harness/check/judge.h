// Makes a scenario's runs, and tells what is wrong with each.
#ifndef ONCELOG_HARNESS_CHECK_JUDGE_H_
#define ONCELOG_HARNESS_CHECK_JUDGE_H_

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "harness/check/comparison.h"
#include "harness/check/trial.h"

namespace oncelog::harness {

struct Verdict {
  Finding finding = Finding::kNone;
  std::string headline = {};
  std::string evidence = {};
  std::vector<Culprit> extra = {};
};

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
  // How many of them proved nothing, and were let pass.
  int unjudged_runs() const { return unjudged_runs_; }
  // The topics that were left out of some comparisons, since they follow the size of the polls.
  std::set<std::string> excused_topics() const { return per_poll_.value_or(Topics()); }

 private:
  using Topics = std::set<std::string>;

  TrialResult RunOnce(const Scenario& scenario, const Plan& plan, bool same_time_each_life = false);
  Verdict VerdictOn(const Plan& plan, const TrialResult& run);
  bool IsRebatched(const Plan& plan, const TrialResult& run) const;
  const Topics& PerPollTopics();
  std::optional<Culprit> OutOfOrder(const Output& output, bool is_rebatched);
  std::vector<Output> OutputsByInput();

  const Scenario& scenario_;
  const CheckOptions& options_;
  int runs_ = 0;
  int unjudged_runs_ = 0;
  TrialResult clean_;
  // These take further runs, so each is found only if a verdict needs it.
  std::optional<Topics> per_poll_;
  std::optional<std::vector<Output>> by_input_;
};

}  // namespace oncelog::harness

#endif  // ONCELOG_HARNESS_CHECK_JUDGE_H_
