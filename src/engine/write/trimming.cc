#include "engine/write/trimming.h"

#include <algorithm>
#include <utility>

#include "base/refusals.h"

namespace oncelog::engine {

// Readers are sent to the new start at once, so it must not be an offset that a power cut frees.
absl::Status Trim(WriteAccess& log, const state::Partition& partition, Offset start) {
  start = std::min(start, log.visibility().Of(partition).stable);
  if (start <= partition.start) return absl::OkStatus();
  return log.Write(format::Trim{partition.stream, start});
}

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

}  // namespace oncelog::engine
