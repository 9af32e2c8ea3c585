// A Consumer on librdkafka.
#ifndef ONCELOG_KAFKA_CONSUMER_H_
#define ONCELOG_KAFKA_CONSUMER_H_

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "client/group_start.h"
#include "kafka/cluster.h"
#include "kafka/consumer_session.h"
#include "kafka/holdings.h"
#include "oncelog/consumer.h"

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

  const Cluster& cluster() const { return *cluster_; }

  // Has `send` put `offsets`, or the positions if that is null, into a transaction, if this
  // consumer may commit them.
  using SendOffsets = absl::FunctionRef<absl::Status(const Offsets&, const Membership&)>;
  absl::Status HandOver(const Offsets* offsets, SendOffsets send);

 private:
  absl::Status CheckUsable() const;
  absl::Status CheckGroup() const;
  absl::Status Restart(const std::vector<std::string>& topics);
  void Hold(absl::Span<const TopicPartition> partitions);
  void Release();
  void CommitIfAutomatic();

  // Finds a position for each partition that lacks one, unless its offset is pending.
  absl::Status Place();
  // Tells `group_start_`, if there is one, where these partitions' topics end.
  absl::Status NoteReading(absl::Span<const TopicPartition> partitions);
  // Where the reset policy starts to read these.
  absl::StatusOr<Offsets> OffsetsByPolicy(const std::vector<TopicPartition>& partitions);

  absl::Status PollOnce(Deadline deadline, Records& records);
  // A silence of this length, and a ping that takes as long, together make the API's timeout.
  Duration PingInterval() const { return cluster_->settings().api_timeout / 2; }
  absl::Status CheckReachable();
  void Announce();
  void OnRebalance(rd_kafka_event_t& event);
  absl::Status OnError(rd_kafka_event_t& event);
  absl::Status OnOutOfRange(const TopicPartition& partition);
  absl::Status ResetUnwritten(const TopicPartition& partition, Offset position,
                              const Watermarks& marks);

  const std::shared_ptr<Cluster> cluster_;
  const ConsumerOptions options_;
  std::unique_ptr<ConsumerSession> session_;
  Holdings holdings_;
  std::shared_ptr<client::GroupStart>
      group_start_;  // Only for a member under OffsetReset::kLatest.
  // Of the partitions that a rebalance under way has taken. One that comes back without a committed
  // offset must not start at a later end.
  Offsets released_origins_;
  bool assigned_ = false;          // False while the group is deciding.
  bool unannounced_ = false;       // on_assignment is due.
  bool lost_uncommitted_ = false;  // Since the last Rewind().
  Deadline next_placing_;
  Deadline next_auto_commit_;
  Deadline next_ping_;
};

}  // namespace oncelog::kafka

#endif  // ONCELOG_KAFKA_CONSUMER_H_
