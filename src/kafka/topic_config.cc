#include "kafka/topic_config.h"

#include <cstdint>
#include <optional>
#include <string>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"

namespace oncelog::kafka {

Properties ToTopicConfig(const TopicOptions& options) {
  const char* policy = "delete";
  if (options.compact) {
    policy = options.retention || options.retention_bytes ? "compact,delete" : "compact";
  }
  const char* codec = "producer";
  if (options.compression == Compression::kLz4) codec = "lz4";
  if (options.compression == Compression::kZstd) codec = "zstd";
  return {
      {"cleanup.policy", policy},
      {"compression.type", codec},
      {"delete.retention.ms", std::to_string(options.tombstone_retention.count())},
      {"retention.bytes", std::to_string(options.retention_bytes.value_or(-1))},
      {"retention.ms", std::to_string(options.retention.value_or(Duration(-1)).count())},
  };
}

TopicOptions FromTopicConfig(const Properties& config, int partitions) {
  const auto text = [&](const char* name) {
    const auto found = config.find(name);
    return found == config.end() ? std::string() : found->second;
  };
  const auto amount = [&](const char* name) {
    std::int64_t number = 0;
    return absl::SimpleAtoi(text(name), &number) && number >= 0 ? std::optional(number)
                                                                : std::nullopt;
  };
  TopicOptions options = {.partitions = partitions,
                          .compact = absl::StrContains(text("cleanup.policy"), "compact")};
  if (absl::StrContains(text("cleanup.policy"), "delete")) {
    if (const auto time = amount("retention.ms")) options.retention = Duration(*time);
    options.retention_bytes = amount("retention.bytes");
  }
  if (text("compression.type") == "lz4") options.compression = Compression::kLz4;
  if (text("compression.type") == "zstd") options.compression = Compression::kZstd;
  if (const auto time = amount("delete.retention.ms")) {
    options.tombstone_retention = Duration(*time);
  }
  return options;
}

}  // namespace oncelog::kafka
