// One run of a scenario under one plan of faults.
#ifndef ONCELOG_HARNESS_TRIAL_H_
#define ONCELOG_HARNESS_TRIAL_H_

#include <cstddef>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "harness/comparison.h"
#include "harness/plan.h"
#include "oncelog/harness.h"

namespace oncelog::harness {

// One line of a timeline.
struct Event {
  enum class Kind { kCall, kDiskFault, kStall, kResume, kStart, kExit };
  Kind kind = Kind::kCall;
  bool second_instance = false;
  std::optional<Fault> fault = {};
  absl::Status result = {};

  // Of a call.
  int number = 0;
  Call call = Call::kPoll;
  bool transactional = false;
  TopicPartition target = {};  // For a consumer's call, the topic is its group.
  std::size_t records = 0;
};

struct TrialResult {
  enum class Ending { kFinished, kSetupFailed, kAppFailed, kLooped, kUnreadable, kVerifyFailed };
  Ending ending = Ending::kFinished;
  absl::Status error = {};
  std::vector<Event> events = {};
  Output output = {};
  int steps = 0;  // Calls and waits.

  // Only from a clean run.
  Points points = {};
  std::set<TopicPartition> inputs = {};  // Those that the setup left records in.
  bool reads_own_output = false;
};

struct TrialLimits {
  int steps = 0;  // For one life of the app.
  int lives = 1;
  bool same_time_each_life = false;  // The app's clock starts over with each instance of it.
};

// `clean` is what the clean run showed, and is not used if the plan is empty.
TrialResult RunTrial(const Scenario& scenario, const CheckOptions& options, const Plan& plan,
                     const Points& clean, const TrialLimits& limits);

}  // namespace oncelog::harness

#endif  // ONCELOG_HARNESS_TRIAL_H_
