// A Consumer on librdkafka. Its polls are in poll.cc, and how it finds where to read in
// positions.cc.
#ifndef ONCELOG_KAFKA_CONSUMER_CONSUMER_H_
#define ONCELOG_KAFKA_CONSUMER_CONSUMER_H_

#include <cstdint>
#include <memory>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "client/consumer_places.h"
#include "client/group_start.h"
#include "kafka/admin/groups.h"
#include "kafka/cluster/cluster.h"
#include "kafka/consumer/pinger.h"
#include "kafka/consumer/session.h"
#include "oncelog/consumer.h"
#include "os/readiness.h"

namespace oncelog::kafka {

class KafkaConsumer final : public Consumer {
 public:
  static absl::StatusOr<std::unique_ptr<Consumer>> Create(std::shared_ptr<Cluster> cluster,
                                                          ConsumerOptions options);

  KafkaConsumer(std::shared_ptr<Cluster> cluster, ConsumerOptions options)
      : cluster_(std::move(cluster)), options_(std::move(options)) {}
  ~KafkaConsumer() override;

  absl::Status Subscribe(std::vector<std::string> topics) override;
  absl::Status Assign(std::vector<TopicPartition> partitions) override;
  absl::Status Poll(Duration timeout, Records& records) override;
  absl::Status Seek(const TopicPartition& partition, Offset offset) override;
  absl::Status Rewind() override;
  absl::StatusOr<Offsets> Positions() override;
  absl::StatusOr<bool> AtEnd() override;
  absl::Status Commit() override;
  absl::Status Pause(absl::Span<const TopicPartition> partitions) override {
    return SetPaused(partitions, true);
  }
  absl::Status Resume(absl::Span<const TopicPartition> partitions) override {
    return SetPaused(partitions, false);
  }
  void Wakeup() override;
  absl::StatusOr<int> ReadyDescriptor() override;

  const Cluster& cluster() const { return *cluster_; }

  // Has `send` put `offsets`, or the positions if that is null, into a transaction, if this
  // consumer may commit them.
  using SendOffsets = absl::FunctionRef<absl::Status(const Offsets&, const GroupMetadata&)>;
  absl::Status CommitThrough(SendOffsets send, const Offsets* offsets);

 private:
  static constexpr Duration kPendingOffsetsPause{20};
  // Kafka does not tell a topic's incarnation, and a rebalance takes every partition before it
  // gives any, so one generation serves for all.
  static constexpr client::Lease kFromGroup = {.generation = 1};
  static constexpr client::Lease kFromAssign = {};
  // A partition that does not come straight back may belong to a new topic by the time that it
  // does.
  static bool AnyIncarnation(std::uint64_t /*incarnation*/) { return true; }

  struct Cursor {
    Offset next = 0;
  };
  struct Place : client::Place<Cursor> {
    absl::Status refusal = {};  // Why it cannot be read until the next Seek() or Rewind().
  };

  absl::Status CheckUsable() const;
  absl::Status CheckGroup() const;
  absl::Status Restart(const std::vector<std::string>& topics);
  void ReplaceSession(std::unique_ptr<ConsumerSession> session);
  void Reassign(absl::Span<const TopicPartition> partitions, client::Lease lease);
  void Release();
  void CommitIfAutomatic();
  void NoteCommitted(const Offsets* offsets);
  absl::Status SetPaused(absl::Span<const TopicPartition> partitions, bool paused);

  // Finds a position for each partition that lacks one, unless its offset is pending.
  absl::Status FindPositions();
  void MoveTo(Place& place, Offset offset);
  absl::StatusOr<GroupAdmin::Stored> StoredOffsets(absl::Span<const TopicPartition> partitions);
  // Tells `group_start_`, if there is one, where the topics end that it has not heard of.
  absl::Status NoteReading();
  // Where the reset policy starts to read these.
  absl::StatusOr<Offsets> OffsetsByPolicy(absl::Span<const TopicPartition> partitions);
  absl::Status OnOutOfRange(Place& place);
  absl::Status ResetUnwritten(Place& place, const Watermarks& marks);

  absl::Status PollUntil(Deadline deadline, Records& records);
  absl::Status PollOnce(Deadline deadline, Records& records);
  void Announce();
  void OnRebalance(rd_kafka_event_t& event);
  absl::Status OnError(rd_kafka_event_t& event);
  // Leaves the descriptor readable if a poll has anything to give or to do, else until one has.
  void UpdateReadiness();

  const std::shared_ptr<Cluster> cluster_;
  const ConsumerOptions options_;
  os::Readiness readiness_;   // The session raises it, so it must outlive that.
  std::mutex session_mutex_;  // Held to replace the session, and all through Wakeup().
  std::unique_ptr<ConsumerSession> session_;
  client::ConsumerPlaces<Place> places_;
  std::shared_ptr<client::GroupStart>
      group_start_;            // Only for a member under OffsetReset::kLatest.
  bool assigned_ = false;      // False while the group is deciding.
  bool unannounced_ = false;   // on_assignment is due.
  bool must_refetch_ = false;  // A position has jumped, so what was fetched ahead is useless.
  Deadline next_placing_;
  Deadline next_auto_commit_;
  Pinger pinger_{*cluster_, readiness_};
  Deadline next_poll_;  // A member must poll to keep its partitions.
};

}  // namespace oncelog::kafka

#endif  // ONCELOG_KAFKA_CONSUMER_CONSUMER_H_
