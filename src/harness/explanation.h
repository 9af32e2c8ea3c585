// A run and its faults in words.
#ifndef ONCELOG_HARNESS_EXPLANATION_H_
#define ONCELOG_HARNESS_EXPLANATION_H_

#include <string>
#include <vector>

#include "harness/comparison.h"
#include "harness/trial.h"

namespace oncelog::harness {

// One line for each event near a fault, a start or the end; the rest are counted.
std::string Timeline(const std::vector<Event>& events);

// The first few, one to a line under `heading`; nothing if there are none.
std::string ListCulprits(const char* heading, const std::vector<Culprit>& culprits);

}  // namespace oncelog::harness

#endif  // ONCELOG_HARNESS_EXPLANATION_H_
