#include "harness/check/judge.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "absl/strings/str_format.h"
#include "base/status.h"

namespace oncelog::harness {
namespace {

using Ending = TrialResult::Ending;

Verdict VerdictOnEnding(const TrialResult& run, bool clean) {
  const std::string error = absl::StrFormat("The error: %s\n", run.error.message());
  switch (run.ending) {
    case Ending::kSetupFailed:
      return {Finding::kBadScenario, "The setup failed", error};
    case Ending::kStepFailed:
      return {Finding::kBadScenario, "A step of `meanwhile` failed", error};
    case Ending::kAppFailed:
      if (clean) return {Finding::kBadScenario, "The app failed", error};
      return {Finding::kStuck, "The app failed each time it was restarted",
              error + "If it keeps anything outside the log, check that `setup` resets that.\n"};
    case Ending::kLooped:
      return {Finding::kStuck, "The app never finished",
              "It must return once it is idle. If it only needs more calls, raise max_calls.\n"};
    case Ending::kOverlapped:
      return {Finding::kBadScenario, "Two threads used the log at once",
              "Start them with RunTogether(), on the thread that `app` is given, so that the check "
              "can choose their order.\n"};
    case Ending::kUnreadable:
      return {Finding::kBadScenario, "The log could not be read after the app", error};
    case Ending::kVerifyFailed:
      return {Finding::kVerifyFailed, "The function `verify` failed", error};
    case Ending::kNeedsRestart:
    case Ending::kFinished:
      break;
  }
  return {};
}

bool IsWhole(const TrialResult& run) {
  return run.ending == Ending::kFinished || run.ending == Ending::kVerifyFailed;
}

}  // namespace

TrialResult Judge::RunOnce(const Scenario& scenario, const Plan& plan, AppTime app_time) {
  ++runs_;
  return RunTrial({scenario, options_, plan, plan.is_clean() ? nullptr : &clean_, app_time});
}

Verdict Judge::RunClean() {
  clean_ = RunOnce(scenario_, {});
  return VerdictOnEnding(clean_, /*clean=*/true);
}

Judged Judge::Run(const Plan& plan) {
  Judged judged = {RunOnce(scenario_, plan), {}};
  judged.verdict = VerdictOn(plan, judged.run);
  unjudged_runs_ += judged.verdict.is_judged ? 0 : 1;
  // An app that waits in each life, and then reads the time, gets further after a restart than in
  // the clean run. So does one that a fault makes wait. A finding counts only if it stays without
  // both.
  if (plan.is_clean() || clean_.points.time_stood_still) return judged;
  for (const AppTime app_time : {AppTime::kSameEachLife, AppTime::kFrozenByFaults}) {
    const Finding finding = judged.verdict.finding;
    if (finding == Finding::kNone || finding == Finding::kBadScenario) break;
    if (VerdictOn(plan, RunOnce(scenario_, plan, app_time)).finding == Finding::kNone)
      judged.verdict = {};
  }
  return judged;
}

Verdict Judge::VerdictOn(const Plan& plan, const TrialResult& run) {
  // A fault may also hit what the world keeps between its steps, such as a transaction.
  if (run.ending == Ending::kStepFailed && !plan.faults.empty()) return {.is_judged = false};
  if (!IsWhole(run) && run.ending != Ending::kNeedsRestart) {
    return VerdictOnEnding(run, /*clean=*/false);
  }
  const Portions portions = PortionsOf(plan, run);
  Difference difference = Compare(clean_.output, run.output);
  const auto is_final = [&](const Culprit& one) {
    return !run.output.at(one.topic).options.compact;
  };
  // What it has not done yet is no finding, but no restart would take a record back.
  if (!IsWhole(run) && std::ranges::none_of(difference.extra, is_final))
    return {.is_judged = false};
  const Excuses* excuses = nullptr;
  if (!difference.empty() && portions != Portions::kSame) {
    excuses = ExcusesFor(portions);
    if (excuses == nullptr || (!IsWhole(run) && !excuses->empty())) return {.is_judged = false};
    difference = Compare(excuses->Reduce(clean_.output), excuses->Reduce(run.output));
  }
  if (!difference.empty()) return VerdictOnDifference(difference);
  if (const std::optional<Culprit> culprit = OutOfOrder(run.output, portions, excuses)) {
    return VerdictOnOrder(*culprit);
  }
  return VerdictOnEnding(run, /*clean=*/false);
}

Judge::Portions Judge::PortionsOf(const Plan& plan, const TrialResult& run) const {
  const auto met = [&](Fault fault) {
    return std::ranges::count(run.strikes, fault, &Strike::fault) > 0;
  };
  if (plan.late_from > 0 || clean_.points.choices > 0 || met(Fault::kShortPoll))
    return Portions::kOther;
  return met(Fault::kEmptyPoll) ? Portions::kPaused : Portions::kSame;
}

bool Judge::CanAfford(std::size_t runs) const {
  return !options_.max_runs || !options_.replay.empty() ||
         std::cmp_less_equal(runs, *options_.max_runs - runs_);
}

const Excuses* Judge::ExcusesFor(Portions portions) {
  constexpr std::size_t kProbesOfEachFault = 4;
  if (!allowance_) {
    if (!CanAfford(1 + 2 * kProbesOfEachFault)) return nullptr;
    const auto probe = [&](Fault fault, std::size_t least_polled) {
      std::vector<Output> outputs;
      int at = 0;
      for (const Points::CallPoint& call : clean_.points.calls) {
        if (++at; call.polled < least_polled || outputs.size() == kProbesOfEachFault) continue;
        TrialResult run = RunOnce(scenario_, {{{fault, at}}});
        outputs.push_back(IsWhole(run) ? std::move(run.output) : clean_.output);
      }
      return outputs;
    };
    allowance_ = {Excuses(clean_.output), Excuses(clean_.output)};
    const TrialResult finest = RunOnce(scenario_, {.one_by_one = true});
    if (IsWhole(finest))
      allowance_->other.LearnFromShortPolls(finest.output, probe(Fault::kShortPoll, 2));
    for (const Output& output : probe(Fault::kEmptyPoll, 1)) {
      allowance_->paused.LearnFromEmptyPoll(output);
      allowance_->other.LearnFromEmptyPoll(output);
    }
  }
  return portions == Portions::kPaused ? &allowance_->paused : &allowance_->other;
}

std::set<std::string> Judge::excused_topics() const {
  return allowance_ ? allowance_->other.topics() : std::set<std::string>();
}

// An app may sort each portion of its input, or share it among tasks, and keep only each key's
// order.
std::optional<Culprit> Judge::OutOfOrder(const Output& output, Portions portions,
                                         const Excuses* excuses) {
  const bool is_rebatched = portions != Portions::kSame;
  const Survey& survey = clean_.survey;
  // Where the app's own partitions interleave, nothing shows which order it must keep.
  if (options_.ignore_order || survey.reads_own_output) return std::nullopt;
  // Nor does anything show in which order input came from outside the log.
  if (is_rebatched && survey.inputs.empty()) return std::nullopt;
  const auto compare = is_rebatched ? FirstOutOfOrderByKey : FirstOutOfOrder;
  const auto first_out_of_order = [&](const Output& wanted) {
    if (excuses == nullptr) return compare(wanted, output);
    return compare(excuses->Reduce(wanted), excuses->Reduce(output));
  };
  std::optional<Culprit> culprit = first_out_of_order(clean_.output);
  if (!culprit || survey.inputs.size() <= 1) return culprit;
  if (!by_input_) {
    // Finding out must leave as many runs for faults as it takes.
    left_order_unchecked_ = !CanAfford(2 * survey.inputs.size());
    by_input_ = left_order_unchecked_ ? std::vector<Output>() : OutputsByInput();
  }
  for (const Output& share : *by_input_) {
    if ((culprit = first_out_of_order(share))) return culprit;
  }
  return std::nullopt;
}

// Finds which records come from which input partition, by running the app on each alone. Gives none
// unless they add up to the clean run's.
std::vector<Output> Judge::OutputsByInput() {
  std::vector<Output> shares;
  Output sum;
  for (const TopicPartition& kept : clean_.survey.inputs) {
    Scenario alone = {scenario_.setup, scenario_.app, {}, scenario_.meanwhile};
    alone.meanwhile.emplace_back([&](Log& log) -> absl::Status {
      for (const TopicPartition& input : clean_.survey.inputs) {
        ASSIGN_OR_RETURN(const Watermarks marks, log.WatermarksOf(input));
        if (input != kept) RETURN_IF_ERROR(log.DeleteBefore(input, marks.end));
      }
      return absl::OkStatus();
    });
    shares.push_back(RunOnce(alone, {}).output);
    for (const auto& [topic, share] : shares.back()) {
      TopicOutput& all = sum[topic];
      all.options = share.options;
      all.messages.insert(all.messages.end(), share.messages.begin(), share.messages.end());
    }
    if (FirstOutOfOrder(shares.back(), clean_.output)) return {};
  }
  return Compare(clean_.output, sum).empty() ? shares : std::vector<Output>();
}

}  // namespace oncelog::harness
