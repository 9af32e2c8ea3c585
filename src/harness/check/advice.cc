#include "harness/check/advice.h"

#include <algorithm>
#include <vector>

#include "harness/names.h"

namespace oncelog::harness {
namespace {

bool StartedBehindAHiddenCommit(const std::vector<Points::CallPoint>& calls) {
  const auto commit = std::ranges::find_if(calls, [](const Points::CallPoint& point) {
    return point.behind_orphan && point.call == Call::kCommitTransaction;
  });
  return std::any_of(commit, calls.end(), [&](const Points::CallPoint& point) {
    return point.behind_orphan && point.instance > commit->instance;
  });
}

}  // namespace

std::string Advice(const Plan& plan, const Points& points) {
  std::string text;
  if (StartedBehindAHiddenCommit(points.calls)) {
    text +=
        "A dead instance's transaction stayed open, and hid what was committed behind it. "
        "Restore state up to the end, not to the last stable offset.\n";
  }
  for (const Injection& injection : plan.faults) {
    const char* advice = NameOf(injection.fault).advice;
    if (text.find(advice) == std::string::npos) text += advice;
  }
  if (plan.late_from > 0) text += "In the clean run, all of `meanwhile` came before the app.\n";
  if (plan.order > 0 || plan.handover > 0) {
    text += "The app's tasks took another order than in the clean run.\n";
  }
  return text;
}

}  // namespace oncelog::harness
