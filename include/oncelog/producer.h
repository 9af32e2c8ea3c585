// Writing records, with batching, retries and transactions taken care of.
#ifndef ONCELOG_PRODUCER_H_
#define ONCELOG_PRODUCER_H_

#include <chrono>
#include <functional>
#include <limits>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "oncelog/consumer.h"
#include "oncelog/export.h"
#include "oncelog/record.h"
#include "oncelog/types.h"

namespace oncelog {

struct ONCELOG_API ProducerOptions {
  // Set it to use transactions; every Send() must then be inside one.
  std::string transactional_id = {};
  // Whether the producer's own retries are deduplicated. Transactions need it.
  bool idempotent = true;
  Duration transaction_timeout = std::chrono::seconds(60);
  // How long a call keeps retrying before it gives up.
  Duration call_timeout = std::chrono::seconds(60);
  // How long a record may wait for others to share its batch.
  Duration linger = Duration(5);
  // Called once for each record that Send() accepted, in order within a partition, with its offset
  // or its error. It runs inside a call of the producer or its backend, or on a background thread,
  // never twice at once. It must not destroy the producer, or close or destroy the backend. In a
  // transaction, an offset is not yet a commit.
  std::function<void(const TopicPartition&, const absl::StatusOr<Offset>&)> on_delivery = {};
  std::optional<Compression> compression = {};  // None: as the topic says.
  int batch_bytes = 64 << 10;                   // A batch of this size goes without lingering.
  int retries = std::numeric_limits<int>::max();

  // From Kafka's names; docs/kafka.md lists them. An unknown name, a bad value or a combination
  // that Kafka refuses gives kInvalidArgument.
  static absl::StatusOr<ProducerOptions> From(const Properties& properties);
};

// Thread-safe. It may outlive its backend; its calls then give kClosed.
//
// A call that fails inside a transaction dooms it, so a commit never lacks a record: later calls
// give kTransactionAborted until AbortTransaction(). Once a call has found the producer itself
// fenced, every call gives kFenced. SendOffsetsToTransaction() also gives kFenced if a newer member
// took the consumer's instance id; that dooms only the transaction, and the producer can abort it.
class ONCELOG_API Producer {
 public:
  // Flushes plain records, and aborts an open transaction.
  virtual ~Producer() = default;

  // Copies the record into a batch; Flush(), on_delivery or the commit tells whether it was stored.
  // The first form places it by PartitionFor(key), and spreads records without a key.
  // Errors: kUnknownTopic; kTooLarge; kInvalidArgument for a null key in a compacted topic;
  // kInvalidState for a transactional producer outside a transaction; and the error of an earlier
  // batch, until Flush() has reported it.
  virtual absl::Status Send(std::string_view topic, const Record& record) = 0;
  virtual absl::Status Send(std::string_view topic, int partition, const Record& record) = 0;

  // Waits until all that was sent is durable and can be read, and its callbacks have run. Returns
  // the first error of any record since the last Flush(); outside a transaction such records are
  // not sent again (Remedy::kResend). Only one Flush() is told, so threads that share a producer
  // should use on_delivery.
  virtual absl::Status Flush() = 0;

  // Fences earlier holders of the transactional id and aborts their transaction. Call it once,
  // before reading offsets or bookmarks. Errors: kInvalidState without a transactional id.
  virtual absl::Status InitTransactions() = 0;

  // Errors: kInvalidState before InitTransactions() or inside a transaction; kFenced.
  virtual absl::Status BeginTransaction() = 0;

  // Makes the consumer's positions, or `offsets`, the group's offsets if the transaction commits.
  // Positions that it has already committed are left out. The consumer must come from the same
  // backend, and not be in use on another thread.
  // Errors: kTransactionAborted if it lost a partition with uncommitted records since it last
  // rewound, or does not hold one in `offsets`, or since it last polled or rewound has lost
  // that one and got it back, or had its topic replaced on a Log; kInvalidState if it has no group,
  // or auto_commit.
  virtual absl::Status SendOffsetsToTransaction(Consumer& consumer) = 0;
  virtual absl::Status SendOffsetsToTransaction(Consumer& consumer, const Offsets& offsets) = 0;

  // Sets a small value if the transaction commits: typically how far an outside source has been
  // read. Backend::Bookmark() reads it. Bookmarks never expire.
  virtual absl::Status SetBookmark(std::string_view name, std::string_view value) = 0;

  // Makes the transaction's records, offsets and bookmarks durable and visible, all or none.
  // After kOutcomeUnknown, call it again; an abort is refused until the outcome is known.
  // If that gives kIo or kClosed, only the offsets or bookmarks of the reopened log can tell.
  // After kTransactionAborted, call AbortTransaction() and do the work again.
  virtual absl::Status CommitTransaction() = 0;

  // Discards the transaction. It does not rewind consumers: call Consumer::Rewind().
  virtual absl::Status AbortTransaction() = 0;
};

}  // namespace oncelog

#endif  // ONCELOG_PRODUCER_H_
