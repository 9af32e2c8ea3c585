#include "cli/flag_values.h"

#include <cstdint>
#include <utility>
#include <vector>

#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "base/checks.h"
#include "base/status.h"
#include "cli/check/plan/setup.h"
#include "cli/text/units.h"
#include "oncelog/limits.h"

namespace oncelog::cli {

absl::StatusOr<int> ParsePartition(std::string_view text) {
  ASSIGN_OR_RETURN(const std::int64_t number, ParseCount(text));
  if (std::cmp_less_equal(number, limits::kPartitionsPerTopic)) return static_cast<int>(number);
  return Fail(Error::kTooLarge, "a topic has at most %d partitions", limits::kPartitionsPerTopic);
}

absl::StatusOr<Offset> ParseOffset(std::string_view text) {
  if (text == "start") return admin::Place::kStart;
  if (text == "end") return admin::Place::kEnd;
  if (auto offset = ParseCount(text); offset.ok()) return offset;
  return Fail(Error::kInvalidArgument, "%s is not an offset, start or end", Quoted(text));
}

absl::StatusOr<std::string> ParseName(std::string_view text) {
  if (text.empty()) return Fail(Error::kInvalidArgument, "it must not be empty");
  return std::string(text);
}

absl::StatusOr<std::string> ParseSeparator(std::string_view text) {
  return ParseName(text == "\\t" ? "\t" : text);
}

absl::StatusOr<Realignment> ParseRealignment(const std::string& text) {
  const std::size_t equals = text.find('=');
  Realignment parsed;
  ASSIGN_OR_RETURN(parsed.topic, ParseName(text.substr(0, equals)));
  if (equals == std::string::npos) return parsed;
  const std::vector<std::string> offsets = absl::StrSplit(text.substr(equals + 1), ',');
  for (const std::string& offset : offsets) {
    ASSIGN_OR_RETURN(parsed.offsets.emplace_back(), ParseCount(offset));
  }
  return parsed;
}

absl::StatusOr<int> ParsePort(std::string_view text) {
  ASSIGN_OR_RETURN(const std::int64_t number, ParseCount(text));
  if (number <= UINT16_MAX) return static_cast<int>(number);
  return Fail(Error::kInvalidArgument, "there is no port %d; give one up to 65535", number);
}

absl::StatusOr<NewTopic> ParseNewTopic(const std::string& text) {
  std::vector<std::string> parts = absl::StrSplit(text, ':');
  NewTopic topic = {parts.front()};
  RETURN_IF_ERROR(CheckTopicName(topic.name));
  topic.options.compact = parts.size() > 1 && parts.back() == "compact";
  if (topic.options.compact) parts.pop_back();
  if (parts.size() > 2 || (parts.size() == 2 && !ParseCount(parts[1]).ok())) {
    return Fail(Error::kInvalidArgument, "%s is not NAME[:PARTITIONS][:compact]", Quoted(text));
  }
  if (parts.size() == 2) {
    ASSIGN_OR_RETURN(topic.options.partitions, ParsePartition(parts[1]));
  }
  RETURN_IF_ERROR(CheckTopicOptions(topic.options));
  return topic;
}

absl::StatusOr<InputFile> ParseInputFile(const std::string& text) {
  const std::size_t equals = text.find('=');
  if (equals == std::string::npos || equals + 1 == text.size()) {
    return Fail(Error::kInvalidArgument, "%s is not TOPIC=FILE; the command comes after --",
                Quoted(text));
  }
  RETURN_IF_ERROR(CheckTopicName(text.substr(0, equals)));
  return InputFile{text.substr(0, equals), text.substr(equals + 1)};
}

// Put into a script, a path would be code.
absl::StatusOr<std::string> ParseScript(std::string_view text) {
  const std::string bare = absl::StrReplaceAll(std::string(text), {{"${", ""}});
  for (const auto& [placeholder, variable] : check::kPlaceholders) {
    if (bare.find(placeholder) == std::string::npos) continue;
    return Fail(Error::kInvalidArgument,
                "%s is only for the command; in a script, write \"$%s\". If you mean those very "
                "characters, put the script in a file",
                placeholder, variable);
  }
  return ParseName(text);
}

absl::StatusOr<int> ParseJobs(std::string_view text) {
  constexpr int kMost = 256;
  ASSIGN_OR_RETURN(const std::int64_t number, ParseCount(text));
  if (number >= 1 && number <= kMost) return static_cast<int>(number);
  return Fail(Error::kInvalidArgument, "give a number from 1 to %d", kMost);
}

absl::StatusOr<Duration> ParsePatience(std::string_view text) {
  ASSIGN_OR_RETURN(const Duration patience, ParseDuration(text));
  if (patience >= Duration(100) && patience <= std::chrono::hours(1)) return patience;
  return Fail(Error::kInvalidArgument, "give a time from 100ms to 1h");
}

}  // namespace oncelog::cli
