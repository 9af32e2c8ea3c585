// What a backend shares with its producers and consumers: settings, and questions about partitions.
#ifndef ONCELOG_KAFKA_CLUSTER_H_
#define ONCELOG_KAFKA_CLUSTER_H_

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "kafka/client.h"
#include "kafka/deadline.h"
#include "kafka/settings.h"
#include "oncelog/backend.h"

namespace oncelog::kafka {

// Thread-safe. Calls with a deadline retry until it passes.
class Cluster {
 public:
  enum class Mark { kStart, kLastStable, kEnd };

  static absl::StatusOr<std::shared_ptr<Cluster>> Create(const Properties& properties);

  const Settings& settings() const { return settings_; }
  Deadline NewDeadline() const { return Deadline(settings_.api_timeout); }
  const Client& admin() const { return *committed_; }

  // Producers and consumers keep the cluster alive, but stop working once the backend is gone.
  void Close() { closed_ = true; }
  absl::Status CheckOpen() const;

  // Counts this backend's changes to topics, so that its producers follow them at once.
  std::uint64_t topic_changes() const { return topic_changes_; }
  void NoteTopicChange() { ++topic_changes_; }

  // OK once a broker answers.
  absl::Status Ping(Deadline deadline) const;

  // Errors, here and below: kUnknownTopic.
  absl::StatusOr<int> PartitionCount(std::string_view topic, Deadline deadline) const;
  absl::Status CheckExist(absl::Span<const TopicPartition> partitions, Deadline deadline) const;

  absl::StatusOr<Offsets> Marks(absl::Span<const TopicPartition> partitions, Mark mark,
                                Deadline deadline) const;
  absl::StatusOr<Watermarks> WatermarksOf(const TopicPartition& partition, Deadline deadline) const;
  absl::StatusOr<Offset> OffsetForTime(const TopicPartition& partition, Timestamp at,
                                       Deadline deadline) const;

  // Retries `ask`, which sends requests to a group's coordinator through the client it is given.
  using GroupRequest = absl::FunctionRef<absl::Status(const Client&, Deadline)>;
  absl::Status AskCoordinator(Deadline deadline, GroupRequest ask);

 private:
  explicit Cluster(Settings settings) : settings_(std::move(settings)) {}

  absl::StatusOr<Offsets> ListOffsets(const Client& client,
                                      absl::Span<const TopicPartition> partitions,
                                      std::int64_t time, Deadline deadline) const;

  const Settings settings_;
  std::atomic<bool> closed_ = false;
  std::atomic<std::uint64_t> topic_changes_ = 0;
  // A client's isolation level is fixed, and decides which end of a partition it is told.
  std::unique_ptr<Client> committed_;
  std::unique_ptr<Client> uncommitted_;
  std::mutex mutex_;
  std::shared_ptr<Client> for_groups_;
};

}  // namespace oncelog::kafka

#endif  // ONCELOG_KAFKA_CLUSTER_H_
