// Finding the log, topic, partitions and offsets that a command names. An error says what is
// missing, and which command lists what there is.
#ifndef ONCELOG_CLI_COMMANDS_LOOKUP_H_
#define ONCELOG_CLI_COMMANDS_LOOKUP_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "cli/commands/commands.h"
#include "oncelog/log.h"

namespace oncelog::cli {

enum class Access : std::uint8_t {
  kRead,  // Works beside a running host.
  kWrite,
  kCreate,  // As kWrite, and makes the log if it is missing.
};

// Waits a second for the lock. A missing log is absl::NotFoundError().
absl::StatusOr<std::unique_ptr<Log>> OpenLog(const std::string& directory, Access access);

// Turns kInvalidArgument into absl::NotFoundError(). For the result of a call whose only bad
// argument can be a directory without a log.
absl::Status NoLogAsNotFound(const absl::Status& status);

// Whether a log would create this topic. Asked first, so that a refusal leaves no new log behind.
absl::Status CheckNewTopic(std::string_view topic, const TopicOptions& options);

// As Backend::OptionsOf(), with the tool's advice for an unknown topic.
absl::StatusOr<TopicOptions> OptionsOf(Backend& log, const std::string& topic);

// The one that `only` names, or else all the topic's partitions.
absl::StatusOr<std::vector<TopicPartition>> PartitionsOf(Backend& log, const std::string& topic,
                                                         std::optional<int> only = {});

// The offset that `place` stands for, or the partition's start if `place` is empty.
// Errors: kOffsetOutOfRange, with the offsets that there are.
absl::StatusOr<Offset> OffsetAt(Backend& log, const TopicPartition& partition, const Place& place);

}  // namespace oncelog::cli

#endif  // ONCELOG_CLI_COMMANDS_LOOKUP_H_
