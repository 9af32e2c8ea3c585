// Cuts a failing plan down to what a finding needs.
#ifndef ONCELOG_HARNESS_CHECK_SHRINK_H_
#define ONCELOG_HARNESS_CHECK_SHRINK_H_

#include "harness/check/judge.h"

namespace oncelog::harness {

struct Failure {
  Plan plan;
  Judged judged;
};

// A failure whose plan has no part to spare, and that gives each fault's own point if it can.
Failure Shrink(Judge& judge, Failure failure);

}  // namespace oncelog::harness

#endif  // ONCELOG_HARNESS_CHECK_SHRINK_H_
