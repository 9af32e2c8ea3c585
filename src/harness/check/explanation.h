// A run and its faults in words.
#ifndef ONCELOG_HARNESS_CHECK_EXPLANATION_H_
#define ONCELOG_HARNESS_CHECK_EXPLANATION_H_

#include <string>
#include <vector>

#include "harness/check/comparison.h"
#include "harness/check/plan.h"
#include "harness/check/points.h"
#include "harness/check/timeline.h"

namespace oncelog::harness {

// All of a short timeline. Of a long one, what lies near a fault, a change of scene, the end, or
// the append of the first of the `extra` records; the rest is counted.
std::string Retell(const Timeline& timeline, const std::vector<Culprit>& extra);

// The usual causes of a finding under this plan, a line each; nothing if there is none.
std::string Advice(const Plan& plan, const Points& points);

// The first few, one to a line under `heading`; nothing if there are none.
std::string ListCulprits(const char* heading, const std::vector<Culprit>& culprits);

}  // namespace oncelog::harness

#endif  // ONCELOG_HARNESS_CHECK_EXPLANATION_H_
