// What a backend shares with its producers and consumers: settings, and questions about partitions.
#ifndef ONCELOG_KAFKA_CLUSTER_CLUSTER_H_
#define ONCELOG_KAFKA_CLUSTER_CLUSTER_H_

#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "client/group_start.h"
#include "kafka/cluster/client.h"
#include "kafka/cluster/connections.h"
#include "kafka/cluster/views.h"
#include "kafka/cluster/witnesses.h"
#include "kafka/config/settings.h"
#include "kafka/rdkafka/deadline.h"
#include "oncelog/backend.h"
#include "os/sync.h"

namespace oncelog::kafka {

// The fields of Watermarks.
enum class Watermark { kStart, kLastStable, kEnd };

// Thread-safe. Calls with a `deadline` retry until it passes; those with a `part` are one attempt.
// No offset, and no lack of a topic, is taken on one broker's word: views.h has the rules.
class Cluster {
 public:
  static absl::StatusOr<std::shared_ptr<Cluster>> Create(const Properties& properties);
  ~Cluster();

  const Settings& settings() const { return settings_; }
  Deadline NewDeadline() const { return Deadline(settings_.api_timeout); }
  const Client& admin() const { return *committed_; }

  // A client that keeps away from brokers that are out of service. It must not outlive the cluster.
  absl::StatusOr<std::unique_ptr<Client>> NewClient(const Properties& own,
                                                    OnDeliveries on_deliveries = {}) const;

  // Producers and consumers keep the cluster alive, but stop working once the backend is gone.
  void Close() { closed_ = true; }
  absl::Status CheckOpen() const;

  // Counts this backend's changes to topics, so that its producers follow them at once.
  std::uint64_t topic_changes() const { return topic_changes_; }
  void NoteTopicChange() { ++topic_changes_; }

  client::GroupStarts& group_starts() { return group_starts_; }
  std::mutex& group_starts_mutex() { return group_starts_mutex_; }  // Also for each GroupStart.

  // OK once a broker answers.
  absl::Status Ping(Deadline deadline) const;

  // Errors, here and below: kUnknownTopic.
  absl::StatusOr<int> PartitionCount(std::string_view topic, Deadline deadline) const;
  absl::Status CheckExist(absl::Span<const TopicPartition> partitions, Deadline deadline) const;

  // A view that has the partition, from which `client` also learns the topic's leaders.
  absl::StatusOr<View> LookUp(const Client& client, const TopicPartition& partition,
                              Deadline part) const;

  // What the witnesses say now of a topic with a valid name, once any broker has answered.
  absl::StatusOr<ConfirmedView> Consult(const std::string& topic, Deadline part) const {
    return witnesses_.Consult(topic, part);
  }
  // The id of the partition's leader. `view` is believed if it shows no other replica.
  absl::StatusOr<int> LeaderOf(const TopicPartition& partition, const View& view,
                               Deadline part) const;

  // Whether the partition's end is at `offset` or beyond. A yes takes one request.
  absl::StatusOr<bool> Reaches(const TopicPartition& partition, Offset offset,
                               Deadline deadline) const;

  absl::StatusOr<Offsets> OffsetsAt(absl::Span<const TopicPartition> partitions, Watermark mark,
                                    Deadline deadline) const;
  absl::StatusOr<Watermarks> WatermarksOf(const TopicPartition& partition, Deadline deadline) const;
  absl::StatusOr<Offset> OffsetForTime(const TopicPartition& partition, Timestamp at,
                                       Deadline deadline) const;

  // Retries `ask`, which sends requests to a group's coordinator through the client it is given.
  using GroupRequest = absl::FunctionRef<absl::Status(const Client&, Deadline)>;
  absl::Status AskCoordinator(Deadline deadline, GroupRequest ask);

  // The brokers that have left a question about a group unanswered in the last half minute, and
  // have answered none since.
  std::set<int> SilentOnGroups();
  void NoteAnswerOnGroups(int broker, bool answered);

 private:
  explicit Cluster(Settings settings) : settings_(std::move(settings)) {}

  // `time` may be RD_KAFKA_OFFSET_BEGINNING or RD_KAFKA_OFFSET_END.
  absl::StatusOr<Offsets> ListOffsets(absl::Span<const TopicPartition> partitions,
                                      Isolation isolation, std::int64_t time,
                                      Deadline deadline) const;

  // Every two seconds, asks the witnesses who is in service, which blocks the others. That takes a
  // thread, because a client may wait for such a broker inside any call of librdkafka's, or between
  // calls. It only lets calls go on: what makes their answers right is in views.h.
  void MonitorBrokers();

  class Attempt;

  const Settings settings_;
  mutable Connections connections_;
  mutable Witnesses witnesses_{settings_, connections_};
  std::atomic<bool> closed_ = false;
  std::atomic<std::uint64_t> topic_changes_ = 0;
  std::mutex group_starts_mutex_;
  client::GroupStarts group_starts_;
  // A client's isolation level is fixed, and decides which end of a partition it is told.
  std::shared_ptr<const Client> committed_;
  std::shared_ptr<const Client> uncommitted_;
  std::mutex mutex_;
  std::shared_ptr<Client> for_groups_;
  std::map<int, Deadline> silent_on_groups_;  // Until when each is taken to be.
  os::Futex stopping_;                        // Becomes 1 on destruction.
  std::unique_ptr<os::Thread> monitor_;       // Last, so that it is joined first.
};

// The first `count` partitions of the topic.
std::vector<TopicPartition> PartitionsOf(const std::string& topic, int count);

}  // namespace oncelog::kafka

#endif  // ONCELOG_KAFKA_CLUSTER_CLUSTER_H_
