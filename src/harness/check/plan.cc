#include "harness/check/plan.h"

#include <algorithm>
#include <string_view>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "harness/names.h"

namespace oncelog::harness {
namespace {

constexpr std::string_view kCleanRun = "clean";

bool AddToPlan(const std::string& name, int number, bool follows, Plan& plan) {
  const auto* named = std::ranges::find(kFaultNames, name, &FaultName::name);
  if (named != kFaultNames.end()) {
    plan.faults.push_back({named->fault, number, follows});
  } else if (follows) {
    return false;
  } else if (name == "late") {
    plan.late_from = number;
  } else if (name == "step") {
    plan.cues.push_back(number);
  } else if (name == "order") {
    plan.order = number;
  } else if (name == "handover") {
    plan.handover = number;
  } else {
    return false;
  }
  return true;
}

}  // namespace

Counter CounterOf(Fault fault) {
  switch (fault) {
    case Fault::kDiskError:
    case Fault::kPowerCutInDisk:
      return Counter::kDisk;
    case Fault::kStall:
    case Fault::kKillAtCrashPoint:
    case Fault::kStallAtCrashPoint:
      return Counter::kMoments;
    default:
      return Counter::kCalls;
  }
}

bool Plan::is_clean() const {
  return faults.empty() && late_from == 0 && order == 0 && handover == 0 && !one_by_one;
}

Plan Plan::With(Injection injection) const {
  Plan longer = *this;
  longer.faults.push_back(injection);
  return longer;
}

std::string Spell(const Plan& plan) {
  std::string text;
  const auto add = [&](const char* name, int number, bool follows = false) {
    if (number > 0)
      absl::StrAppend(&text, text.empty() ? "" : ",", name, follows ? "+" : "@", number);
  };
  add("late", plan.late_from);
  for (const int cue : plan.cues) add("step", cue);
  add("order", plan.order);
  add("handover", plan.handover);
  for (const Injection& injection : plan.faults)
    add(NameOf(injection.fault).name, injection.at, injection.follows);
  return text.empty() ? std::string(kCleanRun) : text;
}

std::optional<Plan> ParsePlan(const std::string& text) {
  Plan plan;
  if (text == kCleanRun) return plan;
  for (const absl::string_view word : absl::StrSplit(text, ',')) {
    const std::pair<std::string, std::string> parts =
        absl::StrSplit(word, absl::MaxSplits(absl::ByAnyChar("@+"), 1));
    int number = 0;
    if (!absl::SimpleAtoi(parts.second, &number) || number < 1) return std::nullopt;
    if (!AddToPlan(parts.first, number, word[parts.first.size()] == '+', plan)) return std::nullopt;
  }
  return plan;
}

}  // namespace oncelog::harness
