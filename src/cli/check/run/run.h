// One run of a program under one plan, from its start until it is idle.

#ifndef ONCELOG_CLI_CHECK_RUN_RUN_H_
#define ONCELOG_CLI_CHECK_RUN_RUN_H_

#include <functional>

#include "absl/status/statusor.h"
#include "cli/check/plan/setup.h"
#include "cli/check/run/outcome.h"

namespace oncelog::cli::check {

struct RunTerms {
  const Setup& setup;
  Plan plan = {};
  std::function<bool()> is_cancelled = {};
  // Whether an output is still short of what is expected. If so, the run waits longer for more.
  std::function<bool(const Outcome&)> lacks_records = {};
  const Outcome* clean = nullptr;  // For a plan with a fault.
};

// It takes the calling thread, and leaves no process or file. An error is the check's own, such as
// a lack of descriptors; what the program does is in the outcome.
absl::StatusOr<Outcome> MakeRun(const RunTerms& terms);

}  // namespace oncelog::cli::check

#endif  // ONCELOG_CLI_CHECK_RUN_RUN_H_
