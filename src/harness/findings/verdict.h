// What is wrong with a run, and the report that says so. `oncelog check` uses these too. No I/O.

#ifndef ONCELOG_HARNESS_FINDINGS_VERDICT_H_
#define ONCELOG_HARNESS_FINDINGS_VERDICT_H_

#include <string>
#include <string_view>
#include <vector>

#include "harness/findings/comparison.h"
#include "harness/findings/timeline.h"
#include "oncelog/export.h"

namespace oncelog::harness {

struct Verdict {
  Finding finding = Finding::kNone;
  std::string headline = {};
  std::string evidence = {};
  std::vector<Culprit> extra = {};
  bool is_judged = true;  // If not, the run proved nothing, and is let pass.
};

// From the clean run. It must not be empty.
ONCELOG_API Verdict VerdictOnDifference(const Difference& difference);
ONCELOG_API Verdict VerdictOnOrder(const Culprit& overtaker);

// The headline, the course of the run, and the evidence. `when` is as in "after kKill@3".
ONCELOG_API std::string Explain(const Verdict& verdict, std::string_view when,
                                const Timeline& timeline);

}  // namespace oncelog::harness

#endif  // ONCELOG_HARNESS_FINDINGS_VERDICT_H_
