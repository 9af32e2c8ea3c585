// Reading records, alone or as a member of a group.
#ifndef ONCELOG_CONSUMER_H_
#define ONCELOG_CONSUMER_H_

#include <chrono>
#include <functional>
#include <iosfwd>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "oncelog/export.h"
#include "oncelog/records.h"
#include "oncelog/types.h"

namespace oncelog {

// Where to start in a partition that has no committed offset, or whose position was deleted or lies
// past the end. If the committed offset lies past the end, a member of the group replaces it by the
// new position before it reads on; under Assign(), its first commit does.
enum class OffsetReset {
  kEarliest,
  // A member skips only what was there when its group began to read the topic, also in a partition
  // that it inherits or that is added later. The members that one Backend made remember that
  // together, until the last is destroyed; nothing stores it.
  kLatest,
  kFail,  // Poll() gives kOffsetOutOfRange until Seek() chooses.
};

struct ONCELOG_API ConsumerOptions {
  std::string group = {};  // Empty: the consumer can only Assign(), and commits nothing.
  Isolation isolation = Isolation::kReadCommitted;
  OffsetReset reset = OffsetReset::kEarliest;
  int max_poll_records = 500;
  // Called from Poll() with all the partitions now held, whenever they have changed or were lost
  // and regained, before any record of the new assignment. It may call Seek().
  std::function<void(absl::Span<const TopicPartition>)> on_assignment = {};
  // Commits what earlier polls returned, every five seconds and on destruction: at least once.
  // Such a consumer's offsets cannot go into a transaction.
  bool auto_commit = false;
  // A member that joins with this id replaces the one that had it, whose calls then give kFenced.
  std::string instance_id = {};
  // A member that does not poll for so long loses its partitions, and rejoins at its next poll.
  // On Kafka it is at least six seconds, or "session.timeout.ms" if that is less.
  Duration max_poll_interval = std::chrono::minutes(5);

  // From Kafka's names; docs/kafka.md lists them. An unknown name, a bad value or a combination
  // that Kafka refuses gives kInvalidArgument.
  static absl::StatusOr<ConsumerOptions> From(const Properties& properties);
};

// For one thread at a time, except for Wakeup(). It may outlive its backend; its calls then give
// kClosed. Destroying it leaves the group.
class ONCELOG_API Consumer {
 public:
  virtual ~Consumer() = default;

  // Shares the topics' partitions with the group's other members, in place of what it read before.
  // Among members that read the same topics, each topic is shared evenly, and one member holds
  // partition N of all that are equally wide.
  // Errors: kUnknownTopic; kInvalidState without a group.
  virtual absl::Status Subscribe(std::vector<std::string> topics) = 0;

  // Reads exactly these partitions, from the group's offsets if it has any. Errors: kUnknownTopic.
  virtual absl::Status Assign(std::vector<TopicPartition> partitions) = 0;

  // Fills `records`, waiting up to `timeout` for the first. An empty result is no error. A
  // partition whose offset is pending in an open transaction waits for that transaction.
  //
  // Errors leave `records` empty: kOffsetOutOfRange under OffsetReset::kFail, and under any policy
  // if compaction removed a tombstone that this consumer had yet to reach (Seek() to go on);
  // kInvalidState before Subscribe() or Assign(); kFenced; kCorrupt; kIo. In a partition, it knows
  // only of tombstones removed since its first poll after gaining it, Seek() or Rewind().
  // After a Log's write has failed, it gives what was readable, and then kIo if more lies ahead.
  virtual absl::Status Poll(Duration timeout, Records& records) = 0;

  // Sets the next offset to read. Errors: kInvalidState unless the consumer holds the partition.
  virtual absl::Status Seek(const TopicPartition& partition, Offset offset) = 0;

  // Goes back to the committed offsets, else to where it started. Call it after every abort.
  // If that place was deleted, the reset policy applies; kLatest then passes no record that was
  // polled and is still there.
  virtual absl::Status Rewind() = 0;

  // The next offset to read in each partition held, leaving out those still waiting for one.
  // Positions move past markers and aborted records, so they reach the end.
  // Under kCommitOrder, commit and Seek() to these only, never a record's offset plus one: that
  // lies before the marker of the record's transaction, which would be read again.
  virtual absl::StatusOr<Offsets> Positions() = 0;

  // Whether all is read in every partition held. False while an open transaction holds it back.
  // Errors: kInvalidState before Subscribe() or Assign(); kIo as for Poll() after a failed write.
  virtual absl::StatusOr<bool> AtEnd() = 0;

  // Durably stores the positions as the group's offsets, outside any transaction.
  // Errors: kTransactionAborted, once, if a rebalance has just taken a partition with uncommitted
  // records, which its new owner reads again; kInvalidState without a group.
  virtual absl::Status Commit() = 0;

  // Polls give nothing of these partitions until Resume(); under kCommitOrder, nothing of any. A
  // paused partition stays held and keeps its position, and AtEnd() still counts it. The pause
  // outlasts Seek() and Rewind(), and any new assignment that has the partition too. Both calls are
  // repeatable, and may be made in on_assignment.
  // Errors change nothing: kInvalidState for one that is neither held nor paused, as amid a
  // rebalance; by default, kUnsupported from Pause().
  virtual absl::Status Pause(absl::Span<const TopicPartition> partitions);
  virtual absl::Status Resume(absl::Span<const TopicPartition> partitions);

  // The Poll() under way, or else the next, waits no longer for records, as if its time were up.
  // Several calls before that count as one. Safe from any thread, but not from a signal handler.
  // The thread that it wakes may destroy the consumer at once. By default it does nothing.
  virtual void Wakeup();

  // A descriptor for poll(), epoll or an event library, which is readable while Poll() has
  // something to give or to do: records, an error, a rebalance, a Wakeup(), or a duty that has
  // fallen due, such as keeping its place in the group. Answer with one Poll(Duration(0), records),
  // which may be empty. If more is left, that makes a new edge, so edge-triggered loops work too.
  //
  // Each call gives the same descriptor, which lasts as long as the consumer: do not read or close
  // it. On a read-only Log, one thread follows the writer while any consumer has one; without
  // background threads, the descriptor becomes readable every 10 ms instead. On Kafka, that poll
  // still waits for the cluster where it has to find a new position, or to commit automatically.
  // Errors: kUnavailable for lack of descriptors or threads; by default, kUnsupported.
  virtual absl::StatusOr<int> ReadyDescriptor();
};

ONCELOG_API std::ostream& operator<<(std::ostream& out, OffsetReset reset);

}  // namespace oncelog

#endif  // ONCELOG_CONSUMER_H_
