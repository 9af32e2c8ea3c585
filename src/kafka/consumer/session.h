// The librdkafka side of a consumer, for one Subscribe() or Assign().
#ifndef ONCELOG_KAFKA_CONSUMER_SESSION_H_
#define ONCELOG_KAFKA_CONSUMER_SESSION_H_

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "kafka/cluster/client.h"
#include "kafka/cluster/cluster.h"
#include "oncelog/consumer.h"
#include "oncelog/records.h"
#include "os/readiness.h"

namespace oncelog::kafka {

// What one Read() found besides the records.
struct ReadResult {
  Offsets after_records = {};
  Offsets after_markers = {};
  Event other = nullptr;     // An error or a rebalance. It never comes together with records.
  absl::Status damage = {};  // It stopped at a record that cannot be decoded.
};

// The partition and offset that an error is about, if it is about one.
std::optional<Offsets::value_type> SubjectOf(rd_kafka_event_t& event);

// It fetches only from offsets that it is given: where to start is the consumer's decision.
// For one thread at a time.
class ConsumerSession {
 public:
  // Joins the group if there are `topics`. It raises `readiness` when an event comes and none was
  // waiting. That and `cluster` must outlive the session.
  static absl::StatusOr<std::unique_ptr<ConsumerSession>> Open(
      const Cluster& cluster, const ConsumerOptions& options,
      const std::vector<std::string>& topics, os::Readiness& readiness);

  ~ConsumerSession();  // Leaves the group.

  const Client& client() const { return *client_; }
  bool subscribed() const { return subscribed_; }
  Duration poll_interval() const { return poll_interval_; }  // The longest that a member may take.

  bool HasEvents() const {
    return put_back_ != nullptr || rd_kafka_queue_length(events_.get()) > 0;
  }
  // Ends the wait of the Read() under way, or else of the next. For any thread.
  void Interrupt() const { rd_kafka_queue_yield(events_.get()); }

  // Waits for one event, and adds the records of all that are then ready. None if nothing comes.
  std::optional<ReadResult> Read(Deadline deadline, int max_records, Records& records);

  // What an error event means to the caller of Poll(): OK if it passes by itself.
  absl::Status StatusOf(rd_kafka_event_t& error, const ConsumerOptions& options) const;

  // The answers to a rebalance. The group waits for them.
  void AcceptAssignment();
  void ReleaseAssignment();

  // Drops what was fetched ahead, and fetches these partitions from these offsets.
  absl::Status FetchFrom(const Offsets& offsets);

  // Who we were to the group when it gave us our partitions, so that the coordinator refuses our
  // offsets once it has given them to another. librdkafka's own idea is blank after a loss, and a
  // blank one is not checked.
  const GroupMetadata& group_metadata() const { return group_metadata_; }

  // kTransactionAborted if the partitions are known to be lost.
  absl::Status CheckStillMember() const;

  absl::Status Commit(const Offsets& offsets, Deadline deadline);

 private:
  ConsumerSession() = default;
  Event Next(int wait_ms);  // Null if none comes in time.
  void AddTrailingMarkers(ReadResult& result) const;
  void Leave();
  void EmptyPartitionQueues();

  std::unique_ptr<Client> client_;  // First, because it must outlive the others.
  Queue events_;
  std::map<TopicPartition, Queue> partition_queues_;
  Event put_back_;  // Comes before those in the queue.
  GroupMetadata group_metadata_;
  bool subscribed_ = false;
  Duration poll_interval_ = {};
};

}  // namespace oncelog::kafka

#endif  // ONCELOG_KAFKA_CONSUMER_SESSION_H_
