#include "engine/trimming.h"

#include <algorithm>
#include <vector>

#include "base/refusals.h"
#include "storage/cleaning/retention.h"

namespace oncelog::engine {
namespace {

// Readers are sent to the new start at once, so it must not be an offset that a power cut frees.
absl::Status Trim(Core& core, const state::Partition& partition, Offset start) {
  start = std::min(start, core.visibility.Of(partition).stable);
  if (start <= partition.start) return absl::OkStatus();
  return core.Write(format::Trim{partition.stream, start});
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

absl::Status DeleteBefore(Core& core, const TopicPartition& partition, Offset offset,
                          std::optional<StreamId> stream) {
  Lock lock;
  RETURN_IF_ERROR(core.Enter(lock, Access::kWrite));
  ASSIGN_OR_RETURN(state::PartitionRef found, core.state->topics().Require(partition));
  if (stream && stream != found->stream) return HistoryDiffers(partition, offset);
  if (offset < 0 || offset > found->end) return NoSuchOffset(partition, offset, found->end);
  if (std::min(offset, found->stable()) > core.visibility.Of(*found.partition).stable) {
    stream = found->stream;
    RETURN_IF_ERROR(core.Acknowledge(lock));
    RETURN_IF_ERROR(core.Enter(lock, Access::kWrite));
    found = core.state->topics().Find(*stream);
  }
  if (found) RETURN_IF_ERROR(Trim(core, *found.partition, offset));
  return core.Acknowledge(lock);
}

absl::Status ApplyRetention(Core& core) {
  Lock lock;
  RETURN_IF_ERROR(core.Enter(lock, Access::kWrite));
  std::vector<std::pair<storage::Deletable, TopicOptions>> ranges;
  for (const auto& [name, topic] : core.state->topics().all()) {
    if (!topic.options.retention && !topic.options.retention_bytes) continue;
    for (const state::Partition& partition : topic.partitions) {
      const storage::Deletable range = {partition.stream, partition.start,
                                        core.visibility.Of(partition).stable};
      if (range.start < range.stable) ranges.emplace_back(range, topic.options);
    }
  }
  const storage::View view = core.Snapshot();
  lock.unlock();
  const Timestamp now = core.clock().WallTime();
  absl::Status first_error;  // Damage in one partition must not keep the others from shrinking.
  for (const auto& [range, options] : ranges) {
    const absl::StatusOr<Offset> start = RetainedStart(view, range, options, now);
    first_error.Update(start.status());
    if (start.value_or(0) <= range.start) continue;
    RETURN_IF_ERROR(core.Enter(lock, Access::kWrite));
    const state::PartitionRef partition = core.state->topics().Find(range.stream);
    if (partition && *partition.options == options) {
      RETURN_IF_ERROR(Trim(core, *partition.partition, *start));
    }
    lock.unlock();
  }
  return first_error;
}

}  // namespace oncelog::engine
