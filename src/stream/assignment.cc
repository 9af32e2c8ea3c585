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
    widths_.reset();
    not_by_key_.clear();
    ASSIGN_OR_RETURN(committed_, backend_.CommittedOffsets(options_.group));
    stale_ = false;
  }
  if (!stateful()) return true;
  ASSIGN_OR_RETURN(const bool fitted, FitStateTopic(records, runner));
  if (!fitted || states_.size() == held_.size()) return fitted;
  return RestoreStates(records, runner);
}

// A key may move into a partition that is held here before any rebalance tells of new partitions,
// or without one. So the first record that is not where its key belongs calls for a look too.
absl::StatusOr<bool> Assignment::FitStateTopic(const Records& records, const Runner& runner) {
  if (widths_ && !InputWithStrayKey(records)) return true;
  ASSIGN_OR_RETURN(widths_, state_topic_.Fit(runner));
  if (!widths_) return false;
  while (const auto input = InputWithStrayKey(records)) not_by_key_.emplace(*input);
  return true;
}

std::optional<std::string_view> Assignment::InputWithStrayKey(const Records& records) const {
  for (const auto& [input, width] : *widths_) {
    if (width == 1 || not_by_key_.contains(input)) continue;
    for (const StoredRecord& record : records) {
      if (record.key && record.topic == input &&
          PartitionFor(*record.key, width) != record.partition) {
        return input;
      }
    }
  }
  return std::nullopt;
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
