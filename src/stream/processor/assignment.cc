#include "stream/processor/assignment.h"

#include <algorithm>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "base/status.h"
#include "stream/keyed/effects.h"

namespace oncelog::stream {

Layout LayoutOf(const ProcessorOptions& options) {
  Layout layout = {options.state_topic, options.group, {std::string(kSharedScope)}};
  if (options.share_state) layout.other_scopes = options.inputs;
  return layout;
}

std::string Assignment::ScopeOf(const std::string& input) const {
  return options_.share_state ? std::string(kSharedScope) : input;
}

TopicPartition Assignment::LeadOf(const TopicPartition& input) const {
  return {options_.share_state ? options_.inputs.front() : input.topic, input.partition};
}

TopicPartition Assignment::InputOf(const Shard& shard) const {
  return LeadOf({shard.scope, shard.partition});
}

Shard* Assignment::ShardOf(const TopicPartition& input) const {
  const auto found = in_work_.find(LeadOf(input));
  return found != in_work_.end() ? found->second : nullptr;
}

bool Assignment::Holds(const TopicPartition& input) const {
  return std::ranges::binary_search(held_, input);
}

void Assignment::Replace(absl::Span<const TopicPartition> partitions) {
  MarkStale();
  held_.assign(partitions.begin(), partitions.end());
  std::ranges::sort(held_);
}

void Assignment::MarkStale() {
  stale_ = true;
  changelog_.MarkAllStale();
}

absl::Status Assignment::Refresh() {
  all_waiting_ = true;
  partitioning_.Forget();
  unused_.clear();
  for (const TopicPartition& input : held_) {
    if (stateful()) unused_.insert(LeadOf(input));
  }
  ASSIGN_OR_RETURN(committed_, changelog_.backend().CommittedOffsets(options_.group));
  stale_ = false;
  return absl::OkStatus();
}

absl::StatusOr<bool> Assignment::Prepare(const Records& records, Source& source,
                                         const Runner& runner) {
  if (stale_) RETURN_IF_ERROR(Refresh());
  if (!stateful()) return true;
  bool polled_again = false;
  const auto go_on = [&]() -> absl::StatusOr<bool> {
    if (runner.stopping()) return false;
    polled_again = true;
    // Any other failure is met again after the rewind, once the records before it are done.
    Records unused;
    absl::Status polled = source.member().Poll(Duration(0), unused);
    if (ErrorOf(polled) == Error::kFenced) return polled;
    return true;
  };
  const auto has_state = [&](const TopicPartition& input) { return HasState(input, go_on); };
  ASSIGN_OR_RETURN(bool ready, partitioning_.Fit(records, has_state));
  if (ready && !polled_again) {
    ListWaiting(records);
    ASSIGN_OR_RETURN(ready, AdmitWaiting(source, go_on));
  }
  return ready && !polled_again;
}

absl::StatusOr<std::optional<bool>> Assignment::HasState(const TopicPartition& input, GoOn go_on) {
  // Its last owner may still commit, so what is read here is not trusted afterwards.
  ASSIGN_OR_RETURN(Shard* const shard, changelog_.Open(ScopeOf(input.topic), input.partition));
  const absl::Cleanup distrust = [&] { shard->state.MarkStale(); };
  all_waiting_ = true;
  ASSIGN_OR_RETURN(const bool restored, CatchUp(changelog_, *shard, go_on));
  if (!restored) return std::nullopt;
  const std::string first(1, static_cast<char>(Kind::kValue));  // The clock alone is no state.
  Page page = {.next = Position{RankOf(first), first}};
  while (page.entries.empty() && page.next) page = shard->state.Read({.from = *page.next});
  RETURN_IF_ERROR(changelog_.Check(*shard));
  return !page.entries.empty();
}

absl::StatusOr<bool> Assignment::IsPositioned(const TopicPartition& input,
                                              const Offsets& positions) const {
  if (!options_.share_state) return positions.contains(input);
  bool positioned = true;
  for (const std::string& topic : options_.inputs) {
    positioned &= positions.contains({topic, input.partition});
    if (Holds({topic, input.partition})) continue;
    return Fail(Error::kInvalidState,
                "share_state needs partition %d of every input in one instance, but group %s gave "
                "that of %s to another; stop the instances that have other inputs, and on Kafka "
                "use the 'partition.assignment.strategy' range",
                input.partition, Quoted(options_.group), Quoted(topic));
  }
  return positioned;
}

void Assignment::ListWaiting(const Records& records) {
  all_waiting_ |= changelog_.TakeNeedToCatchUp();
  if (all_waiting_) {
    in_work_.clear();
    waiting_.clear();
    changelog_.Retain([&](const Shard& shard) { return Holds(InputOf(shard)); });
    next_due_ = Timestamp::max();
    for (const TopicPartition& input : held_) waiting_.insert(LeadOf(input));
    all_waiting_ = false;
  }
  // A program may seed a partition's state until it sends the first record there.
  TopicPartition input;
  for (auto record = records.begin(); !unused_.empty() && record != records.end(); ++record) {
    if (record->partition == input.partition && record->topic == input.topic) continue;
    input = {std::string(record->topic), record->partition};
    const TopicPartition lead = LeadOf(input);
    if (!unused_.contains(lead)) continue;
    if (Shard* const shard = changelog_.Find(ScopeOf(lead.topic), lead.partition)) {
      shard->must_catch_up = true;
    }
    waiting_.insert(lead);
    unused_.erase(lead);
  }
}

absl::StatusOr<bool> Assignment::AdmitWaiting(Source& source, GoOn go_on) {
  if (waiting_.empty()) return true;
  ASSIGN_OR_RETURN(const Offsets positions, source.Positions());
  for (auto next = waiting_.begin(); next != waiting_.end();) {
    const auto input = next++;
    ASSIGN_OR_RETURN(const bool positioned, IsPositioned(*input, positions));
    if (!positioned) continue;
    ASSIGN_OR_RETURN(Shard* const shard, changelog_.Open(ScopeOf(input->topic), input->partition));
    if (!shard->is_current()) {
      const auto while_held = [&]() -> absl::StatusOr<bool> {
        ASSIGN_OR_RETURN(const bool wanted, go_on());
        return wanted && Holds(*input);
      };
      ASSIGN_OR_RETURN(const bool restored, CatchUp(changelog_, *shard, while_held));
      // After a rebalance, others may have written past the end that it read to.
      if (stale_) shard->state.MarkStale();
      if (!restored || stale_) return false;
    }
    in_work_.emplace(*input, shard);
    NoteChanged(*shard);
    waiting_.erase(input);
  }
  return true;
}

void Assignment::NoteChanged(const Shard& shard) {
  const Timestamp soonest = shard.state.soonest();
  if (options_.time == TimeSource::kWallClock) {
    next_due_ = std::min(next_due_, soonest);
  } else if (soonest <= shard.state.clock()) {
    next_due_ = Timestamp::min();
  }
}

absl::StatusOr<std::vector<Shard*>> Assignment::Due() {
  std::vector<Shard*> due;
  if (next_due_ == Timestamp::max()) return due;
  const Timestamp now = changelog_.backend().WallTime();
  if (next_due_ > now) return due;
  next_due_ = Timestamp::max();  // After an error, each shard is admitted and noted again.
  for (const auto& [input, shard] : in_work_) {
    State& state = shard->state;
    if (state.AnyDue(options_.time == TimeSource::kWallClock ? now : state.clock())) {
      due.push_back(shard);
    }
    RETURN_IF_ERROR(changelog_.Check(*shard));
    NoteChanged(*shard);
  }
  return due;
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

absl::StatusOr<std::optional<std::string>> Assignment::Get(const TopicPartition& input,
                                                           std::string_view key) const {
  if (!stateful()) return NoState();
  if (std::ranges::count(options_.inputs, input.topic) == 0) {
    return Fail(Error::kInvalidArgument, "%s is not an input of this processor; name one",
                Quoted(input.topic));
  }
  std::optional<Timestamp> now;
  if (options_.time == TimeSource::kWallClock) now = changelog_.backend().WallTime();
  return changelog_.Get(ScopeOf(input.topic), input.partition, key, now);
}

}  // namespace oncelog::stream
