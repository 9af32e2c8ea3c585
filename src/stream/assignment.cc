#include "stream/assignment.h"

#include <algorithm>
#include <optional>
#include <string>
#include <utility>

#include "base/status.h"

namespace oncelog::stream {

void Assignment::Replace(absl::Span<const TopicPartition> partitions) {
  held_.assign(partitions.begin(), partitions.end());
  MarkStale();
}

absl::StatusOr<bool> Assignment::Prepare(const Records& records, const Runner& runner) {
  if (stale_) {
    states_.clear();
    // An input may have gained partitions.
    if (stateful()) RETURN_IF_ERROR(state_topic_.Provide(options_.inputs));
    ASSIGN_OR_RETURN(committed_, backend_.CommittedOffsets(options_.group));
    stale_ = false;
  }
  if (!stateful() || states_.size() == held_.size()) return true;
  return RestoreStates(records, runner);
}

// That a partition gave a record shows that its offset is no longer pending.
absl::StatusOr<bool> Assignment::RestoreStates(const Records& records, const Runner& runner) {
  TopicPartition input;
  for (const StoredRecord& record : records) {
    if (record.partition == input.partition && record.topic == input.topic) continue;
    input = {std::string(record.topic), record.partition};
    if (states_.contains(input)) continue;
    ASSIGN_OR_RETURN(std::optional<State> state, state_topic_.Restore(input, runner));
    if (!state) return false;
    states_.emplace(input, *std::move(state));
  }
  return true;
}

void Assignment::AddUncommitted(const Offsets& positions, Offsets& offsets) const {
  for (const auto& [partition, position] : positions) {
    const auto committed = committed_.find(partition);
    if (committed != committed_.end() && committed->second == position) continue;
    Offset& offset = offsets[partition];
    offset = std::max(offset, position);
  }
}

void Assignment::NoteCommitted(const Offsets& offsets) {
  for (const auto& [partition, offset] : offsets) committed_[partition] = offset;
}

}  // namespace oncelog::stream
