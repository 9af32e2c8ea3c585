#include "stream/processor/assignment.h"

#include <algorithm>
#include <optional>
#include <string>
#include <utility>

#include "base/status.h"

namespace oncelog::stream {

void Assignment::Replace(absl::Span<const TopicPartition> partitions) {
  held_.assign(partitions.begin(), partitions.end());
  std::ranges::sort(held_);
  MarkStale();
}

void Assignment::DropStates() {
  states_.clear();
  MarkStale();
}

bool Assignment::Holds(const TopicPartition& input) const {
  return std::ranges::binary_search(held_, input);
}

absl::Status Assignment::Refresh() {
  in_question_.merge(states_);
  states_.clear();
  std::erase_if(in_question_, [&](const auto& entry) { return !Holds(entry.first); });
  widths_.reset();
  not_by_key_.clear();
  ASSIGN_OR_RETURN(committed_, backend_.CommittedOffsets(options_.group));
  stale_ = false;
  return absl::OkStatus();
}

absl::StatusOr<bool> Assignment::Prepare(const Records& records, Consumer& member,
                                         const Runner& runner) {
  if (stale_) RETURN_IF_ERROR(Refresh());
  if (!stateful()) return true;
  bool polled_again = false;
  const auto go_on = [&]() -> absl::StatusOr<bool> {
    if (runner.stopping()) return false;
    polled_again = true;
    // Any other failure is met again after the rewind, once the records before it are done.
    Records unused;
    absl::Status polled = member.Poll(Duration(0), unused);
    if (ErrorOf(polled) == Error::kFenced) return polled;
    return true;
  };
  ASSIGN_OR_RETURN(bool ready, FitStateTopic(records, go_on));
  if (ready && !polled_again && states_.size() != held_.size()) {
    ASSIGN_OR_RETURN(ready, RestoreStates(records, go_on));
  }
  return ready && !polled_again;
}

// A key may move into a partition that is held here before any rebalance tells of new partitions,
// or without one. So the first record that is not where its key belongs calls for a look too.
absl::StatusOr<bool> Assignment::FitStateTopic(const Records& records, GoOn go_on) {
  if (widths_ && !InputWithStrayKey(records)) return true;
  ASSIGN_OR_RETURN(widths_, state_topic_.Fit(go_on));
  if (!widths_) return false;
  while (const auto input = InputWithStrayKey(records)) not_by_key_.emplace(*input);
  return true;
}

std::optional<std::string_view> Assignment::InputWithStrayKey(const Records& records) const {
  const auto may_stray = [&](Widths::const_iterator input) {
    return input != widths_->end() && input->second > 1 && !not_by_key_.contains(input->first);
  };
  if (widths_->size() == 1 && !may_stray(widths_->begin())) return std::nullopt;
  std::string_view topic;
  auto input = widths_->end();
  for (const StoredRecord& record : records) {
    if (record.topic != topic) {
      input = widths_->find(topic = record.topic);
      if (!may_stray(input)) input = widths_->end();
    }
    if (input != widths_->end() && record.key &&
        PartitionFor(*record.key, input->second) != record.partition) {
      return input->first;
    }
  }
  return std::nullopt;
}

// That a partition gave a record shows that its offset is no longer pending.
absl::StatusOr<bool> Assignment::RestoreStates(const Records& records, GoOn go_on) {
  TopicPartition input;
  for (const StoredRecord& record : records) {
    if (record.partition == input.partition && record.topic == input.topic) continue;
    input = {std::string(record.topic), record.partition};
    if (states_.contains(input)) continue;
    ASSIGN_OR_RETURN(const bool restored, RestoreState(input, go_on));
    if (!restored || stale_) return false;
  }
  return true;
}

absl::StatusOr<bool> Assignment::RestoreState(const TopicPartition& input, GoOn go_on) {
  if (const auto earlier = in_question_.find(input); earlier != in_question_.end()) {
    ASSIGN_OR_RETURN(const bool current, state_topic_.IsCurrent(earlier->second));
    auto taken = in_question_.extract(earlier);
    if (current) return states_.insert(std::move(taken)).inserted;
  }
  const auto while_held = [&]() -> absl::StatusOr<bool> {
    ASSIGN_OR_RETURN(const bool wanted, go_on());
    return wanted && Holds(input);
  };
  ASSIGN_OR_RETURN(std::optional<RestoredState> restored, state_topic_.Restore(input, while_held));
  if (!restored) return false;
  states_.emplace(input, *std::move(restored));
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
