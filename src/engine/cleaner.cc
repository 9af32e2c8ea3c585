#include "engine/cleaner.h"

#include <algorithm>
#include <list>
#include <string>

#include "absl/cleanup/cleanup.h"
#include "base/formatted.h"
#include "base/shortage.h"
#include "engine/trimming.h"
#include "storage/cleaning/retention.h"
#include "storage/cleaning/rewrite.h"

namespace oncelog::engine {
namespace {

storage::CleanPlan PlanOf(const state::State& state, Timestamp now) {
  storage::CleanPlan plan;
  for (const auto& [name, topic] : state.topics().all()) {
    for (const state::Partition& partition : topic.partitions) {
      const Duration retention = topic.options.tombstone_retention;
      plan.streams[partition.stream] = {.start = partition.start,
                                        .floor = partition.start,
                                        .stable = partition.stable(),
                                        .compact = topic.options.compact,
                                        .compacted_to = partition.compacted_to,
                                        .tombstones_before = partition.compacted_to,
                                        .tombstones_until = os::Ago(now, retention),
                                        .tombstone_retention = retention};
    }
  }
  for (const auto& [name, group] : state.groups().all()) {
    for (const auto& [stream, committed] : group.committed) {
      Offset& before = plan.streams[stream].tombstones_before;
      before = std::min(before, committed.offset);
    }
  }
  return plan;
}

}  // namespace

absl::Status Cleaner::Tend() {
  const std::lock_guard guard(mutex_);
  const bool pressed = [&] {
    const Lock lock = core_.Acquire();
    return std::exchange(pressed_, false);
  }();
  ASSIGN_OR_RETURN(const bool more, Pass(pressed ? Effort::kPressed : Effort::kThrifty));
  if (more) core_.alarm(Job::kClean).Wake();
  return absl::OkStatus();
}

absl::Status Cleaner::CleanAll() {
  const std::lock_guard guard(mutex_);
  Lock lock;
  RETURN_IF_ERROR(core_.Enter(lock, Access::kWrite));
  core_.journal->Seal();
  const Position limit = core_.end();  // Appends that go on must not keep this call going.
  RETURN_IF_ERROR(core_.Settle(lock));
  for (bool more = true; more;) {
    ASSIGN_OR_RETURN(more, Pass(Effort::kThorough, limit));
  }
  return absl::OkStatus();
}

bool Cleaner::NotePressure() {
  const bool news = relieved_at_ != ActivityNow();
  if (news && !std::exchange(pressed_, true)) core_.alarm(Job::kClean).Wake();
  return news;
}

absl::Status Cleaner::Relieve() {
  const std::lock_guard guard(mutex_);
  return Pass(Effort::kPressed).status();
}

absl::StatusOr<bool> Cleaner::Pass(Effort effort, Position limit) {
  RemoveUnpublished();
  const absl::Status retained = ApplyRetention(core_);
  Lock lock;
  RETURN_IF_ERROR(core_.Enter(lock, Access::kWrite));
  const Activity activity = ActivityNow();
  if (effort == Effort::kPressed) relieved_at_ = activity;
  lock.unlock();
  const bool tombstones_due = pace_.TombstonesAreDue(core_.clock().WallTime());
  if (effort == Effort::kThrifty && idle_at_ == activity && !tombstones_due) {
    RETURN_IF_ERROR(retained);
    return false;
  }
  Round round = {effort, limit};
  RETURN_IF_ERROR(Plan(round));
  ASSIGN_OR_RETURN(const bool sealed, SealIfWorthIt(round));
  if (sealed) RETURN_IF_ERROR(Plan(round));
  // The keys take most of a pass's memory. Without them, what is deleted can still be freed.
  const absl::Status compacted = OrOutOfMemory([&] { return PlanCompaction(round); });
  if (!IsShortage(compacted)) RETURN_IF_ERROR(compacted);
  if (!compacted.ok()) round.plan.keys = storage::KeyMap();
  RETURN_IF_ERROR(CarryOut(round));
  RETURN_IF_ERROR(WriteProgress(round.compacted_to, {}));
  RETURN_IF_ERROR(retained);
  RETURN_IF_ERROR(compacted);
  idle_at_ = activity;
  // A tombstone can go only in the pass after the one that removed what it deletes.
  return effort == Effort::kThorough ? !round.compacted_to.empty() : pace_.unfinished();
}

absl::Status Cleaner::Plan(Round& round) {
  Lock lock;
  RETURN_IF_ERROR(core_.Enter(lock, Access::kWrite));
  round.plan = PlanOf(*core_.state, core_.clock().WallTime());
  round.segment_bytes = core_.journal->segment_bytes();
  if (std::exchange(weighed_at_, core_.deletions) != core_.deletions) weights_.clear();
  const Position sealed_end = std::min(core_.journal->sealed_end(), round.limit);
  RETURN_IF_ERROR(core_.Acknowledge(lock));  // So that the view shows all that the plan knows.
  RETURN_IF_ERROR(core_.Enter(lock, Access::kWrite));
  round.view = core_.Snapshot();
  lock.unlock();
  round.sealed = round.view.OrdinalOf(sealed_end);
  for (auto& [id, stream] : round.plan.streams) {
    if (stream.compact || stream.start == 0) continue;
    ASSIGN_OR_RETURN(stream.floor, storage::FloorOf(round.view, id, stream.start));
  }
  return WeighAll(round);
}

absl::Status Cleaner::WeighAll(Round& round) {
  std::map<std::uint64_t, storage::Weight> kept;
  round.segments.clear();
  for (std::size_t ordinal = 0; ordinal < round.sealed; ++ordinal) {
    RETURN_IF_ERROR(core_.CheckOpen());
    const std::uint64_t salt = round.view.InfoOf(ordinal).salt;
    storage::Weight weight;
    if (const auto known = weights_.find(salt); known != weights_.end()) {
      weight = known->second;
    } else {
      ASSIGN_OR_RETURN(weight, storage::Weigh(round.view, ordinal, round.plan));
    }
    const auto rewritten = rewritten_for_.find(salt);
    if (rewritten != rewritten_for_.end() && rewritten->second == weight.signature) {
      weight.live += std::exchange(weight.dead, 0);
    }
    if (!weight.provisional) kept[salt] = weight;
    round.segments.push_back({round.view.InfoOf(ordinal), weight});
  }
  weights_ = std::move(kept);
  return absl::OkStatus();
}

absl::StatusOr<bool> Cleaner::SealIfWorthIt(const Round& round) {
  const storage::View& view = round.view;
  if (round.effort == Effort::kThorough || round.sealed + 1 != view.size()) return false;
  const bool any_deleted = weighed_at_ > 0;  // In this opening, which began the growing segment.
  if (round.effort == Effort::kThrifty && !any_deleted) return false;
  ASSIGN_OR_RETURN(const auto weight, storage::Weigh(view, round.sealed, round.plan));
  const std::uint64_t least = std::max<std::uint64_t>(weight.live, 32 << 10);
  if (weight.dead < (round.effort == Effort::kPressed ? 1 : least)) return false;
  Lock lock;
  RETURN_IF_ERROR(core_.Enter(lock, Access::kWrite));
  core_.journal->Seal();
  return true;
}

absl::Status Cleaner::PlanCompaction(Round& round) {
  const Timestamp now = core_.clock().WallTime();
  const bool map_keys = pace_.WantsKeys(round.segments, round.effort, round.segment_bytes);
  if (!map_keys && !pace_.TombstonesAreDue(now)) return absl::OkStatus();

  round.plan.keys = storage::KeyMap(core_.clock().Random(), core_.environment.compaction_keys);
  ASSIGN_OR_RETURN(storage::Compaction found,
                   storage::SurveyCompaction(round.view, round.sealed, round.plan, map_keys,
                                             [&] { return core_.CheckOpen(); }));
  if (!pace_.Accept(found, map_keys, round.segments, round.effort, now)) {
    round.plan.keys = storage::KeyMap();
    return absl::OkStatus();
  }
  for (const auto& [ordinal, bytes] : found.dead_bytes) round.segments[ordinal].superseded = bytes;
  round.compacted_to = std::move(found.compacted_to);
  return absl::OkStatus();
}

absl::Status Cleaner::CarryOut(Round& round) {
  const storage::CleanWork work =
      storage::ChooseWork(round.segments, round.effort, round.segment_bytes);
  round.view = {};  // It would keep the space of removed files.
  if (work.dropped.empty() && work.merges.empty()) return absl::OkStatus();

  Lock lock;
  RETURN_IF_ERROR(core_.Enter(lock, Access::kWrite));
  RETURN_IF_ERROR(core_.Settle(lock));
  RETURN_IF_ERROR(checkpointer_.Cover(work.end));
  // Dropping needs no room, so it goes first; and one merge that fails does not stop the others.
  for (const Position base : work.dropped) RETURN_IF_ERROR(Publish(base, base, {}));
  absl::Status status;
  for (const auto& [first, last] : work.merges) {
    const absl::Cleanup tidy = [&] { RemoveUnpublished(); };
    status.Update(Rewrite(round.plan, first, last));
  }
  return status;
}

absl::Status Cleaner::Rewrite(const storage::CleanPlan& plan, Position first, Position last) {
  Lock lock;
  RETURN_IF_ERROR(core_.Enter(lock, Access::kWrite));
  const storage::View view = core_.Snapshot();
  lock.unlock();
  const storage::Merge merge = {view.OrdinalOf(first), view.OrdinalOf(last)};
  const format::SegmentInfo identity = {.generation = core_.disk->manifest.NewNumber(),
                                        .salt = core_.clock().Random()};
  unpublished_.push_back({first, identity.generation});
  storage::Rewritten rewritten;
  RETURN_IF_ERROR(core_.disk->reserve.SpendOn([&]() -> absl::Status {
    ASSIGN_OR_RETURN(rewritten, storage::Rewrite(core_.files, view, merge, plan, identity,
                                                 [&] { return core_.CheckOpen(); }));
    return absl::OkStatus();
  }));
  // Readers must be able to tell that tombstones are gone before they are.
  RETURN_IF_ERROR(WriteProgress({}, rewritten.tombstone_horizons));
  for (std::size_t ordinal = merge.first; ordinal <= merge.last; ++ordinal) {
    rewritten_for_.erase(view.InfoOf(ordinal).salt);
  }
  RETURN_IF_ERROR(Publish(first, last, rewritten.listed));
  if (rewritten.listed.segment == nullptr) return absl::OkStatus();
  RETURN_IF_ERROR(core_.Enter(lock, Access::kWrite));
  core_.counters.bytes_rewritten += static_cast<std::int64_t>(rewritten.listed.info.length);
  const storage::View after = core_.Snapshot();
  lock.unlock();
  ASSIGN_OR_RETURN(const auto weight, storage::Weigh(after, merge.first, plan));
  rewritten_for_[identity.salt] = weight.signature;
  rewritten.listed.segment->SaveIndex().IgnoreError();  // Upkeep tries again.
  return absl::OkStatus();
}

// The catalog changes first, so a reader that misses a file always finds a newer view.
absl::Status Cleaner::Publish(Position first, Position last,
                              const storage::CatalogEntry& replacement) {
  Lock lock;
  RETURN_IF_ERROR(core_.Enter(lock, Access::kWrite));
  const storage::View before = core_.Snapshot();
  const std::size_t begin = before.OrdinalOf(first);
  const std::size_t end = before.OrdinalOf(last) + 1;
  std::list<std::string> files;
  std::uint64_t bytes = 0;
  for (std::size_t ordinal = begin; ordinal < end; ++ordinal) {
    const format::SegmentInfo info = before.InfoOf(ordinal);
    files.insert(files.end(), {storage::SegmentName(info), storage::IndexName(info)});
    bytes += info.length;
  }
  core_.catalog->Replace(first, last, replacement);
  lock.unlock();
  std::erase_if(unpublished_,
                [&](const auto& info) { return info.generation == replacement.info.generation; });
  // The manifest must follow the catalog, so nothing between the two needs memory.
  for (std::size_t ordinal = begin; ordinal < end; ++ordinal) before.segment(ordinal).Retire();
  absl::Status status = core_.disk->manifest.ReplaceSegments(
      first, last, replacement.segment ? std::optional(replacement.info) : std::nullopt,
      std::move(files));
  core_.Tell(Severity::kInfo,
             Formatted("cleaned %d bytes of segments down to %d", bytes, replacement.info.length));
  return status;
}

// What cannot be removed now is left for the next pass.
void Cleaner::RemoveUnpublished() {
  std::erase_if(unpublished_, [&](const format::SegmentInfo& info) {
    const auto remove = [&] { return core_.files.directory.Remove(storage::SegmentName(info)); };
    return OrOutOfMemory(remove).ok();
  });
}

absl::Status Cleaner::WriteProgress(const std::map<StreamId, Offset>& compacted_to,
                                    const std::map<StreamId, Offset>& tombstone_horizons) {
  if (compacted_to.empty() && tombstone_horizons.empty()) return absl::OkStatus();
  RETURN_IF_ERROR(core_.disk->manifest.Retry());  // An earlier pass's merges may be unwritten.
  Lock lock;
  RETURN_IF_ERROR(core_.Enter(lock, Access::kWrite));
  const auto write = [&](const format::Compacted& event) {
    return core_.state->topics().Find(event.stream) ? core_.Write(event) : absl::OkStatus();
  };
  for (const auto& [stream, offset] : compacted_to) RETURN_IF_ERROR(write({stream, offset, 0}));
  for (const auto& [stream, offset] : tombstone_horizons)
    RETURN_IF_ERROR(write({stream, 0, offset}));
  return core_.Sync(lock, core_.end());
}

}  // namespace oncelog::engine
