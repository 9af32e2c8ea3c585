// The partitions that a processor holds, with their state and their committed offsets.
#ifndef ONCELOG_STREAM_PROCESSOR_ASSIGNMENT_H_
#define ONCELOG_STREAM_PROCESSOR_ASSIGNMENT_H_

#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "oncelog/backend.h"
#include "oncelog/consumer.h"
#include "oncelog/processor.h"
#include "oncelog/records.h"
#include "stream/effects.h"
#include "stream/processor/state_topic.h"
#include "stream/runner.h"

namespace oncelog::stream {

// Not thread-safe.
class Assignment {
 public:
  // All three must outlive it.
  Assignment(Backend& backend, const ProcessorOptions& options, StateTopic& state_topic)
      : backend_(backend), options_(options), state_topic_(state_topic) {}

  // Nothing is trusted even of the partitions that stay, since another instance may have had them.
  void Replace(absl::Span<const TopicPartition> partitions);
  absl::Span<const TopicPartition> held() const { return held_; }

  // For when memory may differ from what is committed.
  void MarkStale() { stale_ = true; }
  // For when a state may be half changed, which nothing at the backend would show.
  void DropStates();

  // Loads what is needed to work on the `records` that `member` has polled. Call it outside a
  // transaction; it may end the life of any State.
  //
  // False if those records must be polled again after a rewind: `runner` has stopped, or state was
  // restored. Meanwhile it polls `member`, which so stays in its group and follows rebalances.
  absl::StatusOr<bool> Prepare(const Records& records, Consumer& member, const Runner& runner);

  // Of a partition that gave one of those records. Null if the processor keeps no state.
  State* StateOf(const TopicPartition& input) {
    return stateful() ? &states_[input].state : nullptr;
  }

  // Raises `offsets` to those of the consumer's `positions` that are not committed.
  void AddUncommitted(const Offsets& positions, Offsets& offsets) const;
  void NoteCommitted(const Offsets& offsets);

 private:
  bool stateful() const { return !options_.state_topic.empty(); }
  absl::StatusOr<bool> FitStateTopic(const Records& records, GoOn go_on);
  std::optional<std::string_view> InputWithStrayKey(const Records& records) const;
  absl::StatusOr<bool> RestoreStates(const Records& records, GoOn go_on);
  absl::StatusOr<bool> RestoreState(const TopicPartition& input, GoOn go_on);
  absl::Status Refresh();
  bool Holds(const TopicPartition& input) const;

  Backend& backend_;
  const ProcessorOptions& options_;
  StateTopic& state_topic_;
  std::vector<TopicPartition> held_;
  // States from before the last change of partitions. One that turns out to be current is used
  // again: if its restore cost us our partitions, so would the next.
  std::map<TopicPartition, RestoredState> in_question_;
  bool stale_ = true;  // Of all below.
  std::map<TopicPartition, RestoredState> states_;
  Offsets committed_;
  std::optional<Widths> widths_;      // As the state topic was last fitted to.
  std::set<std::string> not_by_key_;  // Inputs whose stray keys no new partitions explain.
};

}  // namespace oncelog::stream

#endif  // ONCELOG_STREAM_PROCESSOR_ASSIGNMENT_H_
