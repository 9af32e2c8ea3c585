// Reads what a run has committed.

#ifndef ONCELOG_HARNESS_FINDINGS_OUTPUT_H_
#define ONCELOG_HARNESS_FINDINGS_OUTPUT_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "harness/findings/comparison.h"
#include "oncelog/export.h"

namespace oncelog::harness {

// Every topic, up to its oldest open transaction. One that is ignored is there, but empty.
ONCELOG_API absl::StatusOr<Output> ReadOutput(Log& log,
                                              const std::vector<std::string>& ignore_topics,
                                              const std::vector<std::string>& ignore_headers);

}  // namespace oncelog::harness

#endif  // ONCELOG_HARNESS_FINDINGS_OUTPUT_H_
