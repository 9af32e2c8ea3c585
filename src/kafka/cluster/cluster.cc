#include "kafka/cluster/cluster.h"

#include <algorithm>
#include <chrono>
#include <utility>

#include "base/checks.h"
#include "base/refusals.h"
#include "base/shortage.h"
#include "base/status.h"

namespace oncelog::kafka {
namespace {

constexpr Duration kMonitorInterval = std::chrono::seconds(2);
constexpr Duration kSilenceRemembered = std::chrono::seconds(30);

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

// One attempt's questions about topics. Nobody is asked about the same topic twice. The first view
// of each comes through `client`, which thereby learns the leaders.
class Cluster::Attempt {
 public:
  Attempt(const Cluster& cluster, const Client& client, Deadline part)
      : cluster_(cluster), client_(client), part_(part) {}

  absl::StatusOr<const View*> LookUp(const TopicPartition& partition) {
    const auto& [topic, number] = partition;
    if (!CheckTopicName(topic).ok()) return UnknownTopic(topic);
    if (!unconfirmed_.contains(topic)) {
      ASSIGN_OR_RETURN(View view, client_.ViewOf(topic, part_));
      RETURN_IF_ERROR(view.refusal);
      unconfirmed_[topic] = std::move(view);
    }
    const View& view = unconfirmed_[topic];
    if (view.partitions.contains(number)) return &view;
    ASSIGN_OR_RETURN(const ConfirmedView* const confirmed, Consult(topic));
    RETURN_IF_ERROR(confirmed->ConfirmLack(partition, view));
    if (view.partitions.empty()) return UnknownTopic(topic);
    return UnknownPartition(topic, number, view.partitions.size());
  }

  absl::StatusOr<int> LeaderOf(const TopicPartition& partition, const View& view) {
    const auto [leader, replicas] = view.partitions.at(partition.partition);
    if (replicas == 1 && leader >= 0) return leader;  // No other broker could answer for it.
    ASSIGN_OR_RETURN(const ConfirmedView* const confirmed, Consult(partition.topic));
    return confirmed->LeaderOf(partition);
  }

  // The client sends each request to the leader that it heard of last, from any broker and at any
  // moment. So that is checked before the requests, and where they went is checked afterwards.
  absl::StatusOr<Offsets> ListOffsets(absl::Span<const TopicPartition> partitions,
                                      std::int64_t time) {
    std::set<int> leaders;
    for (const TopicPartition& partition : partitions) {
      ASSIGN_OR_RETURN(const View* const view, LookUp(partition));
      ASSIGN_OR_RETURN(const int leader, LeaderOf(partition, *view));
      if (leader != view->LeaderOf(partition.partition)) return NoAgreedLeader(partition);
      leaders.insert(leader);
    }
    const std::int64_t before = client_.offset_requests();
    ASSIGN_OR_RETURN(Offsets offsets, AskOffsets(client_, partitions, time, part_));
    if (confirmed_.empty()) return offsets;
    const std::set<int> asked = client_.AskedForOffsetsSince(before);
    if (confirmed_.begin()->second.Approves(asked, leaders)) return offsets;
    return NoAgreedLeader(partitions.front());
  }

 private:
  absl::StatusOr<const ConfirmedView*> Consult(const std::string& topic) {
    if (!confirmed_.contains(topic)) {
      ASSIGN_OR_RETURN(ConfirmedView confirmed, cluster_.Consult(topic, part_));
      confirmed_.emplace(topic, std::move(confirmed));
    }
    return &confirmed_.at(topic);
  }

  const Cluster& cluster_;
  const Client& client_;
  const Deadline part_;
  std::map<std::string, View> unconfirmed_;         // By topic.
  std::map<std::string, ConfirmedView> confirmed_;  // By topic.
};

absl::StatusOr<std::shared_ptr<Cluster>> Cluster::Create(const Properties& properties) {
  ASSIGN_OR_RETURN(Settings settings, Settings::From(properties));
  RETURN_IF_ERROR(Client::CheckSettings(settings));
  std::shared_ptr<Cluster> cluster(new Cluster(std::move(settings)));
  ASSIGN_OR_RETURN(cluster->committed_,
                   cluster->NewClient({{"isolation.level", "read_committed"}}));
  ASSIGN_OR_RETURN(cluster->uncommitted_,
                   cluster->NewClient({{"isolation.level", "read_uncommitted"}}));
  const auto monitor = [self = cluster.get()] { self->MonitorBrokers(); };
  ASSIGN_OR_RETURN(cluster->monitor_, os::Thread::Start("oncelog-brokers", monitor));
  return cluster;
}

Cluster::~Cluster() {
  stopping_.store(1);
  stopping_.WakeAll();
}

void Cluster::MonitorBrokers() {
  const auto stopping = [this] { return stopping_ != 0; };
  while (true) {
    const os::Instant due = os::Now() + kMonitorInterval;
    while (!stopping() && os::Now() < due) stopping_.WaitWhile(0, due);
    if (stopping()) return;
    HadMemoryFor([&] {  // If not, the next round tries again.
      connections_.WakeWaiters();
      const Connections::LastKnown known = connections_.last_known();
      if (known.ever_listed.size() > 1 && !known.topic.empty()) {
        witnesses_.Review(known.topic, stopping);
      }
    });
  }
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
  Attempt attempt(*this, client, part);
  ASSIGN_OR_RETURN(const View* const view, attempt.LookUp(partition));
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
    Attempt attempt(*this, admin(), part);
    for (const TopicPartition& partition : partitions) {
      RETURN_IF_ERROR(attempt.LookUp(partition).status());
    }
    return absl::OkStatus();
  });
}

absl::StatusOr<int> Cluster::LeaderOf(const TopicPartition& partition, const View& view,
                                      Deadline part) const {
  return Attempt(*this, admin(), part).LeaderOf(partition, view);
}

absl::StatusOr<Offsets> Cluster::ListOffsets(absl::Span<const TopicPartition> partitions,
                                             Isolation isolation, std::int64_t time,
                                             Deadline deadline) const {
  if (partitions.empty()) return Offsets();
  const Client& client = isolation == Isolation::kReadCommitted ? *committed_ : *uncommitted_;
  return Retry(deadline, [&](Deadline part) {
    return Attempt(*this, client, part).ListOffsets(partitions, time);
  });
}

absl::StatusOr<Offsets> Cluster::OffsetsAt(absl::Span<const TopicPartition> partitions,
                                           Watermark mark, Deadline deadline) const {
  return ListOffsets(
      partitions, mark == Watermark::kEnd ? Isolation::kReadUncommitted : Isolation::kReadCommitted,
      mark == Watermark::kStart ? RD_KAFKA_OFFSET_BEGINNING : RD_KAFKA_OFFSET_END, deadline);
}

// A deposed leader's end is too low, never too high.
absl::StatusOr<bool> Cluster::Reaches(const TopicPartition& partition, Offset offset,
                                      Deadline deadline) const {
  if (offset <= 0) return true;
  absl::StatusOr<Offsets> end = AskOffsets(*uncommitted_, {partition}, RD_KAFKA_OFFSET_END,
                                           deadline.Within(kFirstAttemptTimeout));
  if (end.ok() && (*end)[partition] >= offset) return true;
  ASSIGN_OR_RETURN(Offsets confirmed, OffsetsAt({partition}, Watermark::kEnd, deadline));
  return confirmed[partition] >= offset;
}

// Each only rises, so asking in this order keeps them in order.
absl::StatusOr<Watermarks> Cluster::WatermarksOf(const TopicPartition& partition,
                                                 Deadline deadline) const {
  ASSIGN_OR_RETURN(Offsets start, OffsetsAt({partition}, Watermark::kStart, deadline));
  ASSIGN_OR_RETURN(Offsets stable, OffsetsAt({partition}, Watermark::kLastStable, deadline));
  ASSIGN_OR_RETURN(Offsets end, OffsetsAt({partition}, Watermark::kEnd, deadline));
  return Watermarks{
      .start = start[partition], .last_stable = stable[partition], .end = end[partition]};
}

absl::StatusOr<Offset> Cluster::OffsetForTime(const TopicPartition& partition, Timestamp at,
                                              Deadline deadline) const {
  ASSIGN_OR_RETURN(Offsets stable, OffsetsAt({partition}, Watermark::kLastStable, deadline));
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

std::set<int> Cluster::SilentOnGroups() {
  const std::lock_guard lock(mutex_);
  std::erase_if(silent_on_groups_, [](const auto& entry) { return entry.second.passed(); });
  std::set<int> silent;
  for (const auto& [broker, until] : silent_on_groups_) silent.insert(broker);
  return silent;
}

void Cluster::NoteAnswerOnGroups(int broker, bool answered) {
  const std::lock_guard lock(mutex_);
  if (answered) {
    silent_on_groups_.erase(broker);
  } else {
    silent_on_groups_.try_emplace(broker, kSilenceRemembered);
  }
}

std::vector<TopicPartition> PartitionsOf(const std::string& topic, int count) {
  std::vector<TopicPartition> partitions;
  for (int number = 0; number < count; ++number) partitions.push_back({topic, number});
  return partitions;
}

}  // namespace oncelog::kafka
