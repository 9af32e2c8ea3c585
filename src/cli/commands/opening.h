// Opening the log that a command names.
#ifndef ONCELOG_CLI_COMMANDS_OPENING_H_
#define ONCELOG_CLI_COMMANDS_OPENING_H_

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "oncelog/log.h"

namespace oncelog::cli {

enum class Access : std::uint8_t {
  kRead,  // Works beside a running host.
  kWrite,
  kCreate,  // As kWrite, and makes the log if it is missing.
};

// A writer that has just been killed keeps its lock until the kernel has cleared it away.
inline constexpr Duration kWaitForLock{1000};

// A missing log is absl::NotFoundError().
absl::StatusOr<std::unique_ptr<Log>> OpenLog(const std::string& directory, Access access,
                                             Duration wait_for_lock = kWaitForLock);

// Turns kInvalidArgument into absl::NotFoundError(). For the result of a call whose only bad
// argument can be a directory without a log.
absl::Status NoLogAsNotFound(const absl::Status& status);

// Whether a log would create this topic. Asked first, so that a refusal leaves no new log behind.
absl::Status CheckNewTopic(std::string_view topic, const TopicOptions& options);

}  // namespace oncelog::cli

#endif  // ONCELOG_CLI_COMMANDS_OPENING_H_
