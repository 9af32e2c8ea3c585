#include "base/topic_config.h"

#include <string>

namespace oncelog {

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

}  // namespace oncelog
