// The small value types that every other header uses.
#ifndef ONCELOG_TYPES_H_
#define ONCELOG_TYPES_H_

#include <chrono>
#include <compare>
#include <cstdint>
#include <iosfwd>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "oncelog/export.h"

namespace oncelog {

// A record's place in its partition. Offsets start at 0 and never change. They have gaps: a commit
// or abort takes one in each partition that it touched, and cleaning removes records.
using Offset = std::int64_t;

// Counts one producer's records in one partition, from 0.
using Sequence = std::int64_t;

// A log never issues an id twice, whatever crashes, so ids are safe to store or send. They mean
// nothing to another log, which counts from the same start.
enum class ProducerId : std::int64_t {};
enum class Epoch : std::int64_t {};
enum class TransactionId : std::int64_t {};

using Duration = std::chrono::milliseconds;
using Timestamp = std::chrono::sys_time<Duration>;

// Settings under Kafka's names, such as "transactional.id".
using Properties = std::map<std::string, std::string>;

struct TopicPartition {
  std::string topic = {};
  int partition = 0;
  auto operator<=>(const TopicPartition&) const = default;
};

// For each partition, the next offset to read.
using Offsets = std::map<TopicPartition, Offset>;

// Who is writing. Of two holders of one id, the higher epoch fences the lower.
struct ProducerIdentity {
  ProducerId id = {};
  Epoch epoch = {};
  bool operator==(const ProducerIdentity&) const = default;
};

// The answer to an append.
struct Appended {
  // None only for a duplicate older than five batches, whose content could not be compared.
  std::optional<Offset> first_offset = {};
  bool duplicate = false;  // It was stored before, and nothing was written now.
  bool operator==(const Appended&) const = default;
};

// How each batch is compressed. A codec that the library was built without is refused by name.
enum class Compression { kNone, kLz4, kZstd };

// What a reader sees of transactions.
enum class Isolation {
  // Committed and plain records in offset order, up to the oldest open transaction.
  kReadCommitted,
  // Everything, open and aborted records too.
  kReadUncommitted,
  // Each transaction whole when its commit is reached, and plain records where they stand; an open
  // transaction holds nobody up. One read never splits a transaction, even past its record limit.
  // Refused for compacted topics and on Kafka.
  kCommitOrder,
};

// The partition that Kafka's Java client gives to `key`. Returns 0 if `partitions` is below 1.
ONCELOG_API int PartitionFor(std::string_view key, int partitions);

ONCELOG_API std::ostream& operator<<(std::ostream& out, ProducerId id);
ONCELOG_API std::ostream& operator<<(std::ostream& out, Epoch epoch);
ONCELOG_API std::ostream& operator<<(std::ostream& out, TransactionId id);
ONCELOG_API std::ostream& operator<<(std::ostream& out, const TopicPartition& partition);
ONCELOG_API std::ostream& operator<<(std::ostream& out, const ProducerIdentity& producer);
ONCELOG_API std::ostream& operator<<(std::ostream& out, const Appended& appended);
ONCELOG_API std::ostream& operator<<(std::ostream& out, Compression compression);
ONCELOG_API std::ostream& operator<<(std::ostream& out, Isolation isolation);

}  // namespace oncelog

#endif  // ONCELOG_TYPES_H_
