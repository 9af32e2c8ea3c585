// Doing many runs at once.

#ifndef ONCELOG_CLI_CHECK_CREW_H_
#define ONCELOG_CLI_CHECK_CREW_H_

#include <cstddef>
#include <functional>

#include "absl/status/status.h"
#include "cli/check/run/outcome.h"

namespace oncelog::cli::check {

struct Crew {
  // A run mostly waits, so as many may go at once as leave the processors a little to spare.
  static Crew For(const Outcome& clean);

  // Calls `work` with 0 to `count` - 1, starting them in that order, on `size` threads. A thread
  // ends when its call returns false.
  absl::Status ForEach(std::size_t count, const std::function<bool(std::size_t)>& work) const;

  int size = 1;
  Duration stagger = {};  // Between the threads' starts, since a program is busiest as it starts.
};

}  // namespace oncelog::cli::check

#endif  // ONCELOG_CLI_CHECK_CREW_H_
