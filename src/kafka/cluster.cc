#include "kafka/cluster.h"

#include <algorithm>
#include <map>
#include <string>
#include <utility>

#include "base/status.h"

namespace oncelog::kafka {
namespace {

// One attempt. It also brings the client's knowledge of the leaders up to date.
absl::Status LookUpPartitions(const Client& client, absl::Span<const TopicPartition> partitions,
                              Deadline deadline) {
  std::map<std::string_view, int> counts;
  for (const auto& [topic, partition] : partitions) {
    if (!counts.contains(topic)) {
      ASSIGN_OR_RETURN(counts[topic], client.PartitionCount(topic, deadline));
    }
    RETURN_IF_ERROR(CheckPartition(topic, partition, counts[topic]));
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::shared_ptr<Cluster>> Cluster::Create(const Properties& properties) {
  ASSIGN_OR_RETURN(Settings settings, Settings::From(properties));
  std::shared_ptr<Cluster> cluster(new Cluster(std::move(settings)));
  ASSIGN_OR_RETURN(cluster->committed_,
                   Client::Create(cluster->settings_, {{"isolation.level", "read_committed"}}));
  ASSIGN_OR_RETURN(cluster->uncommitted_,
                   Client::Create(cluster->settings_, {{"isolation.level", "read_uncommitted"}}));
  return cluster;
}

absl::Status Cluster::CheckOpen() const {
  if (!closed_) return absl::OkStatus();
  return Fail(Error::kClosed, "the Kafka backend was destroyed; connect again");
}

absl::Status Cluster::Ping(Deadline deadline) const {
  absl::Status status = PartitionCount(settings_.bookmark_topic, deadline).status();
  return ErrorOf(status) == Error::kUnavailable ? status : absl::OkStatus();
}

absl::StatusOr<int> Cluster::PartitionCount(std::string_view topic, Deadline deadline) const {
  return Retry(deadline, [&](Deadline part) { return admin().PartitionCount(topic, part); });
}

absl::Status Cluster::CheckExist(absl::Span<const TopicPartition> partitions,
                                 Deadline deadline) const {
  return Retry(deadline,
               [&](Deadline part) { return LookUpPartitions(admin(), partitions, part); });
}

// `time` may be RD_KAFKA_OFFSET_BEGINNING or RD_KAFKA_OFFSET_END. librdkafka's own watermark query
// takes one partition, and can outlast its timeout.
absl::StatusOr<Offsets> Cluster::ListOffsets(const Client& client,
                                             absl::Span<const TopicPartition> partitions,
                                             std::int64_t time, Deadline deadline) const {
  if (partitions.empty()) return Offsets();
  return Retry(deadline, [&](Deadline part) -> absl::StatusOr<Offsets> {
    RETURN_IF_ERROR(LookUpPartitions(client, partitions, part));
    const PartitionList list = ToList(partitions, time);
    Code code = rd_kafka_offsets_for_times(client.get(), list.get(), part.ms());
    if (code == RD_KAFKA_RESP_ERR_NO_ERROR) code = FirstError(list.get());
    // The partitions exist, so it is their leader that has yet to hear of them.
    if (MeaningOf(code).error == Error::kUnknownTopic) {
      code = RD_KAFKA_RESP_ERR_LEADER_NOT_AVAILABLE;
    }
    Offsets offsets;
    for (const auto& entry : Entries(list.get())) {
      offsets[{entry.topic, entry.partition}] = entry.offset;
      const bool unanswered = code == RD_KAFKA_RESP_ERR_NO_ERROR && time < 0 && entry.offset < 0;
      if (unanswered) code = RD_KAFKA_RESP_ERR_OFFSET_NOT_AVAILABLE;
    }
    RETURN_IF_ERROR(client.Check(code, "look up offsets"));
    return offsets;
  });
}

absl::StatusOr<Offsets> Cluster::Marks(absl::Span<const TopicPartition> partitions, Mark mark,
                                       Deadline deadline) const {
  return ListOffsets(mark == Mark::kEnd ? *uncommitted_ : *committed_, partitions,
                     mark == Mark::kStart ? RD_KAFKA_OFFSET_BEGINNING : RD_KAFKA_OFFSET_END,
                     deadline);
}

// Each only rises, so asking in this order keeps them in order.
absl::StatusOr<Watermarks> Cluster::WatermarksOf(const TopicPartition& partition,
                                                 Deadline deadline) const {
  ASSIGN_OR_RETURN(Offsets start, Marks({partition}, Mark::kStart, deadline));
  ASSIGN_OR_RETURN(Offsets stable, Marks({partition}, Mark::kLastStable, deadline));
  ASSIGN_OR_RETURN(Offsets end, Marks({partition}, Mark::kEnd, deadline));
  return Watermarks{
      .start = start[partition], .last_stable = stable[partition], .end = end[partition]};
}

absl::StatusOr<Offset> Cluster::OffsetForTime(const TopicPartition& partition, Timestamp at,
                                              Deadline deadline) const {
  ASSIGN_OR_RETURN(Offsets stable, Marks({partition}, Mark::kLastStable, deadline));
  const std::int64_t time = std::max<std::int64_t>(at.time_since_epoch().count(), 0);
  ASSIGN_OR_RETURN(Offsets found, ListOffsets(*committed_, {partition}, time, deadline));
  return found[partition] >= 0 ? found[partition] : stable[partition];
}

// librdkafka remembers a coordinator for admin requests long after it has moved, so a client that
// has failed is replaced.
absl::Status Cluster::AskCoordinator(Deadline deadline, GroupRequest ask) {
  return Retry(deadline, [&](Deadline part) -> absl::Status {
    RETURN_IF_ERROR(Ping(part));
    std::shared_ptr<Client> client;
    {
      const std::lock_guard lock(mutex_);
      if (for_groups_ == nullptr) {
        // It never joins. But librdkafka 2.0 crashes if a client without a group asks for offsets
        // and is told that the coordinator has moved or is not ready.
        const Properties own = {{"group.id", kNoGroup}, {"enable.auto.commit", "false"}};
        ASSIGN_OR_RETURN(for_groups_, Client::Create(settings_, own));
      }
      client = for_groups_;
    }
    absl::Status status = ask(*client, part);
    if (ErrorOf(status) == Error::kUnavailable) {
      const std::lock_guard lock(mutex_);
      if (for_groups_ == client) for_groups_.reset();
    }
    return status;
  });
}

}  // namespace oncelog::kafka
