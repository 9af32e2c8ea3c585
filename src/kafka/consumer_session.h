// The librdkafka side of a consumer, for one Subscribe() or Assign().
#ifndef ONCELOG_KAFKA_CONSUMER_SESSION_H_
#define ONCELOG_KAFKA_CONSUMER_SESSION_H_

#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "kafka/client.h"
#include "kafka/cluster.h"
#include "oncelog/consumer.h"

namespace oncelog::kafka {

// It fetches only from offsets that it is given: where to start is the consumer's decision.
// For one thread at a time.
class ConsumerSession {
 public:
  // Joins the group if there are `topics`. `cluster` must outlive the session.
  static absl::StatusOr<std::unique_ptr<ConsumerSession>> Open(
      const Cluster& cluster, const ConsumerOptions& options,
      const std::vector<std::string>& topics);

  ~ConsumerSession();  // Leaves the group.

  const Client& client() const { return *client_; }
  bool subscribed() const { return subscribed_; }

  // The next record, end of a partition, error or rebalance; null if none comes in time.
  Event Next(int wait_ms);

  // Makes `event` the next one again.
  void PutBack(Event event) { put_back_ = std::move(event); }

  // The answers to a rebalance. The group waits for them.
  void AcceptAssignment();
  void ReleaseAssignment();

  // Drops what was fetched ahead, and fetches these partitions from these offsets.
  absl::Status FetchFrom(const Offsets& offsets);

  // The offsets after what Next() has passed, markers included. Ask only about partitions that
  // gave a record since FetchFrom(): the others' may be from before it.
  Offsets Passed(absl::Span<const TopicPartition> partitions) const;

  // Who we were to the group when it gave us our partitions, so that the coordinator refuses our
  // offsets once it has given them to another. librdkafka's own idea is blank after a loss, and a
  // blank one is not checked.
  const Membership& membership() const { return membership_; }

  // kTransactionAborted if the partitions are known to be lost.
  absl::Status CheckStillMember() const;

  absl::Status Commit(const Offsets& offsets, Deadline deadline);

 private:
  ConsumerSession() = default;
  void Leave();
  void EmptyPartitionQueues();

  std::unique_ptr<Client> client_;  // First, because it must outlive the others.
  Queue events_;
  std::map<TopicPartition, Queue> partition_queues_;
  Event put_back_;
  Membership membership_;
  bool subscribed_ = false;
};

}  // namespace oncelog::kafka

#endif  // ONCELOG_KAFKA_CONSUMER_SESSION_H_
