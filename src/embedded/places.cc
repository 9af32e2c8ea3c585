#include "embedded/places.h"

#include <algorithm>
#include <string>

#include "engine/read/reader.h"

namespace oncelog::embedded {
namespace {

Offset LatestOf(const engine::ReadAccess& log, const state::Partition& partition,
                Isolation isolation) {
  return std::max(partition.start, engine::ReadLimit(log, partition, isolation));
}

// Streams are never reused, so its first tells a topic from any other with its name.
std::uint64_t IncarnationOf(const state::Topic& topic) { return topic.partitions.front().stream; }

void NoteReading(const engine::ReadAccess& log, const std::string& name, Isolation isolation,
                 client::GroupStart& start) {
  if (start.HasBegun(name)) return;
  const state::Topic& topic = *log.topics().Find(name);
  std::vector<Offset> ends;
  ends.reserve(topic.partitions.size());
  for (const state::Partition& partition : topic.partitions) {
    ends.push_back(LatestOf(log, partition, isolation));
  }
  start.Begin(name, std::move(ends), IncarnationOf(topic));
}

}  // namespace

format::ReadOrder OrderOf(Isolation isolation) {
  return isolation == Isolation::kCommitOrder ? format::ReadOrder::kCommits
                                              : format::ReadOrder::kOffsets;
}

Offset Places::StartByPolicy(const engine::ReadAccess& log, const Place& place,
                             const ConsumerOptions& options) const {
  const state::Partition& partition = *log.topics().Find(place.stream()).partition;
  if (options.reset == OffsetReset::kEarliest) return partition.start;
  const Offset latest = LatestOf(log, partition, options.isolation);
  if (group_start_ == nullptr) return latest;
  NoteReading(log, place.id.topic, options.isolation, *group_start_);
  const state::Topic& topic = *log.topics().Find(place.id.topic);
  return std::clamp(group_start_->Of(place.id, IncarnationOf(topic)), partition.start, latest);
}

Offset Places::Reset(const engine::ReadAccess& log, Place& place,
                     const ConsumerOptions& options) const {
  const state::Partition& partition = *log.topics().Find(place.stream()).partition;
  if (place.cursor->next < partition.start) {
    return place.rewinds.ResetDeleted(partition.start, StartByPolicy(log, place, options));
  }
  // Not to the group's start, since records after that may have been committed.
  const Offset by_policy = options.reset == OffsetReset::kEarliest
                               ? partition.start
                               : LatestOf(log, partition, options.isolation);
  return place.rewinds.ResetUnwritten(place.cursor->next, partition.start, by_policy);
}

bool Places::Update(const state::State& state, const engine::Leases& leases) {
  client::Leases named;
  for (const auto& [stream, generation] : leases) {
    named[state.topics().Find(stream).id()] = {stream, generation};
  }
  const bool changed = Reassign(std::move(named));
  ForgetLostOrigins([&](format::StreamId stream) { return !state.topics().Find(stream); });
  if (changed) all_positioned_ = false;
  return changed;
}

absl::StatusOr<bool> Places::Position(engine::ReadAccess& log, const ConsumerOptions& options) {
  log.RequireSynced(committed_at_);
  if (all_positioned_) return false;
  const state::Group* group = log.state().groups().Find(options.group);
  bool waits = false;
  for (Place& place : all()) {
    if (group_start_) NoteReading(log, place.id.topic, options.isolation, *group_start_);
    if (place.cursor) continue;
    if (group != nullptr && group->IsPending(place.stream())) {
      waits = true;
      continue;
    }
    const state::GroupOffset* committed = group != nullptr ? group->Find(place.stream()) : nullptr;
    if (committed == nullptr) {
      if (!place.ReturnToOrigin() && options.reset != OffsetReset::kFail) {
        place.MoveTo(StartByPolicy(log, place, options));
      }
    } else if (committed->order == format::ReadOrder::kEither ||
               committed->order == OrderOf(options.isolation)) {
      place.Resume(committed->offset, committed->serial);
      committed_at_ = std::max(committed_at_, log.UnacknowledgedEndOf(*committed));
      log.RequireSynced(committed_at_);
    } else {
      return Fail(Error::kInvalidState,
                  "group %s's offsets were committed %s kCommitOrder, and would lose or repeat "
                  "records in another isolation; use another group, or reset its offsets",
                  Quoted(options.group),
                  committed->order == format::ReadOrder::kCommits ? "under" : "without");
    }
  }
  all_positioned_ = AllPositioned();
  return waits;
}

}  // namespace oncelog::embedded
