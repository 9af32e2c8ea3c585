#include "harness/check/judge.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "absl/strings/str_format.h"
#include "base/status.h"
#include "harness/check/explanation.h"

namespace oncelog::harness {
namespace {

using Ending = TrialResult::Ending;

Verdict VerdictOnDifference(const Difference& difference) {
  std::string evidence = ListCulprits("Extra records", difference.extra) +
                         ListCulprits("Missing records, as in the clean run", difference.missing);
  if (difference.extra.empty()) return {Finding::kLost, "Records were lost", evidence};
  if (difference.missing.empty()) {
    return {Finding::kDuplicate, "Records were duplicated", evidence, difference.extra};
  }
  return {Finding::kDiffers, "Records differ from the clean run's", evidence, difference.extra};
}

Verdict VerdictOnEnding(const TrialResult& run, bool clean) {
  const std::string error = absl::StrFormat("The error: %s\n", run.error.message());
  switch (run.ending) {
    case Ending::kSetupFailed:
      return {Finding::kBadScenario, "The setup failed", error};
    case Ending::kStepFailed:
      return {Finding::kBadScenario, "A step of `meanwhile` failed", error};
    case Ending::kAppFailed:
      if (clean) return {Finding::kBadScenario, "The app failed", error};
      return {Finding::kStuck, "The app failed each time it was restarted", error};
    case Ending::kLooped:
      return {Finding::kStuck, "The app never finished",
              "It must return once it is idle. If it only needs more calls, raise max_calls.\n"};
    case Ending::kOverlapped:
      return {Finding::kBadScenario, "Two threads used the log at once",
              "Start them with RunTogether(), so that the check can choose their order.\n"};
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

// A fault may also hit what the world keeps between its steps, such as a producer or a transaction.
bool ProvesNothing(const TrialResult& run) {
  return !run.strikes.empty() &&
         (run.ending == Ending::kNeedsRestart || run.ending == Ending::kStepFailed);
}

bool IsWhole(const TrialResult& run) {
  return run.ending == Ending::kFinished || run.ending == Ending::kVerifyFailed;
}

}  // namespace

TrialResult Judge::RunOnce(const Scenario& scenario, const Plan& plan, bool same_time_each_life) {
  ++runs_;
  return RunTrial(
      {scenario, options_, plan, plan.is_clean() ? nullptr : &clean_, same_time_each_life});
}

Verdict Judge::RunClean() {
  clean_ = RunOnce(scenario_, {});
  return VerdictOnEnding(clean_, /*clean=*/true);
}

Judged Judge::Run(const Plan& plan) {
  Judged judged = {RunOnce(scenario_, plan), {}};
  unjudged_runs_ += ProvesNothing(judged.run) ? 1 : 0;
  judged.verdict = VerdictOn(plan, judged.run);
  // An app that waits in each life, and then reads the time, gets further after a restart than in
  // the clean run. So a finding counts only if it stays when each life starts at the same time.
  const Finding finding = judged.verdict.finding;
  if (finding != Finding::kNone && finding != Finding::kBadScenario && !plan.is_clean() &&
      !clean_.points.time_stood_still) {
    const TrialResult again = RunOnce(scenario_, plan, /*same_time_each_life=*/true);
    if (VerdictOn(plan, again).finding == Finding::kNone) judged.verdict = {};
  }
  return judged;
}

Verdict Judge::VerdictOn(const Plan& plan, const TrialResult& run) {
  if (run.ending == Ending::kStepFailed && ProvesNothing(run)) return {};
  if (!IsWhole(run) && run.ending != Ending::kNeedsRestart)
    return VerdictOnEnding(run, /*clean=*/false);
  const bool is_rebatched = IsRebatched(plan, run);
  Difference difference = Compare(clean_.output, run.output);
  std::optional<Output> rest;  // Without the topics that may differ.
  if (!difference.empty() && is_rebatched) {
    const Topics& excused = PerPollTopics();
    const auto is_excused = [&](const Culprit& culprit) { return excused.contains(culprit.topic); };
    std::erase_if(difference.extra, is_excused);
    std::erase_if(difference.missing, is_excused);
    rest = run.output;
    for (const std::string& topic : excused) rest->erase(topic);
  }
  if (run.ending == Ending::kNeedsRestart) {
    // What it has not done yet is no finding, but no restart would take a record back.
    const auto is_final = [&](const Culprit& one) {
      return !run.output.at(one.topic).options.compact;
    };
    if (std::ranges::none_of(difference.extra, is_final)) return {};
  }
  if (!difference.empty()) return VerdictOnDifference(difference);
  if (const auto culprit = OutOfOrder(rest ? *rest : run.output, is_rebatched)) {
    return {Finding::kDiffers, "Records were reordered",
            ListCulprits("Overtook an earlier record, as placed in the clean run", {*culprit})};
  }
  return VerdictOnEnding(run, /*clean=*/false);
}

// Whether the app may have got its input in other portions than in the clean run.
bool Judge::IsRebatched(const Plan& plan, const TrialResult& run) const {
  return plan.late_from > 0 || clean_.points.choices > 0 ||
         std::ranges::any_of(run.strikes, [](const Strike& strike) {
           return strike.fault == Fault::kShortPoll || strike.fault == Fault::kEmptyPoll;
         });
}

// An app may rightly write a record for each poll, or for each key in a poll: a checkpoint, say, or
// a running total. Such a topic grows when each poll gives one record; or it stays as it is then,
// and shrinks when a short poll brings two records of one key together. A mistake that loses
// records after a short poll does neither, since it loses most when all polls are short.
const Judge::Topics& Judge::PerPollTopics() {
  if (per_poll_) return *per_poll_;
  per_poll_.emplace();
  const auto growth = [&](const TrialResult& run, const std::string& topic) {
    const auto found = run.output.find(topic);
    if (!IsWhole(run) || found == run.output.end() || found->second.options.compact) return 0L;
    return std::ssize(found->second.messages) - std::ssize(clean_.output.at(topic).messages);
  };
  const TrialResult finest = RunOnce(scenario_, {.one_by_one = true});
  Topics unchanged;
  for (const auto& [topic, output] : clean_.output) {
    if (growth(finest, topic) > 0) per_poll_->insert(topic);
    if (growth(finest, topic) == 0 && IsWhole(finest)) unchanged.insert(topic);
  }
  constexpr int kShortPolls = 20;
  int short_polls = 0;
  for (int at = 1; at <= std::ssize(clean_.points.calls) && short_polls < kShortPolls; ++at) {
    if (clean_.points.calls[at - 1].polled < 2) continue;
    ++short_polls;
    const TrialResult shifted = RunOnce(scenario_, {{{Fault::kShortPoll, at}}});
    for (const std::string& topic : unchanged) {
      if (growth(shifted, topic) < 0) per_poll_->insert(topic);
    }
  }
  return *per_poll_;
}

// An app may sort each portion of its input, or share it among tasks, and keep only each key's
// order.
std::optional<Culprit> Judge::OutOfOrder(const Output& output, bool is_rebatched) {
  const Survey& survey = clean_.survey;
  // Where the app's own partitions interleave, nothing shows which order it must keep.
  if (options_.ignore_order || survey.reads_own_output) return std::nullopt;
  // Nor does anything show in which order input came from outside the log.
  if (is_rebatched && survey.inputs.empty()) return std::nullopt;
  const auto first_out_of_order = is_rebatched ? FirstOutOfOrderByKey : FirstOutOfOrder;
  std::optional<Culprit> culprit = first_out_of_order(clean_.output, output);
  if (!culprit || survey.inputs.size() <= 1) return culprit;
  if (!by_input_) by_input_ = OutputsByInput();
  for (const Output& share : *by_input_) {
    if ((culprit = first_out_of_order(share, output))) return culprit;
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
