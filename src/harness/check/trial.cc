#include "harness/check/trial.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "base/status.h"
#include "harness/aborted_input.h"
#include "harness/check/stage.h"
#include "harness/findings/output.h"

namespace oncelog::harness {
namespace {

// The course of a run: the setup, the app's lives, and what they leave.
class Trial {
 public:
  explicit Trial(const TrialTerms& terms) : terms_(terms) {}

  TrialResult Run() &&;

 private:
  using Ending = TrialResult::Ending;

  // Whether `status` is OK. If not, that is how the run ends.
  bool Passes(absl::Status status, Ending otherwise);
  absl::Status SetUp();
  bool RunEarlySteps();
  bool RunApp();
  // Reopens the log if it has to, or `anyway`.
  absl::Status Reopen(bool anyway);
  absl::Status Collect();
  absl::Status MakeSurvey();

  const TrialTerms& terms_;
  const Scenario& scenario_ = terms_.scenario;
  const CheckOptions& options_ = terms_.options;
  const LogOptions log_options_ = options_.log.value_or(Machine::DefaultOptions());
  TrialResult result_;
  Stage stage_{terms_, result_};
  Machine& machine_ = stage_.machine();
};

TrialResult Trial::Run() && {
  if (Passes(SetUp(), Ending::kSetupFailed) && RunEarlySteps() && RunApp() &&
      Passes(Collect(), Ending::kUnreadable) && result_.ending == Ending::kFinished &&
      scenario_.verify) {
    Passes(stage_.RunUnfaulted(scenario_.verify), Ending::kVerifyFailed);
  }
  if (stage_.overlapped()) result_.ending = Ending::kOverlapped;
  return std::move(result_);
}

bool Trial::Passes(absl::Status status, Ending otherwise) {
  if (status.ok()) return true;
  result_.ending = otherwise;
  result_.error = std::move(status);
  return false;
}

absl::Status Trial::SetUp() {
  RETURN_IF_ERROR(machine_.Boot(log_options_));
  if (scenario_.setup) RETURN_IF_ERROR(stage_.RunUnfaulted(scenario_.setup));
  return machine_.log().Sync();
}

bool Trial::RunEarlySteps() {
  const auto late_from = static_cast<std::size_t>(terms_.plan.late_from);
  const std::size_t all = scenario_.meanwhile.size();
  const std::size_t late = late_from == 0 || late_from > all ? 0 : all - late_from + 1;
  while (stage_.steps_to_come() > late) stage_.RunNextStep();
  if (!Passes(stage_.step_failure(), Ending::kStepFailed)) return false;
  if (terms_.clean != nullptr) return true;
  auto filled = FilledPartitions(machine_.log());
  if (!Passes(filled.status(), Ending::kSetupFailed)) return false;
  result_.survey.inputs = *std::move(filled);
  return true;
}

bool Trial::RunApp() {
  // Only a fault excuses an error, or else a race among the app's tasks or with the world.
  int failures_left = terms_.clean == nullptr ? 0 : 9 + static_cast<int>(terms_.plan.faults.size());
  const bool may_restart =
      std::ranges::count(options_.skip, Fault::kKill) == 0 || !scenario_.meanwhile.empty();
  stage_.Open();
  Life life = stage_.Live();
  while (life.end != Life::End::kLooped && stage_.step_failure().ok()) {
    if (life.end == Life::End::kIdle && stage_.steps_to_come() == 0) break;
    if (life.end == Life::End::kUnfinished && !may_restart) {
      result_.ending = Ending::kNeedsRestart;
      break;
    }
    if (!life.status.ok() && failures_left-- == 0) break;
    if (absl::Status opened = Reopen(life.end == Life::End::kFailed); !opened.ok()) {
      life = {Life::End::kFailed, std::move(opened)};
      continue;
    }
    if (stage_.steps_to_come() > 0) stage_.RunNextStep();
    life = stage_.Live();
  }
  stage_.Close();
  return Passes(stage_.step_failure(), Ending::kStepFailed) &&
         Passes(life.status, life.end == Life::End::kLooped ? Ending::kLooped : Ending::kAppFailed);
}

absl::Status Trial::Reopen(bool anyway) {
  if (!anyway && machine_.IsWritable()) return absl::OkStatus();
  result_.timeline.push_back({Event::Kind::kEnd, "the log is reopened"});
  return machine_.Boot(log_options_);
}

absl::Status Trial::Collect() {
  // What the app left open would hide later records until it timed out. After a disk error, only
  // the next opening tells what was stored.
  if (machine_.disk().faults() > 0 || !machine_.OpenTransactions().empty()) {
    RETURN_IF_ERROR(machine_.Boot(log_options_));
  }
  ASSIGN_OR_RETURN(result_.output,
                   ReadOutput(machine_.log(), options_.ignore_topics, options_.ignore_headers));
  return terms_.clean == nullptr ? MakeSurvey() : absl::OkStatus();
}

absl::Status Trial::MakeSurvey() {
  Survey& survey = result_.survey;
  Points& points = result_.points;
  std::ranges::set_difference(survey.inputs, points.written,
                              std::inserter(survey.sources, survey.sources.end()));
  ASSIGN_OR_RETURN(const auto groups, machine_.log().ListGroups());
  points.has_groups |= !groups.empty();
  for (const std::string& group : groups) {
    ASSIGN_OR_RETURN(const Offsets offsets, machine_.log().CommittedOffsets(group));
    for (const auto& [partition, offset] : offsets) points.read.insert(partition);
  }
  ASSIGN_OR_RETURN(auto topics, machine_.log().ListTopics());
  survey.reads_own_output = std::ranges::any_of(points.read, [&](const TopicPartition& read) {
    return points.written.contains(read) && !topics[read.topic].compact;
  });
  return absl::OkStatus();
}

}  // namespace

TrialResult RunTrial(const TrialTerms& terms) { return Trial(terms).Run(); }

}  // namespace oncelog::harness
