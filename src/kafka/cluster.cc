#include "kafka/cluster.h"

#include <algorithm>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "base/refusals.h"
#include "base/status.h"

namespace oncelog::kafka {
namespace {

// Asks the leaders that `client` has last heard of. librdkafka's own watermark query takes one
// partition, and can outlast its timeout.
absl::StatusOr<Offsets> AskOffsets(const Client& client,
                                   absl::Span<const TopicPartition> partitions, std::int64_t time,
                                   Deadline part) {
  const PartitionList list = ToList(partitions, time);
  Code code = rd_kafka_offsets_for_times(client.get(), list.get(), part.ms());
  if (code == RD_KAFKA_RESP_ERR_NO_ERROR) code = FirstError(list.get());
  // The partitions exist, so it is their leader that has yet to hear of them.
  if (MeaningOf(code).error == Error::kUnknownTopic) code = RD_KAFKA_RESP_ERR_LEADER_NOT_AVAILABLE;
  Offsets offsets;
  for (const auto& entry : Entries(list.get())) {
    offsets[{entry.topic, entry.partition}] = entry.offset;
    const bool unanswered = code == RD_KAFKA_RESP_ERR_NO_ERROR && time < 0 && entry.offset < 0;
    if (unanswered) code = RD_KAFKA_RESP_ERR_OFFSET_NOT_AVAILABLE;
  }
  RETURN_IF_ERROR(client.Check(code, "look up offsets"));
  return offsets;
}

}  // namespace

// One attempt's questions about topics. No broker is asked about the same topic twice, and the
// clients that ask are those of `isolation`, which thereby learn the leaders.
class Cluster::Inquiry {
 public:
  Inquiry(const Cluster& cluster, const Client& client, Deadline part,
          Isolation isolation = Isolation::kReadCommitted)
      : cluster_(cluster), client_(client), part_(part), isolation_(isolation) {}

  absl::StatusOr<const View*> LookUp(const TopicPartition& partition) {
    const auto& [topic, number] = partition;
    ASSIGN_OR_RETURN(const View* const view, Ask(kAnyBroker, topic));
    if (view->partitions.contains(number)) return view;
    RETURN_IF_ERROR(ConfirmLack(partition, *view, AskAbout(topic)));
    if (view->partitions.empty()) return UnknownTopic(topic);
    return UnknownPartition(topic, number, view->partitions.size());
  }

  absl::StatusOr<Broker> LeaderOf(const TopicPartition& partition, const View& view) {
    const auto& [leader, replicas] = view.partitions.at(partition.partition);
    if (replicas.size() == 1 && leader >= 0) return Broker{leader};
    return ConfirmLeader(partition, view, AskAbout(partition.topic));
  }

 private:
  static constexpr const char* kAnyBroker = "";

  absl::StatusOr<const View*> Ask(const std::string& address, const std::string& topic) {
    if (const auto found = views_.find({address, topic}); found != views_.end()) {
      return &found->second;
    }
    std::shared_ptr<const Client> pinned;
    if (address != kAnyBroker) {
      ASSIGN_OR_RETURN(pinned, cluster_.pinned_.For(address, isolation_));
    }
    ASSIGN_OR_RETURN(View view, (pinned ? *pinned : client_).ViewOf(topic, part_));
    RETURN_IF_ERROR(view.refusal);
    return &(views_[{address, topic}] = std::move(view));
  }

  AskBroker AskAbout(const std::string& topic) {
    return [this, &topic](const std::string& address) { return Ask(address, topic); };
  }

  const Cluster& cluster_;
  const Client& client_;
  const Deadline part_;
  const Isolation isolation_;
  std::map<std::pair<std::string, std::string>, View> views_;  // By address and topic.
};

absl::StatusOr<std::shared_ptr<Cluster>> Cluster::Create(const Properties& properties) {
  ASSIGN_OR_RETURN(Settings settings, Settings::From(properties));
  std::shared_ptr<Cluster> cluster(new Cluster(std::move(settings)));
  ASSIGN_OR_RETURN(cluster->committed_,
                   cluster->NewClient({{"isolation.level", "read_committed"}}));
  ASSIGN_OR_RETURN(cluster->uncommitted_,
                   cluster->NewClient({{"isolation.level", "read_uncommitted"}}));
  RETURN_IF_ERROR(cluster->roll_call_.Start());
  return cluster;
}

absl::StatusOr<std::unique_ptr<Client>> Cluster::NewClient(const Properties& own,
                                                           OnDeliveries on_deliveries) const {
  return Client::Create(settings_, own,
                        {.connections = &connections_, .on_deliveries = std::move(on_deliveries)});
}

absl::Status Cluster::CheckOpen() const {
  if (!closed_) return absl::OkStatus();
  return Fail(Error::kClosed, "the Kafka backend was destroyed; connect again");
}

absl::Status Cluster::Ping(Deadline deadline) const {
  const auto ask = [&](Deadline part) { return admin().ViewOf(settings_.bookmark_topic, part); };
  absl::Status status = Retry(deadline, ask).status();
  return ErrorOf(status) == Error::kUnavailable ? status : absl::OkStatus();
}

absl::StatusOr<View> Cluster::LookUp(const Client& client, const TopicPartition& partition,
                                     Deadline part) const {
  Inquiry inquiry(*this, client, part);
  ASSIGN_OR_RETURN(const View* const view, inquiry.LookUp(partition));
  return *view;
}

absl::StatusOr<int> Cluster::PartitionCount(std::string_view topic, Deadline deadline) const {
  const TopicPartition first = {std::string(topic), 0};
  ASSIGN_OR_RETURN(const View view,
                   Retry(deadline, [&](Deadline part) { return LookUp(admin(), first, part); }));
  return view.partition_count();
}

absl::Status Cluster::CheckExist(absl::Span<const TopicPartition> partitions,
                                 Deadline deadline) const {
  return Retry(deadline, [&](Deadline part) -> absl::Status {
    Inquiry inquiry(*this, admin(), part);
    for (const TopicPartition& partition : partitions) {
      RETURN_IF_ERROR(inquiry.LookUp(partition).status());
    }
    return absl::OkStatus();
  });
}

absl::StatusOr<Broker> Cluster::LeaderOf(const TopicPartition& partition, const View& view,
                                         Deadline part) const {
  return Inquiry(*this, admin(), part).LeaderOf(partition, view);
}

absl::StatusOr<std::shared_ptr<const Client>> Cluster::ClientOf(const Broker& leader,
                                                                Isolation isolation) const {
  if (!leader.address.empty()) return pinned_.For(leader.address, isolation);
  return isolation == Isolation::kReadCommitted ? committed_ : uncommitted_;
}

absl::StatusOr<Offsets> Cluster::ListOffsets(absl::Span<const TopicPartition> partitions,
                                             Isolation isolation, std::int64_t time,
                                             Deadline deadline) const {
  return Retry(deadline, [&](Deadline part) -> absl::StatusOr<Offsets> {
    ASSIGN_OR_RETURN(const std::shared_ptr<const Client> any, ClientOf({}, isolation));
    Inquiry inquiry(*this, *any, part, isolation);
    std::map<std::string, std::vector<TopicPartition>> by_leader;
    for (const TopicPartition& partition : partitions) {
      ASSIGN_OR_RETURN(const View* const view, inquiry.LookUp(partition));
      ASSIGN_OR_RETURN(const Broker leader, inquiry.LeaderOf(partition, *view));
      by_leader[leader.address].push_back(partition);
    }
    Offsets offsets;
    for (const auto& [address, led] : by_leader) {
      ASSIGN_OR_RETURN(const auto client, ClientOf({.address = address}, isolation));
      ASSIGN_OR_RETURN(Offsets found, AskOffsets(*client, led, time, part));
      offsets.merge(found);
    }
    return offsets;
  });
}

absl::StatusOr<Offsets> Cluster::Marks(absl::Span<const TopicPartition> partitions, Mark mark,
                                       Deadline deadline) const {
  return ListOffsets(
      partitions, mark == Mark::kEnd ? Isolation::kReadUncommitted : Isolation::kReadCommitted,
      mark == Mark::kStart ? RD_KAFKA_OFFSET_BEGINNING : RD_KAFKA_OFFSET_END, deadline);
}

// A deposed leader's end is too low, never too high.
absl::StatusOr<bool> Cluster::Reaches(const TopicPartition& partition, Offset offset,
                                      Deadline deadline) const {
  if (offset <= 0) return true;
  absl::StatusOr<Offsets> end =
      AskOffsets(*uncommitted_, {partition}, RD_KAFKA_OFFSET_END, deadline.Within(kFirstPatience));
  if (end.ok() && (*end)[partition] >= offset) return true;
  ASSIGN_OR_RETURN(Offsets confirmed, Marks({partition}, Mark::kEnd, deadline));
  return confirmed[partition] >= offset;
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
  ASSIGN_OR_RETURN(Offsets found,
                   ListOffsets({partition}, Isolation::kReadCommitted, time, deadline));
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
        ASSIGN_OR_RETURN(for_groups_, NewClient(own));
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
