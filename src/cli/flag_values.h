// The values of flags and arguments that are more than a number with a unit. An error says what is
// wrong with the text, and the caller adds the flag.
#ifndef ONCELOG_CLI_FLAG_VALUES_H_
#define ONCELOG_CLI_FLAG_VALUES_H_

#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "cli/commands/commands.h"

namespace oncelog::cli {

// A partition's number, or a count of partitions.
absl::StatusOr<int> ParsePartition(std::string_view text);
// As admin::Place holds it.
absl::StatusOr<Offset> ParseOffset(std::string_view text);
// Any bytes but none, which catches a shell variable that was not set.
absl::StatusOr<std::string> ParseName(std::string_view text);
absl::StatusOr<std::string> ParseSeparator(std::string_view text);
absl::StatusOr<Realignment> ParseRealignment(const std::string& text);
absl::StatusOr<int> ParsePort(std::string_view text);
// NAME[:PARTITIONS][:compact].
absl::StatusOr<NewTopic> ParseNewTopic(const std::string& text);
// TOPIC=FILE.
absl::StatusOr<InputFile> ParseInputFile(const std::string& text);
absl::StatusOr<std::string> ParseScript(std::string_view text);
absl::StatusOr<int> ParseJobs(std::string_view text);
absl::StatusOr<Duration> ParsePatience(std::string_view text);

}  // namespace oncelog::cli

#endif  // ONCELOG_CLI_FLAG_VALUES_H_
