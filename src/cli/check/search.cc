#include "cli/check/search.h"

#include <array>
#include <atomic>
#include <utility>

#include "base/status.h"
#include "cli/check/crew.h"
#include "cli/check/judge.h"
#include "cli/check/run/run.h"
#include "cli/io/console.h"
#include "cli/text/units.h"
#include "os/clock.h"
#include "os/sync.h"

namespace oncelog::cli::check {
namespace {

using harness::Finding;
using harness::Verdict;
using Ending = Outcome::Ending;

constexpr const char* kAdviceOnCompany =
    "The first run passed. If runs share a port, a file or a database, give each its own, or give "
    "--jobs 1 and --reset.\n";
constexpr const char* kAdviceOnStores =
    "An outside store must keep the input's offsets in the same transaction as the output. Seek to "
    "those whenever partitions are assigned.\n";

std::string PrintedIn(const Outcome& run) {
  const bool is_script = run.ending == Ending::kResetFailed || run.ending == Ending::kVerifyFailed;
  if (run.printed.empty()) return "";
  return Formatted("%s printed:\n%s", is_script ? "It" : "The program", run.printed);
}

absl::Status CheckIgnoredTopicsExist(const Options& options, const Outcome& clean) {
  for (const std::string& topic : options.ignore_topics) {
    if (clean.output.contains(topic)) continue;
    std::string topics;
    for (const auto& [name, contents] : clean.output) topics += " " + name;
    return Fail(Error::kInvalidArgument, "there is no topic %s to ignore; choose from%s",
                Quoted(topic), topics);
  }
  return absl::OkStatus();
}

std::string WhyNoneStruck(const std::optional<Injection>& replay) {
  if (!replay) return "raise --budget, or skip fewer faults";
  return Formatted("the program did not make the request %s%s", Spell(replay->point),
                   replay->fault == Fault::kZombie ? ", or could not run beside its zombie" : "");
}

class Searcher {
 public:
  Searcher(const Setup& setup, const std::function<bool()>& is_interrupted)
      : setup_(setup), is_interrupted_(is_interrupted) {}

  absl::StatusOr<Result> Search() &&;

 private:
  void FindTables();
  absl::Status RunClean();
  std::optional<Outcome> RunClean(Portions portions, const char* advice);
  absl::Status RunFaults();
  bool Try(const Injection& injection);
  std::optional<Outcome> Run(Plan plan);
  void Conclude(Finding finding, std::string explanation, std::optional<Injection> replay = {});
  void Refuse(const Verdict& verdict, const Outcome& run, const char* advice);
  bool LacksRecords(const Outcome& run) const;
  std::string Summary() const;
  bool is_over() const { return has_concluded_ || is_interrupted_(); }

  const Setup& setup_;
  const Options& options_ = setup_.options;
  const std::function<bool()>& is_interrupted_;
  const os::Instant deadline_ = os::After(os::Now(), options_.budget);
  os::Instant faults_began_;
  Progress progress_{"checked", Progress::Unit::kPoints};
  Crew crew_;
  std::set<std::string> tables_;
  std::optional<Outcome> first_;
  std::optional<Judge> judge_;
  std::atomic<bool> has_concluded_ = false;

  mutable os::Mutex mutex_;
  Result result_ ABSL_GUARDED_BY(mutex_);
  std::set<std::string> drained_ ABSL_GUARDED_BY(mutex_);
  absl::Status error_ ABSL_GUARDED_BY(mutex_);
};

absl::StatusOr<Result> Searcher::Search() && {
  if (setup_.input.size() > 1) FindTables();
  if (!is_over()) RETURN_IF_ERROR(RunClean());
  if (!is_over()) RETURN_IF_ERROR(RunFaults());
  if (!is_over()) Conclude(Finding::kNone, Summary());
  const os::Lock lock(mutex_);
  RETURN_IF_ERROR(error_);
  return std::move(result_);
}

// Of the first run, nobody can tell.
bool Searcher::LacksRecords(const Outcome& run) const {
  if (judge_) return judge_->LacksRecords(run);
  return !first_ || !Compare(first_->output, run.output).missing.empty();
}

// None if the check is over.
std::optional<Outcome> Searcher::Run(Plan plan) {
  plan.tables = tables_;
  const RunTerms terms = {setup_, std::move(plan), [this] { return is_over(); },
                          [this](const Outcome& run) { return LacksRecords(run); },
                          judge_ ? &judge_->clean() : nullptr};
  absl::StatusOr<Outcome> outcome = OrOutOfMemory([&] { return MakeRun(terms); });
  const os::Lock lock(mutex_);
  if (is_over()) return std::nullopt;
  if (!outcome.ok()) {
    error_ = outcome.status();
    has_concluded_ = true;
    return std::nullopt;
  }
  ++result_.runs;
  return *std::move(outcome);
}

void Searcher::Conclude(Finding finding, std::string explanation, std::optional<Injection> replay) {
  const os::Lock lock(mutex_);
  if (has_concluded_.exchange(true)) return;
  result_.finding = finding;
  result_.explanation = std::move(explanation);
  result_.replay = std::move(replay);
}

void Searcher::Refuse(const Verdict& verdict, const Outcome& run, const char* advice) {
  std::string text = harness::Explain(verdict, "without any fault", run.timeline) + advice;
  for (const std::string& topic : run.missed) {
    text += Formatted(
        "It asked for %s, which does not exist. To have that, give --topic %s, or "
        "for state --topic %s:compact.\n",
        Quoted(topic), topic, topic);
  }
  Conclude(verdict.finding, text + PrintedIn(run));
}

std::optional<Outcome> Searcher::RunClean(Portions portions, const char* advice) {
  std::optional<Outcome> run = Run({.portions = portions});
  if (!run) return std::nullopt;
  const Verdict verdict = VerdictOnCleanRun(*run);
  if (verdict.finding != Finding::kNone) Refuse(verdict, *run, advice);
  return run;
}

void Searcher::FindTables() {
  const std::optional<Outcome> run = RunClean(Portions::kAllAtOnce, "");
  if (is_over()) return;
  for (const auto& [topic, records] : setup_.input) tables_.insert(topic);
  for (const auto& [partition, offset] : run->committed) tables_.erase(partition.topic);
  if (tables_.size() == setup_.input.size()) tables_.clear();
}

// The first runs alone. The others follow it, and run together, so they show both state that
// outlives a run, and runs that are in each other's way.
absl::Status Searcher::RunClean() {
  first_ = RunClean(Portions::kUsual, "");
  if (is_over()) return absl::OkStatus();
  RETURN_IF_ERROR(CheckIgnoredTopicsExist(options_, *first_));
  crew_ = Crew::For(*first_);
  const bool has_outside_store = !options_.reset.empty() || !options_.verify.empty();
  crew_.size = options_.jobs.value_or(has_outside_store ? 1 : crew_.size);

  constexpr std::array kOthers = {Portions::kSmallest, Portions::kUsual, Portions::kAllAtOnce};
  std::array<std::optional<Outcome>, kOthers.size()> others;
  RETURN_IF_ERROR(crew_.ForEach(others.size(), [&](std::size_t index) {
    others[index] = RunClean(kOthers[index], kAdviceOnCompany);
    return !is_over();
  }));
  if (is_over()) return absl::OkStatus();
  const std::string printed = PrintedIn(*others[1]);
  judge_.emplace(setup_, CleanRuns{.first = *std::move(first_),
                                   .second = *std::move(others[1]),
                                   .smallest_portions = *std::move(others[0]),
                                   .all_at_once = *std::move(others[2])});
  if (const Verdict verdict = judge_->VerdictOnAgreement(); verdict.finding != Finding::kNone) {
    Conclude(verdict.finding, Formatted("%s.\n%s%s", verdict.headline, verdict.evidence, printed));
  }
  return absl::OkStatus();
}

absl::Status Searcher::RunFaults() {
  for (const Chance& chance : judge_->clean().chances) {
    const std::optional<Injection>& replay = options_.replay;
    if (!replay || replay->point != chance.point || Suits(replay->fault, chance)) continue;
    return Fail(Error::kInvalidArgument, "%s would change nothing; choose another fault or point",
                Spell(*replay));
  }
  const std::vector<Injection> agenda = options_.replay
                                            ? std::vector{*options_.replay}
                                            : Agenda(judge_->clean().chances, options_.skip);
  {
    const os::Lock lock(mutex_);
    result_.points = static_cast<int>(agenda.size());
  }
  PrintMessage(
      Formatted("the clean runs agree on %s; trying %s at %s, %d at a time",
                Counted(judge_->compared_records(), "record"), Counted(std::ssize(agenda), "fault"),
                Counted(options_.replay ? 1 : std::ssize(judge_->clean().chances), "request"),
                std::min<std::size_t>(crew_.size, agenda.size())));
  faults_began_ = os::Now();
  // However short the budget, each thread makes one run.
  RETURN_IF_ERROR(crew_.ForEach(agenda.size(), [&](std::size_t index) {
    return (std::cmp_less(index, crew_.size) || os::Now() < deadline_) && Try(agenda[index]);
  }));

  const os::Lock lock(mutex_);
  if (result_.tried > 0 || is_over()) return absl::OkStatus();
  return Fail(Error::kInvalidArgument, "no fault struck, so nothing was checked; %s",
              WhyNoneStruck(options_.replay));
}

// Returns whether to go on.
bool Searcher::Try(const Injection& injection) {
  const std::optional<Outcome> run = Run({injection});
  if (!run) return false;
  const bool is_tried = run->has_struck && run->ending != Ending::kNoSecondCopy;
  {
    const os::Lock lock(mutex_);
    result_.tried += is_tried ? 1 : 0;
    if (!is_tried) result_.not_reached.push_back(injection);
    drained_.insert(run->drained.begin(), run->drained.end());
    progress_.Set(result_.tried + std::ssize(result_.not_reached), result_.points);
  }
  if (!run->has_struck) {  // So it was one more clean run.
    Verdict verdict = VerdictOnCleanRun(*run);
    if (verdict.finding == Finding::kNone) verdict = judge_->VerdictOn(*run);
    if (verdict.finding == Finding::kNone) return true;
    verdict.finding = Finding::kBadScenario;
    Refuse(verdict, *run, kAdviceOnCompany);
    return false;
  }
  const Verdict verdict = is_tried ? judge_->VerdictOn(*run) : Verdict();
  if (verdict.finding == Finding::kNone) return true;
  const bool shows_printout =
      verdict.finding == Finding::kStuck || verdict.finding == Finding::kVerifyFailed;
  const char* const advice =
      verdict.finding == Finding::kVerifyFailed ? kAdviceOnStores : NameOf(injection.fault).advice;
  Conclude(verdict.finding,
           Formatted("%s%s%sTo replay it, add: --replay %s\n",
                     harness::Explain(verdict, "after " + Spell(injection), run->timeline),
                     shows_printout ? PrintedIn(*run) : "", advice, Spell(injection)),
           injection);
  return false;
}

std::string Searcher::Summary() const {
  const os::Lock lock(mutex_);
  const int missed = static_cast<int>(result_.not_reached.size());
  std::string text = Formatted(
      "Nothing was found at %d of %s (%d%%). That is no proof: it holds for this input, "
      "and one fault at a time.\n",
      result_.tried, Counted(result_.points, "point"), 100 * result_.tried / result_.points);
  if (const int left = result_.points - result_.tried - missed; left > 0) {
    const auto all = (os::Now() - faults_began_) * left / (result_.tried + missed);
    text += Formatted("The budget left out %d; for those, raise --budget by about %d s.\n", left,
                      std::chrono::ceil<std::chrono::seconds>(all).count());
  }
  if (missed > 0) {
    text += Formatted(
        "Not reached: %d, such as %s. That run made other requests than the clean run, or a second "
        "copy could not run beside a zombie.\n",
        missed, Spell(result_.not_reached.front()));
  }
  if (!options_.verify.empty()) text += "--verify passed at each point that was tried.\n";
  return text + judge_->Scope(drained_);
}

}  // namespace

absl::StatusOr<Result> Search(const Setup& setup, const std::function<bool()>& is_interrupted) {
  return Searcher(setup, is_interrupted).Search();
}

}  // namespace oncelog::cli::check
