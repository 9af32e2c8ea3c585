#include "embedded/holdings.h"

#include <algorithm>
#include <string>

#include "engine/reader.h"

namespace oncelog::embedded {
namespace {

Offset LatestOf(const engine::Core& core, const state::Partition& partition, Isolation isolation) {
  return std::max(partition.start, engine::ReadLimit(core, partition, isolation));
}

// Streams are never reused, so its first tells a topic from any other with its name.
std::uint64_t IncarnationOf(const state::Topic& topic) { return topic.partitions.front().stream; }

void NoteReading(const engine::Core& core, const std::string& name, Isolation isolation,
                 GroupStart& start) {
  if (start.HasBegun(name)) return;
  const state::Topic& topic = *core.state->topics().Find(name);
  std::vector<Offset> ends;
  ends.reserve(topic.partitions.size());
  for (const state::Partition& partition : topic.partitions) {
    ends.push_back(LatestOf(core, partition, isolation));
  }
  start.Begin(name, std::move(ends), IncarnationOf(topic));
}

}  // namespace

format::ReadOrder OrderOf(Isolation isolation) {
  return isolation == Isolation::kCommitOrder ? format::ReadOrder::kCommits
                                              : format::ReadOrder::kOffsets;
}

Offset Holdings::StartByPolicy(const engine::Core& core, const Held& held,
                               const ConsumerOptions& options) const {
  const state::Partition& partition = *core.state->topics().Find(held.stream).partition;
  if (options.reset == OffsetReset::kEarliest) return partition.start;
  const Offset latest = LatestOf(core, partition, options.isolation);
  if (group_start_ == nullptr) return latest;
  NoteReading(core, held.id.topic, options.isolation, *group_start_);
  const state::Topic& topic = *core.state->topics().Find(held.id.topic);
  return std::clamp(group_start_->Of(held.id, IncarnationOf(topic)), partition.start, latest);
}

Offset Holdings::Reset(const engine::Core& core, Held& held, const ConsumerOptions& options) const {
  const state::Partition& partition = *core.state->topics().Find(held.stream).partition;
  if (held.cursor->next < partition.start) {
    return held.rewinds.ResetDeleted(partition.start, StartByPolicy(core, held, options));
  }
  // Not to the group's start, since records after that may have been committed.
  const Offset by_policy = options.reset == OffsetReset::kEarliest
                               ? partition.start
                               : LatestOf(core, partition, options.isolation);
  return held.rewinds.ResetUnwritten(held.cursor->next, partition.start, by_policy);
}

Held* Holdings::Find(const TopicPartition& partition) {
  const auto found = std::partition_point(held_.begin(), held_.end(),
                                          [&](const Held& held) { return held.id < partition; });
  return found != held_.end() && found->id == partition ? &*found : nullptr;
}

bool Holdings::Update(const state::State& state, const engine::Leases& leases) {
  const auto is_lost = [&](const Held& held) {
    const auto lease = leases.find(held.stream);
    return lease == leases.end() || lease->second != held.lease;
  };
  // All that needs memory comes first, and does no harm if it has to be repeated.
  engine::Leases gained = leases;
  for (const Held& held : held_) {
    if (!is_lost(held)) {
      gained.erase(held.stream);
      continue;
    }
    if (held.lease != 0 || !state.topics().Find(held.stream)) lost_.insert(held.id);
    lost_uncommitted_ |= held.uncommitted.has_value();
    if (held.lease != 0 && held.origin) lost_origins_[held.stream] = *held.origin;
  }
  std::vector<Held> added;
  for (const auto& [stream, lease] : gained) {
    added.push_back({state.topics().Find(stream).id(), stream, lease});
  }
  held_.reserve(leases.size());

  const std::size_t lost = std::erase_if(held_, is_lost);
  for (Held& held : added) {
    const auto origin = lost_origins_.extract(held.stream);
    if (origin && held.lease != 0) held.origin = origin.mapped();
    held_.push_back(std::move(held));
    all_positioned_ = false;
  }
  std::erase_if(lost_origins_,
                [&](const auto& entry) { return !state.topics().Find(entry.first); });
  std::sort(held_.begin(), held_.end(), [](const Held& a, const Held& b) { return a.id < b.id; });
  return lost > 0 || !gained.empty();
}

absl::StatusOr<bool> Holdings::Position(const engine::Core& core, const ConsumerOptions& options) {
  if (all_positioned_) return false;
  const state::Group* group = core.state->groups().Find(options.group);
  bool waits = false;
  for (Held& held : held_) {
    if (group_start_) NoteReading(core, held.id.topic, options.isolation, *group_start_);
    if (held.cursor) continue;
    if (group != nullptr && group->IsPending(held.stream)) {
      waits = true;
      continue;
    }
    const state::GroupOffset* committed = group != nullptr ? group->Find(held.stream) : nullptr;
    if (committed == nullptr) {
      if (!held.origin && options.reset != OffsetReset::kFail) {
        held.origin = StartByPolicy(core, held, options);
      }
      if (held.origin) held.cursor = {*held.origin};
    } else if (committed->order == format::ReadOrder::kEither ||
               committed->order == OrderOf(options.isolation)) {
      held.cursor = {held.rewinds.Resume(committed->offset, committed->serial)};
      unsynced_ |= !core.IsAcknowledged();
    } else {
      return Fail(Error::kInvalidState,
                  "group %s's offsets were committed %s kCommitOrder, and would lose or repeat "
                  "records in another isolation; use another group, or reset its offsets",
                  Quoted(options.group),
                  committed->order == format::ReadOrder::kCommits ? "under" : "without");
    }
  }
  all_positioned_ = std::all_of(held_.begin(), held_.end(),
                                [](const Held& held) { return held.cursor.has_value(); });
  return waits;
}

void Holdings::Rewind() {
  for (Held& held : held_) {
    if (held.cursor) held.rewinds.NoteRewind(held.cursor->next);
    held.cursor.reset();
    held.uncommitted.reset();
  }
  all_positioned_ = false;
  lost_uncommitted_ = false;
  lost_.clear();
}

}  // namespace oncelog::embedded
