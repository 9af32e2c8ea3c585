#include "harness/check/agenda.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "harness/threads/task_order.h"

namespace oncelog::harness {
namespace {

// The faults that an app may answer without a restart, and those that are tried on that answer.
constexpr Fault kErrorsToHandle[] = {Fault::kLoseAck, Fault::kLoseRequest, Fault::kDiskFull,
                                     Fault::kTimeOut};
constexpr Fault kFaultsInHandler[] = {Fault::kLoseAck, Fault::kDiskFull, Fault::kKillAfter};

}  // namespace

Agenda::Agenda(const Scenario& scenario, const CheckOptions& options, const TrialResult& clean)
    : options_(options), clean_(clean), steps_(scenario.meanwhile.size()), dice_(options.seed) {
  AddBase({}, clean.points);
  if (steps_ > 0) kinds_[kBases].plans.push_back({.late_from = 1});
  for (int first = 2; std::cmp_less_equal(first, steps_); ++first) {
    kinds_[kTimings].plans.push_back({.late_from = first});
  }
  for (int order = 1; clean.points.choices > 0 && order < TaskOrder::kPlainOrders; ++order) {
    kinds_[kBases].plans.push_back({.order = order});
  }
  if (!bases_.front().singles.empty()) {
    combinations_ = static_cast<std::size_t>(std::max(options.combinations, 0));
  }
}

std::size_t Agenda::Left(std::size_t kind) const {
  return kind == kCombinations ? combinations_ - kinds_[kind].tried : kinds_[kind].plans.size();
}

std::optional<Plan> Agenda::Next() {
  const bool samples = options_.max_runs.has_value();
  const std::size_t first = samples && Left(kBases) == 0 ? kind_ + 1 : 0;
  for (std::size_t i = 0; i < kKinds; ++i) {
    kind_ = (first + i) % kKinds;
    if (Left(kind_) == 0) continue;
    ++kinds_[kind_].tried;
    if (kind_ == kCombinations) return Combine();
    std::deque<Plan>& plans = kinds_[kind_].plans;
    if (samples) std::swap(plans.front(), plans[dice_.Below(plans.size())]);
    Plan plan = std::move(plans.front());
    plans.pop_front();
    return plan;
  }
  return std::nullopt;
}

void Agenda::Learn(const Plan& plan, const TrialResult& run) {
  if (kind_ == kBases) AddBase(plan, run.points);
  if (kind_ == kHandovers) AddKillsAfterHandover(plan, run.points);
  if (kind_ < kSingles || kind_ >= kFollowUps || run.strikes.empty()) return;
  const Strike& strike = run.strikes.front();
  if (strike.fault == Fault::kKillAtCrashPoint || strike.fault == KillAtCall()) {
    AddFaultsInRecovery(plan, strike.when, run.points);
  } else if (std::ranges::count(kErrorsToHandle, strike.fault) > 0) {
    AddFaultsInHandler(plan, strike.at(), run.points);
  }
}

void Agenda::AddFollowUp(const Plan& plan, Fault fault, std::ptrdiff_t at) {
  if (Allows(fault)) kinds_[kFollowUps].plans.push_back(plan.With({fault, static_cast<int>(at)}));
}

bool Agenda::Allows(Fault fault) const {
  return std::ranges::none_of(options_.skip, [&](Fault skipped) {
    return skipped == fault || skipped == NameOf(fault).skipped_with;
  });
}

// The one that leaves more behind.
Fault Agenda::KillAtCall() const {
  return Allows(Fault::kKillApp) ? Fault::kKillApp : Fault::kKill;
}

bool Agenda::CanStrike(Fault fault, const Points::CallPoint& point, const Points& run) const {
  switch (fault) {
    case Fault::kTimeOut:
      return point.transaction_open;
    case Fault::kFence:
      return run.has_transactions;
    case Fault::kRebalance:
      return run.has_groups || clean_.points.has_groups;
    case Fault::kSlowStart:
      return point.call == Call::kCommitTransaction && run.calls_before_init.has_value();
    case Fault::kAbortedInput:
      return point.call == Call::kPoll && !clean_.survey.sources.empty();
    case Fault::kLoseAck:
    case Fault::kDiskFull:
      return point.call != Call::kPoll;
    case Fault::kShortPoll:
      return point.polled > 1;
    case Fault::kEmptyPoll:
      return point.polled > 0;
    default:
      return true;
  }
}

std::vector<Injection> Agenda::SinglesOf(Fault fault, const Points& points) const {
  std::vector<Injection> singles;
  // The older instance's calls come after those that the stalled one has made.
  int at = fault == Fault::kSlowStart ? points.calls_before_init.value_or(0) : 0;
  const auto pass = [&](bool can_strike) {
    ++at;
    if (can_strike) singles.push_back({fault, at});
  };
  switch (CounterOf(fault)) {
    case Counter::kCalls:
      for (const Points::CallPoint& call : points.calls) pass(CanStrike(fault, call, points));
      break;
    case Counter::kDisk:
      for (int i = 0; i < points.disk_operations; ++i) pass(true);
      break;
    case Counter::kMoments:
      for (const Points::Moment& moment : points.moments) {
        pass(moment.is_crash_point != (fault == Fault::kStall));
      }
  }
  return singles;
}

void Agenda::AddBase(const Plan& plan, const Points& points) {
  Base base = {plan, static_cast<int>(points.moments.size()), points.choices};
  for (std::size_t i = 0; i < kFaultNames.size(); ++i) {
    if (!Allows(kFaultNames[i].fault)) continue;
    std::vector<Injection> singles = SinglesOf(kFaultNames[i].fault, points);
    for (const Injection& single : singles) kinds_[kSingles + i].plans.push_back(plan.With(single));
    if (!singles.empty()) base.singles.push_back(std::move(singles));
  }
  bases_.push_back(std::move(base));
  AddTimings(plan, points);
  for (Plan varied = plan; varied.handover < points.choices;) {
    ++varied.handover;
    kinds_[kHandovers].plans.push_back(varied);
  }
}

// At each moment, the next step alone, and all the rest at once.
void Agenda::AddTimings(const Plan& base, const Points& points) {
  Plan plan = base;
  int at = 0;
  for (const Points::Moment& moment : points.moments) {
    if (moment.steps_to_come == 0) break;
    plan.cues = {++at};
    kinds_[kTimings].plans.push_back(plan);
    plan.cues.assign(moment.steps_to_come, at);
    if (moment.steps_to_come > 1) kinds_[kTimings].plans.push_back(plan);
  }
}

// An app restores state, reads again what it had read, and settles what was in doubt only after a
// restart, so no run without faults has those points. The recovery lasts until its first commit.
void Agenda::AddFaultsInRecovery(const Plan& plan, const Counts& killed, const Points& points) {
  constexpr int kMostOfEachSort = 6;
  const std::vector<Points::CallPoint>& calls = points.calls;
  int polls = 0;
  int writes = 0;
  int commits = 0;
  for (int at = killed[Counter::kCalls] + 1; at <= std::ssize(calls); ++at) {
    const Points::CallPoint& point = calls[at - 1];
    if (commits == 0 && point.polled > 0 && ++polls <= kMostOfEachSort) {
      AddFollowUp(plan, Fault::kEmptyPoll, at);
      if (point.polled > 1) AddFollowUp(plan, Fault::kShortPoll, at);
    }
    if (point.call == Call::kPoll || point.call == Call::kBeginTransaction) continue;
    const bool is_commit = point.call == Call::kCommitTransaction;
    // Only a third instance has to restore what the second committed behind the first.
    const bool in_recovery = commits == 0 && ++writes <= kMostOfEachSort;
    if (in_recovery || (is_commit && point.behind_orphan && commits < kMostOfEachSort)) {
      AddFollowUp(plan, KillAtCall(), at + 1);
    }
    commits += is_commit ? 1 : 0;
  }
  const std::vector<Points::Moment>& moments = points.moments;
  int crash_points = 0;
  for (int at = killed[Counter::kMoments] + 1; at <= std::ssize(moments); ++at) {
    if (moments[at - 1].is_crash_point && ++crash_points <= kMostOfEachSort) {
      AddFollowUp(plan, Fault::kKillAtCrashPoint, at);
    }
  }
}

// The same goes for what an app does about an error: the first write after the call that failed.
void Agenda::AddFaultsInHandler(const Plan& plan, int failed, const Points& points) {
  const std::vector<Points::CallPoint>& calls = points.calls;
  const auto next = std::find_if(calls.begin() + failed, calls.end(),
                                 [](const auto& point) { return point.call != Call::kPoll; });
  if (next == calls.end() || next->instance != calls[failed - 1].instance) return;
  if (!next->opens_host_call) return;
  for (const Fault fault : kFaultsInHandler) AddFollowUp(plan, fault, next - calls.begin() + 1);
}

// What a race has put out of step is often put right again, unless the app dies first.
void Agenda::AddKillsAfterHandover(const Plan& plan, const Points& points) {
  const auto commit = std::ranges::find_if(points.calls, [](const Points::CallPoint& point) {
    return point.after_handover &&
           (point.call == Call::kCommitTransaction ||
            (point.call == Call::kCommitOffsets && !point.transaction_open));
  });
  if (commit != points.calls.end()) {
    AddFollowUp(plan, Fault::kKillAfter, commit - points.calls.begin() + 1);
  }
  const auto crash_point = std::ranges::find_if(points.moments, [](const Points::Moment& moment) {
    return moment.after_handover && moment.is_crash_point;
  });
  if (crash_point != points.moments.end()) {
    AddFollowUp(plan, Fault::kKillAtCrashPoint, crash_point - points.moments.begin() + 1);
  }
}

// Two to five faults, some moved to strike the recovery from another.
Plan Agenda::Combine() {
  const Base& drawn = bases_[dice_.Below(bases_.size())];
  const Base& base = drawn.singles.empty() ? bases_.front() : drawn;
  Plan plan = base.plan;
  if (base.choices > 0 && dice_.Percent(50))
    plan.order = TaskOrder::kPlainOrders + dice_.Below(9999);
  if (plan.late_from > 0 && base.moments > 0) {
    plan.cues.resize(dice_.Below(steps_ + 1));
    for (int& cue : plan.cues) cue = 1 + dice_.Below(base.moments);
    std::ranges::sort(plan.cues);
  }
  for (int left = 2 + dice_.Below(4); left > 0; --left) {
    const std::vector<Injection>& singles = base.singles[dice_.Below(base.singles.size())];
    Injection injection = singles[dice_.Below(singles.size())];
    if (!plan.faults.empty() && dice_.Percent(50)) {
      const int reach = CounterOf(injection.fault) == Counter::kCalls ? 4 : 12;
      injection = {injection.fault, 1 + dice_.Below(reach), /*follows=*/true};
    }
    plan.faults.push_back(injection);
  }
  return plan;
}

Agenda::Tally Agenda::TallyOf(std::size_t first, std::size_t end) const {
  Tally tally;
  for (std::size_t kind = first; kind < end; ++kind) {
    tally.tried += kinds_[kind].tried;
    tally.known += kinds_[kind].tried + Left(kind);
  }
  return tally;
}

}  // namespace oncelog::harness
