// What a Log and a Kafka cluster have in common. Code written against Backend runs on both.
#ifndef ONCELOG_BACKEND_H_
#define ONCELOG_BACKEND_H_

#include <chrono>
#include <cstdint>
#include <functional>
#include <iosfwd>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "oncelog/consumer.h"
#include "oncelog/export.h"
#include "oncelog/producer.h"
#include "oncelog/types.h"

namespace oncelog {

// Retention and compaction stop at each partition's oldest open transaction.
struct TopicOptions {
  int partitions = 1;
  // Keeps only each key's newest committed record. Records must have a key.
  bool compact = false;
  // Deletes records older than this, by their timestamp or, if earlier, their append. None: never.
  std::optional<Duration> retention = {};
  // Deletes each partition's oldest batches while at least so many bytes remain.
  std::optional<std::int64_t> retention_bytes = {};
  Compression compression = Compression::kNone;
  // How long compaction keeps a tombstone. A Log also keeps it until every group has passed it.
  Duration tombstone_retention = std::chrono::hours(24);
  bool operator==(const TopicOptions&) const = default;
};

struct Watermarks {
  Offset start = 0;        // Records before it were deleted.
  Offset last_stable = 0;  // The oldest open transaction's first offset, else `end`.
  Offset end = 0;          // After the last durable record or marker.
  // Compaction has removed tombstones before this offset. If it rises past a reader's position
  // after that reader began, the reader may have missed a delete. Kafka does not tell: 0 there.
  Offset tombstone_horizon = 0;
  bool operator==(const Watermarks&) const = default;
};

// Whether a partition still has the history that it had when a token was made of it.
enum class Continuity {
  kSame,     // Each offset before the token's still means the record that it meant then.
  kDiffers,  // The topic was replaced, or went back, as when a copy is put in its place.
  kUnknown,  // The backend cannot tell.
};

// Thread-safe. A change is durable when its call returns. Any call may give kClosed or kIo, and on
// Kafka kUnavailable; one that names a missing topic or partition gives kUnknownTopic.
//
// A program may implement it, and Producer and Consumer: later releases add no pure virtual call.
class ONCELOG_API Backend {
 public:
  virtual ~Backend() = default;

  // Errors: kInvalidArgument for options that contradict each other; kUnsupported.
  virtual absl::StatusOr<std::unique_ptr<Producer>> NewProducer(ProducerOptions options = {}) = 0;
  virtual absl::StatusOr<std::unique_ptr<Consumer>> NewConsumer(ConsumerOptions options = {}) = 0;

  // Creates the topic if it is missing. One that exists keeps the options that it has, its number
  // of partitions too, so a program still starts after an operator has altered them.
  // Errors: kInvalidState if `compact` differs; and those of CreateTopic().
  virtual absl::Status EnsureTopic(std::string_view name, const TopicOptions& options = {});

  // Succeeds if the topic already exists with these options; with others, gives kInvalidState. A
  // program whose topics an operator may alter calls EnsureTopic() instead.
  // Errors: kInvalidArgument or kTooLarge for a name or number outside limits.h.
  virtual absl::Status CreateTopic(std::string_view name, const TopicOptions& options = {}) = 0;

  // Replaces all the options, so start from those that OptionsOf() gives. More partitions move
  // keys to other partitions from then on.
  // Errors: kInvalidArgument for fewer partitions, or a change of `compact`.
  virtual absl::Status AlterTopic(std::string_view name, const TopicOptions& options) = 0;

  // Deletes the records, and every group's offsets and producer's sequences in them. A Log aborts
  // the open transactions that wrote to it, and gives kInvalidState if one is prepared.
  virtual absl::Status DeleteTopic(std::string_view name) = 0;

  virtual absl::StatusOr<std::map<std::string, TopicOptions>> ListTopics() = 0;

  // One topic's entry of ListTopics(). On Kafka it needs no right to any other topic.
  virtual absl::StatusOr<TopicOptions> OptionsOf(std::string_view topic);
  virtual absl::StatusOr<Watermarks> WatermarksOf(const TopicPartition& partition) = 0;

  // The first offset whose record's timestamp is `at` or later, aborted records included; the last
  // stable offset if there is none before it.
  virtual absl::StatusOr<Offset> OffsetForTime(const TopicPartition& partition, Timestamp at) = 0;

  // Raises the partition's start to `offset`, or on a Log to the last stable offset if that is
  // lower. Dedup is unaffected. Errors: kOffsetOutOfRange past the end.
  virtual absl::Status DeleteBefore(const TopicPartition& partition, Offset offset) = 0;

  // The groups that have offsets or members, sorted.
  virtual absl::StatusOr<std::vector<std::string>> ListGroups() = 0;

  // Leaves out what is pending in an open transaction. Empty for an unknown group.
  virtual absl::StatusOr<Offsets> CommittedOffsets(std::string_view group) = 0;

  // Sets these offsets and keeps the group's others. Errors: kInvalidState while the group has
  // members or pending offsets; kOffsetOutOfRange past a partition's end.
  virtual absl::Status ResetOffsets(std::string_view group, const Offsets& offsets) = 0;

  // The last committed value, if any. To resume from it, call InitTransactions() first, so that no
  // earlier instance can still change it.
  virtual absl::StatusOr<std::optional<std::string>> Bookmark(std::string_view name) = 0;

  // Forgets the group's offsets. Errors: kInvalidState while it has members or pending offsets.
  virtual absl::Status DeleteGroup(std::string_view group);

  // An opaque value that changes when the topic is replaced by another of the same name, as far as
  // the backend can tell. Offsets kept elsewhere mean nothing once it has changed.
  virtual absl::StatusOr<std::string> IdentityOf(std::string_view topic);

  // Makes all that can be read so far as safe from a power cut as the backend is able to.
  virtual absl::Status Sync();

  // The time of day, which may step either way: the system's, or in the harness a simulated one.
  // An app that takes its time from here, or from Context::Now(), can be tested there.
  virtual Timestamp WallTime();

  // ---- For a reader that keeps its offset outside the backend. Sink and Mirror use these.

  // A token for the partition's history before `offset`, to store beside that offset elsewhere, for
  // instance in a database's transaction. It is printable ASCII without blanks, and empty if the
  // backend keeps no history. Errors: kOffsetOutOfRange past the end.
  virtual absl::StatusOr<std::string> HistoryAt(const TopicPartition& partition, Offset offset);

  // Whether `offset` still means what it did when HistoryAt() gave `token` for it. Ask before going
  // on from a stored offset. kDiffers if the topic was replaced, or the log went back, since then;
  // deleting records changes nothing. kUnknown for an empty token, and by default.
  // Errors: kInvalidArgument for a token that HistoryAt() never gives.
  virtual absl::StatusOr<Continuity> CheckHistory(const TopicPartition& partition, Offset offset,
                                                  std::string_view token);

  // After kDiffers, the offset from which the partition holds other records than the token's did: 0
  // in a topic that has nothing to do with it, and at most `offset`. None if it cannot tell.
  virtual absl::StatusOr<std::optional<Offset>> DivergedAt(const TopicPartition& partition,
                                                           Offset offset, std::string_view token);

  // DeleteBefore(), unless CheckHistory() gives kDiffers. On a Log the two are one step, so that a
  // topic that is replaced meanwhile loses nothing. Errors: also kInvalidState if it differs.
  virtual absl::Status DeleteBeforeIfSame(const TopicPartition& partition, Offset offset,
                                          std::string_view token);

  // ---- Apps have no use for these two. A backend that wraps another passes them on.

  // Whether tokens tell records from others that have taken their offsets in the same topic. If
  // not, as on Kafka and by default, a partition that has lost its newest records differs only
  // until it has grown back: whoever gets kDiffers must remember that.
  virtual bool HistoryCoversRecords() const;

  // For work that would go to a background thread. False, as by default, tells the caller to use a
  // thread of its own. A backend that allows none returns true, and calls `step` until that returns
  // false: a Log without background threads in Maintain(), and in the harness inside this call.
  virtual bool RunWithoutThread(std::function<bool()> step);
};

ONCELOG_API std::ostream& operator<<(std::ostream& out, const TopicOptions& options);
ONCELOG_API std::ostream& operator<<(std::ostream& out, const Watermarks& watermarks);
ONCELOG_API std::ostream& operator<<(std::ostream& out, Continuity continuity);

}  // namespace oncelog

#endif  // ONCELOG_BACKEND_H_
