#include "kafka/producer/bookmarks.h"

#include <algorithm>
#include <cstddef>

#include "base/checks.h"
#include "base/status.h"
#include "kafka/admin/topics.h"
#include "kafka/consumer/consumer.h"
#include "oncelog/limits.h"

namespace oncelog::kafka {
namespace {

constexpr std::size_t kRecordOverhead = 128;  // No less than a batch of one record adds.

// Reads on to the present end of the partition, and keeps the newest value of `name`.
absl::Status ScanBookmarks(Cluster& cluster, Consumer& consumer, const TopicPartition& partition,
                           std::string_view name, Deadline deadline,
                           std::optional<std::string>& value) {
  ASSIGN_OR_RETURN(Offsets end, cluster.OffsetsAt({partition}, Watermark::kEnd, deadline));
  Records records;
  while (true) {
    ASSIGN_OR_RETURN(Offsets positions, consumer.Positions());
    if (positions[partition] >= end[partition]) return absl::OkStatus();
    if (deadline.passed()) {
      return Fail(Error::kUnavailable,
                  "cannot read the bookmark %s: topic %s cannot be read past offset %d, as when a "
                  "transaction is open there; try again once that has ended or timed out",
                  Quoted(name), Quoted(partition.topic), positions[partition]);
    }
    RETURN_IF_ERROR(consumer.Poll(Duration(10), records));
    for (const StoredRecord& record : records) {
      if (record.key == name) value = record.value;
    }
  }
}

}  // namespace

absl::Status CheckBookmark(const Settings& settings, std::string_view name,
                           std::string_view value) {
  RETURN_IF_ERROR(CheckName(name, "bookmark"));
  const std::size_t largest = settings.Number("message.max.bytes");
  const std::size_t limit =
      std::min(limits::kBookmarkBytes, largest - std::min(largest, name.size() + kRecordOverhead));
  return CheckLimit(value.size(), limit, "bytes in a bookmark", "store them in a topic");
}

absl::Status EnsureBookmarkTopic(Cluster& cluster, Deadline deadline) {
  const std::string& topic = cluster.settings().bookmark_topic;
  // A read scans the topic, and Kafka never compacts the segment that is being written.
  ASSIGN_OR_RETURN(
      const TopicOptions options,
      TopicAdmin(cluster, deadline)
          .CreateIfMissing(topic, {.compact = true}, {{"segment.bytes", std::to_string(4 << 20)}}));
  if (!options.retention && !options.retention_bytes) return absl::OkStatus();
  return Fail(Error::kInvalidState,
              "topic %s would delete old bookmarks; set its cleanup.policy to compact",
              Quoted(topic));
}

absl::StatusOr<std::optional<std::string>> ReadBookmark(const std::shared_ptr<Cluster>& cluster,
                                                        std::string_view name) {
  const Deadline deadline = cluster->NewDeadline();
  const TopicPartition partition = {cluster->settings().bookmark_topic, kBookmarkPartition};
  ASSIGN_OR_RETURN(const auto consumer,
                   KafkaConsumer::Create(cluster, {.max_poll_records = 10'000}));
  absl::Status assigned = consumer->Assign({partition});
  if (ErrorOf(assigned) == Error::kUnknownTopic) return std::nullopt;
  RETURN_IF_ERROR(assigned);
  std::optional<std::string> value;
  RETURN_IF_ERROR(ScanBookmarks(*cluster, *consumer, partition, name, deadline, value));
  // Compaction may have removed it ahead of us, in favour of a value that came since.
  if (!value) RETURN_IF_ERROR(ScanBookmarks(*cluster, *consumer, partition, name, deadline, value));
  return value;
}

}  // namespace oncelog::kafka
