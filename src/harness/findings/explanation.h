// A run and its faults in words.
#ifndef ONCELOG_HARNESS_FINDINGS_EXPLANATION_H_
#define ONCELOG_HARNESS_FINDINGS_EXPLANATION_H_

#include <string>
#include <vector>

#include "harness/findings/comparison.h"
#include "harness/findings/timeline.h"

namespace oncelog::harness {

// All of a short timeline. Of a long one, what lies near a fault, a change of scene, the end, or
// the append of the first of the `extra` records; the rest is counted.
std::string Retell(const Timeline& timeline, const std::vector<Culprit>& extra);

// The first few, one to a line under `heading`; nothing if there are none.
std::string ListCulprits(const char* heading, const std::vector<Culprit>& culprits);

}  // namespace oncelog::harness

#endif  // ONCELOG_HARNESS_FINDINGS_EXPLANATION_H_
