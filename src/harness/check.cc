// CheckExactlyOnce(): which runs to make, and the verdict on each.
#include <algorithm>
#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_format.h"
#include "base/status.h"
#include "harness/comparison.h"
#include "harness/explanation.h"
#include "harness/names.h"
#include "harness/plan.h"
#include "harness/trial.h"
#include "oncelog/harness.h"

namespace oncelog::harness {
namespace {

struct Verdict {
  Finding finding = Finding::kNone;
  std::string headline = {};
  std::string evidence = {};
};

Verdict VerdictOn(const Difference& difference) {
  std::string evidence = ListCulprits("Extra records", difference.extra) +
                         ListCulprits("Missing records, as in the clean run", difference.missing);
  if (difference.missing.empty()) return {Finding::kDuplicate, "Records were duplicated", evidence};
  if (difference.extra.empty()) return {Finding::kLost, "Records were lost", evidence};
  return {Finding::kDiffers, "Records differ from the clean run's", evidence};
}

Verdict VerdictOnEnding(const TrialResult& run, bool clean) {
  const std::string error = absl::StrFormat("The error: %s\n", run.error.message());
  switch (run.ending) {
    case TrialResult::Ending::kSetupFailed:
      return {Finding::kBadScenario, "The setup failed", error};
    case TrialResult::Ending::kAppFailed:
      if (clean) return {Finding::kBadScenario, "The app failed", error};
      return {Finding::kStuck, "The app failed each time it was restarted", error};
    case TrialResult::Ending::kLooped:
      return {Finding::kStuck, "The app never finished",
              "It must return once it is idle. If it only needs more calls, raise max_calls.\n"};
    case TrialResult::Ending::kUnreadable:
      return {Finding::kBadScenario, "The log could not be read after the app", error};
    case TrialResult::Ending::kVerifyFailed:
      return {Finding::kVerifyFailed, "The function `verify` failed", error};
    case TrialResult::Ending::kFinished:
      break;
  }
  return {};
}

class Check {
 public:
  Check(const Scenario& scenario, const CheckOptions& options)
      : scenario_(scenario), options_(options) {}

  Report Run();

 private:
  std::optional<Report> RunClean();
  Report Replay(const Plan& plan);
  std::optional<Report> Try(const Plan& plan);
  Report Simplify(Plan plan, Report report);
  Verdict Judge(const TrialResult& run);
  std::optional<Culprit> OutOfOrder(const Output& output);
  std::vector<Output> OutputsByInput();
  TrialResult RunFaulted(const Plan& plan, Verdict& verdict);
  TrialResult RunOnce(const Scenario& scenario, const Plan& plan, bool same_time_each_life = false);
  Report Explain(const Verdict& verdict, const Plan& plan, const TrialResult& run) const;
  Report Refuse(std::string why) const { return {Finding::kBadScenario, runs_, std::move(why)}; }

  const Scenario& scenario_;
  const CheckOptions& options_;
  int runs_ = 0;
  TrialResult clean_;
  std::optional<std::vector<Output>> by_input_;
};

Report Check::Run() {
  if (!scenario_.app) return Refuse("The scenario has no app; set Scenario::app.");
  const std::optional<Plan> replay = ParsePlan(options_.replay);
  if (!options_.replay.empty() && !replay) {
    return Refuse(absl::StrFormat("%s is no run to replay; give one such as 'kKill@3,kTimeOut@9'.",
                                  Quoted(options_.replay)));
  }
  if (std::optional<Report> report = RunClean()) return *report;
  if (replay) return Replay(*replay);
  const std::vector<Injection> singles = SingleFaults(clean_.points, options_.skip);
  for (const Injection& single : singles) {
    if (std::optional<Report> report = Try({single})) return *report;
  }
  Dice dice(options_.seed);
  const int combinations = singles.empty() ? 0 : std::max(options_.combinations, 0);
  for (int i = 0; i < combinations; ++i) {
    const Plan plan = Combine(singles, dice);
    if (std::optional<Report> report = Try(plan)) return Simplify(plan, *report);
  }
  return {Finding::kNone, runs_,
          absl::StrFormat("The app committed the same under %d single faults in its %d calls, and "
                          "under %d combinations.",
                          singles.size(), clean_.points.calls.size(), combinations)};
}

std::optional<Report> Check::RunClean() {
  clean_ = RunOnce(scenario_, {});
  if (const Verdict verdict = VerdictOnEnding(clean_, true); verdict.finding != Finding::kNone) {
    return Explain(verdict, {}, clean_);
  }
  if (clean_.points.calls.empty()) {
    return Refuse("The app neither read nor wrote the log that it was given; nothing was checked.");
  }
  for (const std::string& topic : options_.ignore_topics) {
    if (clean_.output.contains(topic)) continue;
    return Refuse(absl::StrFormat("There is no topic %s to ignore; correct it.", Quoted(topic)));
  }
  const TrialResult again = RunOnce(scenario_, {});
  const Verdict verdict = Judge(again);
  if (verdict.finding == Finding::kNone) return std::nullopt;
  return Refuse(
      absl::StrFormat("The clean run is not repeatable. Look for randomness, the real clock, or "
                      "state that outlives a run.\n%s the second time.\n%s",
                      verdict.headline, verdict.evidence));
}

Report Check::Replay(const Plan& plan) {
  Verdict verdict;
  const TrialResult run = RunFaulted(plan, verdict);
  const auto struck = [](const Event& event) { return event.fault.has_value(); };
  if (!plan.empty() && std::ranges::none_of(run.events, struck)) {
    return Refuse(Spell(plan) + " never struck: the app no longer gets there. Check it anew.");
  }
  if (verdict.finding != Finding::kNone) return Explain(verdict, plan, run);
  return {Finding::kNone, runs_, "The replayed run committed what the clean run did."};
}

std::optional<Report> Check::Try(const Plan& plan) {
  Verdict verdict;
  const TrialResult run = RunFaulted(plan, verdict);
  if (verdict.finding == Finding::kNone) return std::nullopt;
  return Explain(verdict, plan, run);
}

// An app that waits in each life, and then reads the time, gets further after a restart than in the
// clean run. So a finding counts only if it stays when each life starts at the same time.
TrialResult Check::RunFaulted(const Plan& plan, Verdict& verdict) {
  TrialResult run = RunOnce(scenario_, plan);
  verdict = Judge(run);
  if (verdict.finding == Finding::kNone || clean_.points.time_stood_still) return run;
  const TrialResult again = RunOnce(scenario_, plan, /*same_time_each_life=*/true);
  if (Judge(again).finding == Finding::kNone) verdict = {};
  return run;
}

// Leaves out each fault that the finding does not need.
Report Check::Simplify(Plan plan, Report report) {
  for (std::size_t i = plan.size(); i-- > 0 && plan.size() > 1;) {
    Plan shorter = plan;
    shorter.erase(shorter.begin() + static_cast<std::ptrdiff_t>(i));
    std::optional<Report> again = Try(shorter);
    if (!again || again->finding != report.finding) continue;
    plan = std::move(shorter);
    report = *std::move(again);
  }
  report.runs = runs_;
  return report;
}

Verdict Check::Judge(const TrialResult& run) {
  using Ending = TrialResult::Ending;
  if (run.ending == Ending::kFinished || run.ending == Ending::kVerifyFailed) {
    const Difference difference = Compare(clean_.output, run.output);
    if (!difference.empty()) return VerdictOn(difference);
    if (const std::optional<Culprit> culprit = OutOfOrder(run.output)) {
      return {Finding::kDiffers, "Records were reordered",
              ListCulprits("Overtook an earlier record, as placed in the clean run", {*culprit})};
    }
  }
  return VerdictOnEnding(run, false);
}

std::optional<Culprit> Check::OutOfOrder(const Output& output) {
  // Where the app's own partitions interleave, nothing shows which order it must keep.
  if (options_.ignore_order || clean_.reads_own_output) return std::nullopt;
  std::optional<Culprit> culprit = FirstOutOfOrder(clean_.output, output);
  if (!culprit || clean_.inputs.size() <= 1) return culprit;
  if (!by_input_) by_input_ = OutputsByInput();
  for (const Output& share : *by_input_) {
    if ((culprit = FirstOutOfOrder(share, output))) return culprit;
  }
  return std::nullopt;
}

// Finds which records come from which input partition, by running the app on each alone. Gives none
// unless they add up to the clean run's.
std::vector<Output> Check::OutputsByInput() {
  std::vector<Output> shares;
  Output sum;
  for (const TopicPartition& kept : clean_.inputs) {
    const auto setup = [&](Log& log) -> absl::Status {
      RETURN_IF_ERROR(scenario_.setup(log));
      for (const TopicPartition& input : clean_.inputs) {
        ASSIGN_OR_RETURN(const Watermarks marks, log.WatermarksOf(input));
        if (input != kept) RETURN_IF_ERROR(log.DeleteBefore(input, marks.end));
      }
      return absl::OkStatus();
    };
    shares.push_back(RunOnce({.setup = setup, .app = scenario_.app}, {}).output);
    for (const auto& [topic, share] : shares.back()) {
      TopicOutput& all = sum[topic];
      all.options = share.options;
      all.messages.insert(all.messages.end(), share.messages.begin(), share.messages.end());
    }
    if (FirstOutOfOrder(shares.back(), clean_.output)) return {};
  }
  return Compare(clean_.output, sum).empty() ? shares : std::vector<Output>();
}

TrialResult Check::RunOnce(const Scenario& scenario, const Plan& plan, bool same_time_each_life) {
  ++runs_;
  if (plan.empty()) return RunTrial(scenario, options_, plan, {}, {.steps = options_.max_calls});
  // Room to redo the work many times over, and to wait out a dead instance's transaction.
  const std::int64_t steps = std::int64_t{20} * clean_.steps + 20'000;
  return RunTrial(
      scenario, options_, plan, clean_.points,
      {.steps = static_cast<int>(std::min<std::int64_t>(steps, std::numeric_limits<int>::max())),
       .lives = 10 + static_cast<int>(plan.size()),
       .same_time_each_life = same_time_each_life});
}

Report Check::Explain(const Verdict& verdict, const Plan& plan, const TrialResult& run) const {
  const std::string replay = Spell(plan);
  std::string text = absl::StrFormat("%s %s.\n%s%s", verdict.headline,
                                     plan.empty() ? "without any fault" : "after " + replay,
                                     Timeline(run.events), verdict.evidence);
  if (plan.size() == 1) text += NameOf(plan.front().fault).advice;
  absl::StrAppendFormat(&text,
                        "Replay it: CheckExactlyOnce(scenario, {.seed = %d, .replay = \"%s\"})",
                        options_.seed, replay);
  return {verdict.finding, runs_, std::move(text), replay};
}

}  // namespace

Report CheckExactlyOnce(const Scenario& scenario, const CheckOptions& options) {
  return Check(scenario, options).Run();
}

}  // namespace oncelog::harness
