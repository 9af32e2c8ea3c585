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

// Whether committing the position would change nothing. A place that has delivered records is
// always committed, so that its next owner waits for the transaction that handles them.
bool IsSaved(const Place& place, const state::Group* group, format::ReadOrder order) {
  if (group == nullptr || place.uncommitted || place.rewinds.detour()) return false;
  const state::GroupOffset* stored = group->Find(place.stream());
  return stored != nullptr && stored->offset == place.cursor->next && stored->order == order &&
         !group->IsPending(place.stream());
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

void Places::StopWatching(engine::ReadAccess& log) {
  for (engine::Watchlist* list : {&unplaced_, &unread_, &unfinished_, &unsaved_}) {
    log.visibility().watches().Drop(*list);
  }
}

bool Places::Update(engine::ReadAccess& log, const engine::Leases& leases) {
  client::Leases named;
  for (const auto& [stream, generation] : leases) {
    named[log.topics().Find(stream).id()] = {stream, generation};
  }
  for (engine::Watchlist* list : {&unplaced_, &unread_, &unfinished_, &unsaved_}) {
    log.visibility().watches().Reset(*list, named.size());
  }
  unreported_.Reset(named.size());
  const bool changed = Reassign(std::move(named));
  ForgetLostOrigins([&](format::StreamId stream) { return !log.topics().Find(stream); });
  return changed;
}

absl::Status Places::Seek(const TopicPartition& partition, Offset offset) {
  RETURN_IF_ERROR(ConsumerPlaces::Seek(partition, offset));
  const auto index = static_cast<std::size_t>(Find(partition) - all().data());
  unread_.due.Insert(index);
  NoteMove(index);
  return absl::OkStatus();
}

absl::Status Places::SetPaused(absl::Span<const TopicPartition> partitions, bool paused) {
  RETURN_IF_ERROR(ConsumerPlaces::SetPaused(partitions, paused).status());
  for (const TopicPartition& partition : partitions) {
    unread_.due.Insert(static_cast<std::size_t>(Find(partition) - all().data()));
  }
  return absl::OkStatus();
}

void Places::Rewind() {
  ConsumerPlaces::Rewind();
  for (engine::Watchlist* list : {&unplaced_, &unread_, &unfinished_}) list->due.InsertAll();
}

absl::StatusOr<bool> Places::Position(engine::ReadAccess& log, const ConsumerOptions& options) {
  log.RequireSynced(committed_at_);
  bool waits = false;
  for (const std::size_t index : unplaced_.due) {
    Place& place = all()[index];
    if (group_start_) NoteReading(log, place.id.topic, options.isolation, *group_start_);
    if (place.cursor) {
      unplaced_.due.Erase(index);
      continue;
    }
    const state::Group* group = log.state().groups().Find(options.group);
    if (const auto pending = group != nullptr ? group->PendingIn(place.stream()) : std::nullopt) {
      log.visibility().watches().Set(unplaced_, index, engine::Subject::EndOf(*pending));
      waits = true;
      continue;
    }
    NoteMove(index);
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
    if (place.cursor) unplaced_.due.Erase(index);
  }
  return waits;
}

bool Places::AtEnd(engine::ReadAccess& log, Isolation isolation) {
  engine::Visibility& visibility = log.visibility();
  for (const std::size_t index : unfinished_.due) {
    const Place& place = all()[index];
    const state::Partition& partition = *log.topics().Find(place.stream()).partition;
    const Offset visible = visibility.Of(partition).end;
    // Under kCommitOrder nothing of an open transaction is there to read before its commit.
    const Offset end = isolation == Isolation::kCommitOrder ? visible : partition.end;
    if (!place.cursor || place.cursor->next != end) return false;
    if (visible != partition.end) continue;  // The next append may fire no watch.
    visibility.watches().Set(unfinished_, index, visibility.WrittenOf(place.stream()));
    unfinished_.due.Erase(index);
  }
  return true;
}

Offsets Places::TakeMoved() {
  Offsets positions;
  for (const std::size_t index : unreported_) {
    const Place& place = all()[index];
    if (place.cursor) positions.emplace_hint(positions.end(), place.id, place.cursor->next);
  }
  for (const std::size_t index : unreported_) unreported_.Erase(index);
  return positions;
}

// A place stays due until the group is seen to have its position, since a transaction may abort.
void Places::AddUnsaved(engine::ReadAccess& log, format::SetOffsets& event) {
  const state::Group* group = log.state().groups().Find(event.group);
  for (const std::size_t index : unsaved_.due) {
    Place& place = all()[index];
    if (place.cursor && !IsSaved(place, group, event.order)) {
      event.offsets.emplace_back(place.stream(), place.cursor->next);
      continue;
    }
    if (place.cursor) {
      log.visibility().watches().Set(unsaved_, index,
                                     engine::Subject::OffsetOf(event.group, place.stream()));
      place.NotePositionCommitted();
    }
    unsaved_.due.Erase(index);
  }
  if (!event.offsets.empty()) return;
  for (const Place& place : all()) {
    if (!place.cursor) continue;
    event.offsets.emplace_back(place.stream(), place.cursor->next);
    return;
  }
}

void Places::NoteSaved() {
  for (const std::size_t index : unsaved_.due) all()[index].NotePositionCommitted();
}

}  // namespace oncelog::embedded
