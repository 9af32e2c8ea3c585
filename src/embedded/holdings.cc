#include "embedded/holdings.h"

#include <algorithm>

#include "engine/reader.h"

namespace oncelog::embedded {

format::ReadOrder OrderOf(Isolation isolation) {
  return isolation == Isolation::kCommitOrder ? format::ReadOrder::kCommits
                                              : format::ReadOrder::kOffsets;
}

std::optional<Offset> ResetPosition(const engine::Core& core, const state::Partition& partition,
                                    const ConsumerOptions& options) {
  if (options.reset == OffsetReset::kFail) return std::nullopt;
  if (options.reset == OffsetReset::kEarliest) return partition.start;
  return std::max(partition.start, engine::ReadLimit(core, partition, options.isolation));
}

Held* Holdings::Find(const TopicPartition& partition) {
  const auto found = std::partition_point(held_.begin(), held_.end(),
                                          [&](const Held& held) { return held.id < partition; });
  return found != held_.end() && found->id == partition ? &*found : nullptr;
}

bool Holdings::Update(const state::State& state, const engine::Leases& leases) {
  engine::Leases gained = leases;
  const std::size_t lost = std::erase_if(held_, [&](const Held& held) {
    const auto lease = gained.find(held.stream);
    const bool kept = lease != gained.end() && lease->second == held.lease;
    if (kept) gained.erase(lease);
    if (!kept && (held.lease != 0 || !state.topics().Find(held.stream))) lost_.insert(held.id);
    lost_uncommitted_ |= !kept && held.uncommitted;
    return !kept;
  });
  for (const auto& [stream, lease] : gained) {
    held_.push_back({state.topics().Find(stream).id(), stream, lease});
    all_positioned_ = false;
  }
  std::sort(held_.begin(), held_.end(), [](const Held& a, const Held& b) { return a.id < b.id; });
  return lost > 0 || !gained.empty();
}

absl::StatusOr<bool> Holdings::Position(const engine::Core& core, const ConsumerOptions& options) {
  if (all_positioned_) return false;
  const state::Group* group = core.state->groups().Find(options.group);
  bool waits = false;
  for (Held& held : held_) {
    if (held.cursor) continue;
    if (group != nullptr && group->IsPending(held.stream)) {
      waits = true;
      continue;
    }
    const state::GroupOffset* committed = group != nullptr ? group->Find(held.stream) : nullptr;
    if (committed == nullptr) {
      const state::Partition& partition = *core.state->topics().Find(held.stream).partition;
      if (!held.origin) held.origin = ResetPosition(core, partition, options);
      if (held.origin) held.cursor = {*held.origin};
    } else if (committed->order == format::ReadOrder::kEither ||
               committed->order == OrderOf(options.isolation)) {
      held.cursor = {committed->offset};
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
