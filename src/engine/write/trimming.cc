#include "engine/write/trimming.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "base/refusals.h"
#include "storage/cleaning/retention.h"

namespace oncelog::engine {
namespace {

// Readers are sent to the new start at once, so it must not be an offset that a power cut frees.
absl::Status Trim(WriteAccess& log, const state::Partition& partition, Offset start) {
  start = std::min(start, log.visibility().Of(partition).stable);
  if (start <= partition.start) return absl::OkStatus();
  return log.Write(format::Trim{partition.stream, start});
}

absl::StatusOr<Offset> RetainedStart(const storage::View& view, const storage::Deletable& range,
                                     const TopicOptions& options, Timestamp now) {
  Offset by_time = range.start;
  Offset by_size = range.start;
  if (options.retention) {
    ASSIGN_OR_RETURN(by_time,
                     storage::StartAfterTime(view, range, os::Ago(now, *options.retention)));
  }
  if (options.retention_bytes) {
    ASSIGN_OR_RETURN(by_size, storage::StartKeepingBytes(view, range, *options.retention_bytes));
  }
  return std::max(by_time, by_size);
}

}  // namespace

absl::Status DeleteBefore(Store& store, const TopicPartition& partition, Offset offset,
                          std::optional<StreamId> stream) {
  bool has_waited = false;
  const auto trim = [&](WriteAccess& log) -> absl::Status {
    ASSIGN_OR_RETURN(const state::PartitionRef found, log.topics().Require(partition));
    if (stream && stream != found->stream) return HistoryDiffers(partition, offset);
    if (offset < 0 || offset > found->end) return NoSuchOffset(partition, offset, found->end);
    if (std::min(offset, found->stable()) > log.visibility().Of(*found.partition).stable &&
        !std::exchange(has_waited, true)) {
      return log.RetryAfter(Barrier{log.end()});
    }
    return Trim(log, *found.partition, offset);
  };
  return store.Change(trim).Await();
}

absl::Status ApplyRetention(Store& store) {
  std::vector<std::pair<storage::Deletable, TopicOptions>> ranges;
  storage::View view;
  RETURN_IF_ERROR(store.Upkeep([&](WriteAccess& log) {
    for (const auto& [name, topic] : log.topics().all()) {
      if (!topic.options.retention && !topic.options.retention_bytes) continue;
      for (const state::Partition& partition : topic.partitions) {
        const storage::Deletable range = {partition.stream, partition.start,
                                          log.visibility().Of(partition).stable};
        if (range.start < range.stable) ranges.emplace_back(range, topic.options);
      }
    }
    view = log.Snapshot(log.acknowledged());
  }));
  const Timestamp now = store.context().clock().WallTime();
  absl::Status first_error;  // Damage in one partition must not keep the others from shrinking.
  for (const auto& entry : ranges) {
    const absl::StatusOr<Offset> start = RetainedStart(view, entry.first, entry.second, now);
    first_error.Update(start.status());
    if (start.value_or(0) <= entry.first.start) continue;
    RETURN_IF_ERROR(store.Upkeep([&](WriteAccess& log) {
      const state::PartitionRef partition = log.topics().Find(entry.first.stream);
      const bool is_unchanged = partition && *partition.options == entry.second;
      return is_unchanged ? Trim(log, *partition.partition, *start) : absl::OkStatus();
    }));
  }
  return first_error;
}

}  // namespace oncelog::engine
