#include "harness/plan.h"

#include <algorithm>
#include <iterator>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "harness/names.h"

namespace oncelog::harness {
namespace {

bool CanStrike(Fault fault, const Points::Point& point, const Points& run) {
  switch (fault) {
    case Fault::kTimeOut:
      return point.transaction_open;
    case Fault::kFence:
      return run.has_transactions;
    case Fault::kRebalance:
      return run.has_groups;
    case Fault::kSlowStart:
      return point.call == Call::kCommitTransaction && run.calls_before_init.has_value();
    case Fault::kAbortedInput:
      return point.call == Call::kPoll && !run.sources.empty();
    case Fault::kLoseAck:
    case Fault::kDiskFull:
      return point.call != Call::kPoll;
    default:
      return true;
  }
}

}  // namespace

std::string Spell(const Plan& plan) {
  std::string text;
  for (const Injection& injection : plan) {
    absl::StrAppend(&text, text.empty() ? "" : ",", NameOf(injection.fault).name, "@",
                    injection.at);
  }
  return text.empty() ? "clean" : text;
}

std::optional<Plan> ParsePlan(const std::string& text) {
  Plan plan;
  if (text == Spell(plan)) return plan;
  for (const absl::string_view word : absl::StrSplit(text, ',')) {
    const std::pair<std::string, std::string> parts = absl::StrSplit(word, absl::MaxSplits('@', 1));
    const auto* named = std::ranges::find(kFaultNames, parts.first, &FaultName::name);
    int at = 0;
    if (named == kFaultNames.end() || !absl::SimpleAtoi(parts.second, &at) || at < 1) return {};
    plan.push_back({named->fault, at});
  }
  return plan;
}

std::vector<Injection> SingleFaults(const Points& points, const std::vector<Fault>& skip) {
  std::vector<Injection> singles;
  for (const FaultName& named : kFaultNames) {
    if (std::ranges::count(skip, named.fault) > 0) continue;
    const bool on_disk = StrikesDisk(named.fault);
    const auto count = on_disk ? points.disk_operations : std::ssize(points.calls);
    // The older instance's calls come after those that the stalled one has made.
    const int first =
        1 + (named.fault == Fault::kSlowStart ? points.calls_before_init.value_or(0) : 0);
    for (int i = 0; i < count; ++i) {
      if (on_disk || CanStrike(named.fault, points.calls[i], points)) {
        singles.push_back({named.fault, first + i});
      }
    }
  }
  return singles;
}

Plan Combine(const std::vector<Injection>& singles, Dice& dice) {
  Plan plan(2 + dice.Below(4));
  for (std::size_t i = 0; i < plan.size(); ++i) {
    plan[i] = singles[dice.Below(singles.size())];
    const bool follows = i > 0 && StrikesDisk(plan[i].fault) == StrikesDisk(plan[i - 1].fault);
    if (follows && dice.Percent(50)) plan[i].at = plan[i - 1].at + 1 + dice.Below(4);
  }
  std::ranges::sort(plan, {}, [](const Injection& one) { return std::pair(one.at, one.fault); });
  return plan;
}

}  // namespace oncelog::harness
