// The librdkafka side of a producer: its sender, and the transaction calls on the sender's handle.
#ifndef ONCELOG_KAFKA_PRODUCER_SESSION_H_
#define ONCELOG_KAFKA_PRODUCER_SESSION_H_

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "kafka/cluster/cluster.h"
#include "kafka/producer/sender.h"
#include "oncelog/producer.h"

namespace oncelog::kafka {

// The order of the calls is the producer's concern. The const ones are thread-safe; of the others,
// only one may run at a time.
class ProducerSession {
 public:
  // Both must outlive it.
  ProducerSession(Cluster& cluster, const ProducerOptions& options)
      : cluster_(cluster), options_(options) {}

  // Makes a sender, in place of any earlier one. Nothing else may be called before it succeeds.
  absl::Status NewSender();

  // Null before NewSender(). Commit() and Abort() may replace it.
  std::shared_ptr<Sender> sender() const;

  // Whether the sender has failed for good, in a way that Abort() mends.
  bool NeedsNewSender() const { return IsMendable(sender()->client()); }

  // OK unless it has failed in a way that nothing mends.
  absl::Status CheckAlive() const;

  // After kUnavailable, each may be repeated.
  absl::Status Initialize(Deadline deadline);
  absl::Status Begin();
  absl::Status SendOffsets(const Offsets& offsets, const GroupMetadata& metadata,
                           Deadline deadline);
  absl::Status Commit(Deadline deadline, bool& needs_abort);
  absl::Status Abort(Deadline deadline);

  // Whether Commit() has replaced the sender since the last call. If so, the transaction that has
  // just begun must be aborted.
  bool TakeRestarted() { return std::exchange(restarted_, false); }

  // One short try at an abort, for a producer that is being destroyed.
  void Abandon(Deadline deadline);

 private:
  rd_kafka_t* handle() const { return sender()->client().get(); }
  bool IsMendable(const Client& client) const;
  absl::Status Check(rd_kafka_error_t* error, std::string_view what) const;
  absl::StatusOr<bool> LearnOutcome(Deadline deadline);  // Whether the transaction committed.
  absl::Status AbortOnThisSender(Deadline deadline);

  Cluster& cluster_;
  const ProducerOptions& options_;
  bool initialized_ = false;  // Of the present sender.
  std::atomic<bool> aborting_ = false;
  absl::Status given_up_commit_;  // Why librdkafka gave up, until the outcome is known.
  std::int64_t identity_requests_before_abort_ = 0;  // The abort that is to tell that outcome.
  std::atomic<bool> outcome_is_lost_ = false;
  bool restarted_ = false;
  bool forgotten_ = false;  // The coordinator has dropped the id, which went unused for too long.

  mutable std::mutex mutex_;
  std::shared_ptr<Sender> sender_;
};

}  // namespace oncelog::kafka

#endif  // ONCELOG_KAFKA_PRODUCER_SESSION_H_
