// What a finding's faults suggest to look for.

#ifndef ONCELOG_HARNESS_CHECK_ADVICE_H_
#define ONCELOG_HARNESS_CHECK_ADVICE_H_

#include <string>

#include "harness/check/plan.h"
#include "harness/check/points.h"

namespace oncelog::harness {

// The usual causes of a finding under this plan, a line each; nothing if there is none.
std::string Advice(const Plan& plan, const Points& points);

}  // namespace oncelog::harness

#endif  // ONCELOG_HARNESS_CHECK_ADVICE_H_
