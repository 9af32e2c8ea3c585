#include "harness/check/shrink.h"

#include <algorithm>
#include <bit>
#include <cstddef>
#include <optional>
#include <utility>
#include <vector>

namespace oncelog::harness {
namespace {

// The plans with the strikes that are `kept`, one bit for each. A fault changes the numbers of all
// later points, so one that came after a dropped fault is tried at each earlier point too, nearest
// first. The others keep their distance from the fault before them.
std::vector<Plan> PlansWithOnly(unsigned kept, const Failure& failure) {
  constexpr int kFurthestMove = 60;
  const std::vector<Strike>& strikes = failure.judged.run.strikes;
  Plan plan = failure.plan;
  plan.faults.clear();
  std::vector<std::size_t> movable;
  Counts previous;
  for (std::size_t i = 0; i < strikes.size(); ++i) {
    if ((kept >> i & 1U) == 0) continue;
    const Strike& strike = strikes[i];
    if (i > 0 && (kept >> (i - 1) & 1U) == 0) movable.push_back(plan.faults.size());
    plan.faults.push_back({strike.fault, strike.at() - previous[CounterOf(strike.fault)],
                           /*follows=*/!plan.faults.empty()});
    previous = strike.when;
  }
  std::vector<Plan> plans = {plan};
  for (const std::size_t i : movable) {
    Plan moved = plan;
    for (int move = 0; move < kFurthestMove && --moved.faults[i].at > 0; ++move) {
      plans.push_back(moved);
    }
  }
  return plans;
}

// Fewest faults first, and then the plainer circumstances.
std::vector<Plan> SmallerPlans(const Failure& failure) {
  const Plan& plan = failure.plan;
  const std::size_t strikes = failure.judged.run.strikes.size();
  std::vector<Plan> plans;
  for (int count = 0; std::cmp_less(count, plan.faults.size()); ++count) {
    for (unsigned kept = 0; kept < 1U << strikes; ++kept) {
      if (std::popcount(kept) != count) continue;
      for (Plan& fewer : PlansWithOnly(kept, failure)) plans.push_back(std::move(fewer));
    }
  }
  // A slow start holds an instance back even if it never strikes.
  for (std::size_t i = 0; strikes < plan.faults.size() && i < plan.faults.size(); ++i) {
    plans.push_back(plan);
    plans.back().faults.erase(plans.back().faults.begin() + static_cast<std::ptrdiff_t>(i));
  }
  if (plan.late_from > 0) plans.push_back({plan.faults, 0, {}, plan.order, plan.handover});
  if (!plan.cues.empty()) {
    plans.push_back(plan);
    plans.back().cues.pop_back();
  }
  if (plan.order > 0) plans.push_back({plan.faults, plan.late_from, plan.cues});
  return plans;
}

std::optional<Failure> FirstThatFails(Judge& judge, const std::vector<Plan>& plans) {
  for (const Plan& plan : plans) {
    if (plan.is_clean()) continue;
    Judged judged = judge.Run(plan);
    const Finding finding = judged.verdict.finding;
    if (finding != Finding::kNone && finding != Finding::kBadScenario) {
      return Failure{plan, std::move(judged)};
    }
  }
  return std::nullopt;
}

}  // namespace

Failure Shrink(Judge& judge, Failure failure) {
  if (failure.judged.verdict.finding == Finding::kBadScenario) return failure;
  while (std::optional<Failure> smaller = FirstThatFails(judge, SmallerPlans(failure))) {
    failure = *std::move(smaller);
  }
  if (std::ranges::none_of(failure.plan.faults, &Injection::follows)) return failure;
  Plan plain = failure.plan;
  plain.faults.clear();
  for (const Strike& strike : failure.judged.run.strikes)
    plain.faults.push_back({strike.fault, strike.at()});
  return FirstThatFails(judge, {plain}).value_or(std::move(failure));
}

}  // namespace oncelog::harness
