// The settlement worker as a child process, and its death.
#ifndef ONCELOG_EXAMPLES_DEMO_WORKER_H_
#define ONCELOG_EXAMPLES_DEMO_WORKER_H_

#include <chrono>
#include <cstdint>
#include <filesystem>

#include "absl/status/status.h"

namespace demo {

struct Doom {
  // The worker is sent SIGKILL `delay` after it has reached its record number `after`, so the
  // signal lands anywhere: in the handler, in an append or in a commit.
  std::int64_t after = 1;
  std::chrono::microseconds delay = {};
  // If the signal is slow to come, it waits for it in this record, and so cannot finish first.
  std::int64_t latest = 1;
};

// These fork, so the caller must have no other thread, and must have closed the log.
absl::Status RunWorkerAndKillIt(const std::filesystem::path& log, const Doom& doom);
absl::Status RunWorkerToTheEnd(const std::filesystem::path& log);

}  // namespace demo

#endif  // ONCELOG_EXAMPLES_DEMO_WORKER_H_
