// CheckExactlyOnce(): the course of a check, and its report.
#include <algorithm>
#include <optional>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/status.h"
#include "harness/check/advice.h"
#include "harness/check/agenda.h"
#include "harness/check/judge.h"
#include "harness/check/shrink.h"
#include "harness/names.h"
#include "oncelog/harness.h"

namespace oncelog::harness {
namespace {

// A check makes so many before any fault.
constexpr int kCleanRuns = 2;

constexpr const char* kWhyNotJudged =
    "the app needed a restart while kKill is skipped, a fault made a step of `meanwhile` fail, or "
    "max_runs left no room to tell.";

std::string Share(Agenda::Tally tally) {
  if (tally.tried == tally.known) return absl::StrCat(tally.tried);
  return absl::StrCat(tally.tried, " of ", tally.known);
}

class Check {
 public:
  Check(const Scenario& scenario, const CheckOptions& options)
      : scenario_(scenario), options_(options) {}

  Report Run();

 private:
  std::optional<std::string> FindMistake() const;
  std::optional<Report> RunClean();
  Report Replay(const Plan& plan);
  Report Explain(const Plan& plan, const TrialResult& run, const Verdict& verdict) const;
  Report Pass(const Agenda& agenda) const;
  bool ComparesAnything() const;
  Report Refuse(std::string why) const {
    return {Finding::kBadScenario, judge_.runs(), std::move(why)};
  }

  const Scenario& scenario_;
  const CheckOptions& options_;
  Judge judge_{scenario_, options_};
};

Report Check::Run() {
  if (std::optional<std::string> mistake = FindMistake()) return Refuse(*std::move(mistake));
  if (std::optional<Report> report = RunClean()) return *report;
  if (!options_.replay.empty()) return Replay(*ParsePlan(options_.replay));
  Agenda agenda(scenario_, options_, judge_.clean());
  while (!options_.max_runs || judge_.runs() < *options_.max_runs) {
    const std::optional<Plan> plan = agenda.Next();
    if (!plan) break;
    Judged judged = judge_.Run(*plan);
    if (judged.verdict.finding == Finding::kNone) {
      agenda.Learn(*plan, judged.run);
      continue;
    }
    const Failure failure = Shrink(judge_, {*plan, std::move(judged)});
    return Explain(failure.plan, failure.judged.run, failure.judged.verdict);
  }
  return Pass(agenda);
}

std::optional<std::string> Check::FindMistake() const {
  if (!scenario_.app) return "The scenario has no app; set Scenario::app.";
  if (std::ranges::any_of(scenario_.meanwhile, [](const auto& step) { return !step; })) {
    return "A step of Scenario::meanwhile is empty; give it a function.";
  }
  if (!options_.replay.empty() && !ParsePlan(options_.replay)) {
    return absl::StrFormat("%s is no run to replay; give one such as 'kKill@3,kTimeOut@9'.",
                           Quoted(options_.replay));
  }
  if (options_.max_runs && *options_.max_runs <= kCleanRuns) {
    return absl::StrFormat("A max_runs of %d leaves no run for a fault; give more than %d.",
                           *options_.max_runs, kCleanRuns);
  }
  return std::nullopt;
}

std::optional<Report> Check::RunClean() {
  const Verdict first = judge_.RunClean();
  const TrialResult& clean = judge_.clean();
  if (first.finding != Finding::kNone) return Explain({}, clean, first);
  if (clean.points.calls.empty()) {
    return Refuse("The app neither read nor wrote the log that it was given; nothing was checked.");
  }
  for (const std::string& topic : options_.ignore_topics) {
    if (clean.output.contains(topic)) continue;
    return Refuse(absl::StrFormat("There is no topic %s to ignore; correct it.", Quoted(topic)));
  }
  const auto [run, second] = judge_.Run({});
  if (second.finding == Finding::kNone) return std::nullopt;
  if (run.ending == TrialResult::Ending::kOverlapped) return Explain({}, run, second);
  return Refuse(absl::StrFormat(
      "The clean run is not repeatable. Look for randomness, the real clock, or state that "
      "outlives a run; a header that may differ belongs in ignore_headers.\n%s the second "
      "time.\n%s",
      second.headline, second.evidence));
}

Report Check::Replay(const Plan& plan) {
  const auto [run, verdict] = judge_.Run(plan);
  if (!plan.faults.empty() && run.strikes.empty()) {
    return Refuse(Spell(plan) + " never struck: the app no longer gets there. Check it anew.");
  }
  if (verdict.finding != Finding::kNone) return Explain(plan, run, verdict);
  return {Finding::kNone, judge_.runs(),
          verdict.is_judged ? "The replayed run committed what the clean run did."
                            : absl::StrCat("The replayed run was not judged: ", kWhyNotJudged)};
}

Report Check::Explain(const Plan& plan, const TrialResult& run, const Verdict& verdict) const {
  const std::string replay = Spell(plan);
  std::string text = harness::Explain(
      verdict, plan.is_clean() ? "without any fault" : "after " + replay, run.timeline);
  if (verdict.finding != Finding::kBadScenario) text += Advice(plan, run.points);
  absl::StrAppendFormat(&text, "To replay it, add to the options: .seed = %d, .replay = \"%s\"",
                        options_.seed, replay);
  return {verdict.finding, judge_.runs(), std::move(text), replay};
}

bool Check::ComparesAnything() const {
  const TrialResult& clean = judge_.clean();
  return std::ranges::any_of(clean.points.written, [&](const TopicPartition& written) {
    const auto output = clean.output.find(written.topic);
    return output != clean.output.end() && !output->second.messages.empty();
  });
}

Report Check::Pass(const Agenda& agenda) const {
  std::string text = ComparesAnything() ? "The app committed the same"
                     : scenario_.verify
                         ? "There was no output to compare, and `verify` passed"
                         : "No output was compared, and there is no `verify`: check the app's "
                           "effects in one. All that this shows is that the app finishes";
  const Agenda::Tally singles = agenda.single_faults();
  absl::StrAppendFormat(
      &text, " under %s single faults in its %d calls, and under %s combinations.", Share(singles),
      judge_.clean().points.calls.size(), Share(agenda.combinations()));
  if (singles.tried < singles.known) {
    absl::StrAppendFormat(
        &text, " With max_runs, that is %.3g%% of the points.",
        100.0 * static_cast<double>(singles.tried) / static_cast<double>(singles.known));
  }
  if (agenda.follow_ups().known > 0) {
    absl::StrAppend(&text, " It also met ", Share(agenda.follow_ups()),
                    " faults that struck in the wake of another, or of a race.");
  }
  if (agenda.variations().known > 0) {
    absl::StrAppend(&text, " Its tasks and the world's steps took ", Share(agenda.variations()),
                    " other orders.");
  }
  for (const std::string& topic : judge_.excused_topics()) {
    absl::StrAppend(
        &text, " The records of ", Quoted(topic),
        " follow the size of the polls, so only last values were compared where that changed.");
  }
  if (judge_.unjudged_runs() > 0) {
    absl::StrAppend(&text, " ", judge_.unjudged_runs(), " runs were not judged: ", kWhyNotJudged);
  }
  if (judge_.left_order_unchecked()) {
    text += " Order was not compared: max_runs is too small for so many input partitions.";
  }
  return {Finding::kNone, judge_.runs(), std::move(text)};
}

}  // namespace

Report CheckExactlyOnce(const Scenario& scenario, const CheckOptions& options) {
  return Check(scenario, options).Run();
}

}  // namespace oncelog::harness
