// What the tool may ask of whoever holds a log: its host, or else the tool itself.
#ifndef ONCELOG_ADMIN_REQUESTS_H_
#define ONCELOG_ADMIN_REQUESTS_H_

#include <cstdint>
#include <optional>
#include <string>
#include <tuple>
#include <variant>

#include "oncelog/backend.h"
#include "oncelog/export.h"
#include "oncelog/types.h"

namespace oncelog::admin {

// A place in each partition, as an offset or as a time.
struct Place {
  static constexpr Offset kStart = -1;
  static constexpr Offset kEnd = -2;  // The last stable offset, so that no commit is skipped.
  std::optional<Offset> offset = {};
  std::optional<Timestamp> time = {};
  static auto Fields(auto& self) { return std::tie(self.offset, self.time); }
};

// Those of a topic's options that the operator has named.
struct TopicChanges {
  std::optional<int> partitions = {};
  bool compact = false;
  std::optional<std::optional<Duration>> retention = {};
  std::optional<std::optional<std::int64_t>> retention_bytes = {};
  std::optional<Compression> compression = {};
  std::optional<Duration> tombstone_retention = {};

  TopicOptions AppliedTo(const TopicOptions& old) const {
    return {partitions.value_or(old.partitions),
            compact || old.compact,
            retention.value_or(old.retention),
            retention_bytes.value_or(old.retention_bytes),
            compression.value_or(old.compression),
            tombstone_retention.value_or(old.tombstone_retention)};
  }
  static auto Fields(auto& self) {
    return std::tie(self.partitions, self.compact, self.retention, self.retention_bytes,
                    self.compression, self.tombstone_retention);
  }
};

// The only request that changes nothing.
struct ReadCounters {
  static auto Fields(auto& /*self*/) { return std::tie(); }
};

struct CreateTopic {
  std::string topic = {};
  TopicOptions options = {};
  static auto Fields(auto& self) { return std::tie(self.topic, self.options); }
};

struct AlterTopic {
  std::string topic = {};
  TopicChanges changes = {};
  static auto Fields(auto& self) { return std::tie(self.topic, self.changes); }
};

struct DeleteTopic {
  std::string topic = {};
  static auto Fields(auto& self) { return std::tie(self.topic); }
};

struct ResetGroup {
  std::string group = {};
  std::string topic = {};  // Empty: wherever the group has offsets.
  std::optional<int> partition = {};
  Place to = {};
  static auto Fields(auto& self) {
    return std::tie(self.group, self.topic, self.partition, self.to);
  }
};

struct DeleteGroup {
  std::string group = {};
  static auto Fields(auto& self) { return std::tie(self.group); }
};

enum class Ending : std::uint8_t {
  kAbort,
  kCommit,       // Only for a prepared transaction.
  kAbortIfOpen,  // Not for a prepared one.
};

struct EndTransaction {
  TransactionId id = {};
  Ending way = Ending::kAbort;
  static auto Fields(auto& self) { return std::tie(self.id, self.way); }
};

struct Clean {
  static auto Fields(auto& /*self*/) { return std::tie(); }
};

// Each one's index is its number on the socket, so new ones go last.
using Request = std::variant<ReadCounters, CreateTopic, AlterTopic, DeleteTopic, ResetGroup,
                             DeleteGroup, EndTransaction, Clean>;

// For the logger, as in "abort transaction 12".
ONCELOG_API std::string InWords(const Request& request);

}  // namespace oncelog::admin

#endif  // ONCELOG_ADMIN_REQUESTS_H_
