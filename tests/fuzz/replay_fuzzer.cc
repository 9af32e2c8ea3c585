// CheckOptions::replay, the harness's spelling of one run's faults.
#include "fuzz/fuzz.h"
#include "harness/check/plan.h"

namespace oncelog::fuzz {

void Fuzz(Input& input) {
  const auto plan = harness::ParsePlan(input.ConsumeRemainingBytesAsString());
  if (!plan) return;
  const std::string spelled = harness::Spell(*plan);
  const auto again = harness::ParsePlan(spelled);
  Require(again && harness::Spell(*again) == spelled, "a plan's spelling does not come back");
}

}  // namespace oncelog::fuzz
