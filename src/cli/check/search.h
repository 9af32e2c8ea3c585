// The course of a check: the clean runs, and then the faults, many at once.

#ifndef ONCELOG_CLI_CHECK_SEARCH_H_
#define ONCELOG_CLI_CHECK_SEARCH_H_

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "cli/check/plan/setup.h"

namespace oncelog::cli::check {

struct Result {
  harness::Finding finding = harness::Finding::kNone;
  std::string explanation = {};
  std::optional<Injection> replay = {};
  int runs = 0;
  int points = 0;  // Pairs of a fault and a request.
  int tried = 0;
  std::vector<Injection> not_reached = {};
};

// It shows its progress on standard error, and stops at the first finding. It also stops soon after
// `is_interrupted`, which any thread may call, and the result then means nothing.
absl::StatusOr<Result> Search(const Setup& setup, const std::function<bool()>& is_interrupted);

}  // namespace oncelog::cli::check

#endif  // ONCELOG_CLI_CHECK_SEARCH_H_
