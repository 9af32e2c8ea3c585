// Cuts a failing plan down to what its finding needs.
#ifndef ONCELOG_HARNESS_CHECK_SHRINK_H_
#define ONCELOG_HARNESS_CHECK_SHRINK_H_

#include "harness/check/judge.h"

namespace oncelog::harness {

struct Failure {
  // `tried`, with only the faults that struck, each where it did.
  Failure(const Plan& tried, Judged its_run);

  Plan plan;
  Judged judged;
};

// The same finding, from a plan that has no part to spare.
Failure Shrink(Judge& judge, Failure failure);

}  // namespace oncelog::harness

#endif  // ONCELOG_HARNESS_CHECK_SHRINK_H_
