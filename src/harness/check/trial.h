// One run of a scenario under one plan.
#ifndef ONCELOG_HARNESS_CHECK_TRIAL_H_
#define ONCELOG_HARNESS_CHECK_TRIAL_H_

#include <set>
#include <vector>

#include "absl/status/status.h"
#include "harness/check/plan.h"
#include "harness/check/points.h"
#include "harness/check/script.h"
#include "harness/findings/comparison.h"
#include "harness/findings/timeline.h"
#include "oncelog/harness.h"

namespace oncelog::harness {

// What the clean run shows of the scenario's partitions.
struct Survey {
  std::set<TopicPartition> inputs = {};   // They held records when the app started.
  std::set<TopicPartition> sources = {};  // Those of them that the app adds none to.
  bool reads_own_output = false;
};

struct TrialResult {
  enum class Ending {
    kFinished,
    kSetupFailed,
    kStepFailed,  // One of Scenario::meanwhile.
    kAppFailed,
    kLooped,
    kNeedsRestart,  // To go on, and the app does not claim to survive one.
    kOverlapped,    // Two threads used the log at once.
    kUnreadable,
    kVerifyFailed,
  };
  Ending ending = Ending::kFinished;
  absl::Status error = {};
  Timeline timeline = {};
  std::vector<Strike> strikes = {};
  Output output = {};
  int steps = 0;  // Calls and waits.
  Points points = {};
  Survey survey = {};  // Only from a clean run.
};

// The app's clock. It always leaves out the waits for a transaction that a fault has struck.
enum class AppTime {
  kRuns,
  kSameEachLife,    // It starts over with each instance.
  kFrozenByFaults,  // That, and it stops in a life that meets a fault. Another life then follows.
};

struct TrialTerms {
  const Scenario& scenario;
  const CheckOptions& options;
  const Plan& plan;
  const TrialResult* clean = nullptr;  // Null if the plan is clean.
  AppTime app_time = AppTime::kRuns;
};

TrialResult RunTrial(const TrialTerms& terms);

}  // namespace oncelog::harness

#endif  // ONCELOG_HARNESS_CHECK_TRIAL_H_
