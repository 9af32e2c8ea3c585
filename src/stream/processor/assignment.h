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
#include "oncelog/consumer.h"
#include "oncelog/processor.h"
#include "oncelog/records.h"
#include "stream/keyed/restore.h"
#include "stream/processor/partitioning.h"
#include "stream/processor/source.h"
#include "stream/runner.h"

namespace oncelog::stream {

Layout LayoutOf(const ProcessorOptions& options);

// A shard is in work only while the consumer has a position in each of its inputs. Until then,
// their last owner's offsets may be pending, and so may its changes to the state.
//
// Not thread-safe, except for Get().
class Assignment {
 public:
  // Both must outlive it.
  Assignment(const ProcessorOptions& options, Changelog& changelog)
      : options_(options), changelog_(changelog), partitioning_(changelog.backend(), options) {}

  absl::Status ProvideStateTopic() {
    return stateful() ? partitioning_.Provide() : absl::OkStatus();
  }

  // Even the partitions that stay are caught up again, since another instance may have had them.
  void Replace(absl::Span<const TopicPartition> partitions);
  absl::Span<const TopicPartition> held() const { return held_; }

  // For when memory may differ from what is committed.
  void MarkStale();
  // The consumer has gone back, and has yet to find its positions.
  void NoteRewind() { all_waiting_ = true; }

  // Loads what is needed to work on the `records` that `source` gave, and on timers. Call it
  // outside a transaction; it may end the life of any Shard.
  //
  // False if those records must be polled again after a rewind: `runner` has stopped, or state was
  // restored. Meanwhile it polls the member, which so stays in its group and follows rebalances.
  absl::StatusOr<bool> Prepare(const Records& records, Source& source, const Runner& runner);

  bool stateful() const { return !options_.state_topic.empty(); }
  bool is_waiting() const { return !waiting_.empty(); }  // For any shard to be in work.
  // Null unless it is in work.
  Shard* ShardOf(const TopicPartition& input) const;
  // Of a shard's inputs, the one whose offset goes with its timers.
  TopicPartition InputOf(const Shard& shard) const;
  Offset CommittedIn(const TopicPartition& input) { return committed_[input]; }

  // The shards in work that have a timer or an expiry due.
  absl::StatusOr<std::vector<Shard*>> Due();
  // Nothing falls due before this time on the wall clock.
  Timestamp next_due() const { return next_due_; }
  void NoteChanged(const Shard& shard);

  // Raises `offsets` to those of the consumer's `positions` that are not committed.
  void AddUncommitted(const Offsets& positions, Offsets& offsets) const;
  void NoteCommitted(const Offsets& offsets);

  // As Processor::Get().
  absl::StatusOr<std::optional<std::string>> Get(const TopicPartition& input,
                                                 std::string_view key) const;

 private:
  std::string ScopeOf(const std::string& input) const;
  bool Holds(const TopicPartition& input) const;
  absl::Status Refresh();
  absl::StatusOr<std::optional<bool>> HasState(const TopicPartition& input, GoOn go_on);
  absl::StatusOr<bool> AdmitWaiting(Source& source, GoOn go_on);
  void ListWaiting(const Records& records);
  absl::StatusOr<bool> IsPositioned(const TopicPartition& input, const Offsets& positions) const;
  TopicPartition LeadOf(const TopicPartition& input) const;

  const ProcessorOptions& options_;
  Changelog& changelog_;
  Partitioning partitioning_;
  std::vector<TopicPartition> held_;
  bool stale_ = true;  // Of all below.
  Offsets committed_;
  // These three have each shard under its InputOf().
  std::set<TopicPartition> waiting_;
  std::map<TopicPartition, Shard*> in_work_;
  std::set<TopicPartition> unused_;  // No record has come for them yet.
  bool all_waiting_ = false;
  Timestamp next_due_ = Timestamp::max();
};

}  // namespace oncelog::stream

#endif  // ONCELOG_STREAM_PROCESSOR_ASSIGNMENT_H_
