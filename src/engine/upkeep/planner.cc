#include "engine/upkeep/planner.h"

#include <algorithm>
#include <iterator>

#include "engine/slices.h"
#include "storage/cleaning/retention.h"

namespace oncelog::engine {

absl::StatusOr<storage::View> TakeView(Store& store) {
  return store.Upkeep([](WriteAccess& log) { return log.Snapshot(log.acknowledged()); });
}

void Planner::NoteChanged(absl::Span<const StreamId> streams) {
  pending_.insert(pending_.end(), streams.begin(), streams.end());
}

// Without the aborted batches that it holds, the floor may be higher.
void Planner::NoteReplacing(StreamId stream) {
  const Bounds known = BoundsOf(stream);
  if (known.floor < known.start) pending_.push_back(stream);
}

Planner::Bounds Planner::BoundsOf(StreamId stream) const {
  const auto found = bounds_.find(stream);
  return found != bounds_.end() ? found->second : Bounds();
}

absl::StatusOr<std::size_t> Planner::CatchUp(storage::Ledger& ledger) {
  std::vector<Shift> shifts;
  std::vector<StreamId> deleted;
  SortUnique(pending_);
  RETURN_IF_ERROR(InSlices(pending_, [&](absl::Span<const StreamId> streams) {
    return store_.Upkeep([&](WriteAccess& log) {
      for (const StreamId stream : streams) {
        if (const state::PartitionRef partition = log.topics().Find(stream); !partition) {
          deleted.push_back(stream);
        } else if (const std::optional<Shift> shift = ShiftOf(partition)) {
          shifts.push_back(*shift);
        }
      }
    });
  }));
  if (!deleted.empty()) ledger.DoubtStreams(deleted.front(), deleted.back());
  for (const StreamId stream : deleted) bounds_.erase(stream);
  if (!shifts.empty()) {
    // The view must show all that the state knew.
    RETURN_IF_ERROR(store_.Upkeep([](WriteAccess& log) { log.RequireAcknowledged(); }));
    ASSIGN_OR_RETURN(const storage::View view, TakeView(store_));
    for (const Shift& shift : shifts) RETURN_IF_ERROR(TakeIn(shift, view, ledger));
  }
  pending_ = std::vector<StreamId>();
  return shifts.size() + deleted.size();
}

std::optional<Planner::Shift> Planner::ShiftOf(const state::PartitionRef& partition) const {
  const Bounds known = BoundsOf(partition->stream);
  const Offset stable = partition->stable();
  // A floor that lags behind the start is looked for anew.
  if (known.floor == partition->start && known.compacted_to == partition->compacted_to &&
      known.held_at.value_or(stable) == stable) {
    return std::nullopt;
  }
  const bool is_held = known.held_at && stable < partition->end;
  return Shift{partition->stream,
               partition.options->compact,
               stable,
               {.start = partition->start,
                .compacted_to = partition->compacted_to,
                .held_at = is_held ? std::optional(stable) : std::nullopt}};
}

absl::Status Planner::TakeIn(Shift shift, const storage::View& view, storage::Ledger& ledger) {
  const Bounds known = BoundsOf(shift.stream);
  Bounds& next = shift.bounds;
  next.floor = next.start;
  if (!shift.compact && known.floor < next.start) {
    ASSIGN_OR_RETURN(next.floor, storage::FloorOf(view, shift.stream, next.start));
  }
  RETURN_IF_ERROR(ledger.Doubt(view, shift.stream, known.floor, next.floor));
  RETURN_IF_ERROR(ledger.Doubt(view, shift.stream, known.compacted_to, next.compacted_to));
  if (known.held_at)
    RETURN_IF_ERROR(ledger.Doubt(view, shift.stream, *known.held_at, shift.stable));
  bounds_[shift.stream] = next;
  return absl::OkStatus();
}

storage::StreamPlan Planner::PlanOf(const state::PartitionRef& partition) {
  const Bounds known = BoundsOf(partition->stream);
  const Offset stable = partition->stable();
  if (stable < partition->end && !known.held_at) bounds_[partition->stream].held_at = stable;
  return {.start = known.start,
          .floor = known.floor,
          .stable = stable,
          .compact = partition.options->compact,
          .compacted_to = partition->compacted_to,
          .tombstone_retention = partition.options->tombstone_retention};
}

absl::Status Planner::Include(absl::Span<const StreamId> streams, Draft& draft) {
  storage::CleanPlan& plan = draft.plan;
  std::vector<StreamId> lacking;
  std::ranges::copy_if(streams, std::back_inserter(lacking), [&](StreamId stream) {
    return !plan.streams.contains(stream) && !plan.deleted.contains(stream);
  });
  if (lacking.empty()) return absl::OkStatus();
  RETURN_IF_ERROR(InSlices(lacking, [&](absl::Span<const StreamId> slice) {
    return store_.Upkeep([&](WriteAccess& log) {
      for (const StreamId stream : slice) {
        if (const state::PartitionRef partition = log.topics().Find(stream)) {
          plan.streams.emplace_hint(plan.streams.end(), stream, PlanOf(partition));
        } else {
          plan.deleted.insert(stream);
        }
      }
    });
  }));
  ASSIGN_OR_RETURN(draft.view, TakeView(store_));
  return absl::OkStatus();
}

absl::Status Planner::IncludeCompacted(Draft& draft) {
  std::vector<StreamId> compacted;
  const auto topics = [](const state::State& state) -> auto& { return state.topics().all(); };
  RETURN_IF_ERROR(WalkInSlices(store_, topics, [&](auto&, const auto& entry) -> std::size_t {
    const state::Topic& topic = entry.second;
    if (!topic.options.compact) return 0;
    for (const state::Partition& partition : topic.partitions) {
      if (partition.end > 0) compacted.push_back(partition.stream);
    }
    return topic.partitions.size();
  }));
  if (compacted.empty()) return absl::OkStatus();
  RETURN_IF_ERROR(Include(compacted, draft));
  const Timestamp now = store_.context().clock().WallTime();
  auto& streams = draft.plan.streams;
  // No tombstone may go until every group has been heard.
  HashMap<StreamId, Offset, internal::IdHash> slowest;
  const auto groups = [](const state::State& state) -> auto& { return state.groups().all(); };
  RETURN_IF_ERROR(WalkInSlices(store_, groups, [&](auto&, const auto& entry) {
    const state::Group& group = entry.second;
    for (const auto& [stream, committed] : group.committed) {
      Offset& least = slowest.try_emplace(stream, committed.offset).first->second;
      least = std::min(least, committed.offset);
    }
    return group.committed.size();
  }));
  for (auto& [id, stream] : streams) {
    const auto found = slowest.find(id);
    stream.tombstones_before =
        found == slowest.end() ? stream.compacted_to : std::min(stream.compacted_to, found->second);
    stream.tombstones_until = os::Ago(now, stream.tombstone_retention);
  }
  return absl::OkStatus();
}

}  // namespace oncelog::engine
