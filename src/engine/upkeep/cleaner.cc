#include "engine/upkeep/cleaner.h"

#include <algorithm>
#include <functional>
#include <list>
#include <string>

#include "base/formatted.h"
#include "base/shortage.h"
#include "engine/write/trimming.h"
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

absl::StatusOr<storage::View> TakeView(Store& store) {
  return store.Upkeep([](WriteAccess& log) { return log.Snapshot(log.acknowledged()); });
}

// Ends the growing segment, so that it can be cleaned. Returns where it ended.
absl::StatusOr<Position> SealJournal(Store& store) {
  return store.Upkeep([](WriteAccess& log) {
    log.Seal();
    return log.end();
  });
}

}  // namespace

absl::Status Cleaner::RunPass() {
  const os::Lock lock(mutex_);
  ASSIGN_OR_RETURN(const bool pressed, store_.Upkeep(std::mem_fn(&WriteAccess::TakeFullDisk)));
  ASSIGN_OR_RETURN(const bool more, Pass(pressed ? Effort::kPressed : Effort::kThrifty));
  if (more) context_.alarm(Job::kClean).Wake();
  return absl::OkStatus();
}

absl::Status Cleaner::CleanAll() {
  RETURN_IF_ERROR(context_.CheckOpen());
  const os::Lock lock(mutex_);
  // Appends that go on must not keep this call going.
  ASSIGN_OR_RETURN(const Position limit, SealJournal(store_));
  RETURN_IF_ERROR(store_.Flush());
  for (bool more = true; more;) {
    ASSIGN_OR_RETURN(more, Pass(Effort::kThorough, limit));
  }
  return absl::OkStatus();
}

void Cleaner::Reclaim() {
  const os::Lock lock(mutex_);
  store_.NoteError(Pass(Effort::kPressed).status());
}

absl::StatusOr<bool> Cleaner::Pass(Effort effort, Position limit) {
  RemoveUnpublished();
  const absl::Status retained = ApplyRetention(store_);
  const auto begin = [&](WriteAccess& log) {
    if (effort == Effort::kPressed) log.NoteReclaiming();
    return log.activity();
  };
  ASSIGN_OR_RETURN(const Activity activity, store_.Upkeep(begin));
  const bool tombstones_due = pace_.TombstonesAreDue(context_.clock().WallTime());
  if (effort == Effort::kThrifty && idle_at_ == activity && !tombstones_due) {
    RETURN_IF_ERROR(retained);
    return false;
  }
  Round round = {effort, limit};
  RETURN_IF_ERROR(Plan(round));
  ASSIGN_OR_RETURN(const bool sealed, SealIfWorthIt(round));
  if (sealed) RETURN_IF_ERROR(Plan(round));
  // The keys take most of a pass's memory. Without them, what is deleted can still be freed.
  const absl::Status compacted = OrOutOfMemory([&] {
    mutex_.AssertHeld();
    return PlanCompaction(round);
  });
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
  Position sealed_end = 0;
  const auto plan = [&](WriteAccess& log) -> absl::StatusOr<std::uint64_t> {
    round.plan = PlanOf(log.state(), context_.clock().WallTime());
    round.segment_bytes = log.journal().segment_bytes();
    sealed_end = std::min(log.journal().sealed_end(), round.limit);
    return log.deletions();
  };
  // It waits for all that the plan knows to be acknowledged, so the view shows that too.
  ASSIGN_OR_RETURN(const std::uint64_t deletions, store_.Change(plan).Await());
  if (std::exchange(weighed_at_, deletions) != deletions) weights_.clear();
  ASSIGN_OR_RETURN(round.view, TakeView(store_));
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
    RETURN_IF_ERROR(context_.CheckOpen());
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
  RETURN_IF_ERROR(SealJournal(store_).status());
  return true;
}

absl::Status Cleaner::PlanCompaction(Round& round) {
  const Timestamp now = context_.clock().WallTime();
  const bool map_keys = pace_.WantsKeys(round.segments, round.effort, round.segment_bytes);
  if (!map_keys && !pace_.TombstonesAreDue(now)) return absl::OkStatus();

  round.plan.keys =
      storage::KeyMap(context_.clock().Random(), context_.environment.compaction_keys);
  ASSIGN_OR_RETURN(storage::Compaction found,
                   storage::SurveyCompaction(round.view, round.sealed, round.plan, map_keys,
                                             [&] { return context_.CheckOpen(); }));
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

  RETURN_IF_ERROR(store_.Flush());
  RETURN_IF_ERROR(checkpointer_.Cover(work.end));
  // Dropping needs no room, so it goes first; and one merge that fails does not stop the others.
  for (const Position base : work.dropped) RETURN_IF_ERROR(Publish(base, base, {}));
  absl::Status status;
  for (const auto& merge : work.merges) {
    status.Update(OrOutOfMemory([&] {
      mutex_.AssertHeld();
      return Rewrite(round.plan, merge.first, merge.second);
    }));
    RemoveUnpublished();
  }
  return status;
}

absl::Status Cleaner::Rewrite(const storage::CleanPlan& plan, Position first, Position last) {
  ASSIGN_OR_RETURN(const storage::View view, TakeView(store_));
  const storage::Merge merge = {view.OrdinalOf(first), view.OrdinalOf(last)};
  const format::SegmentInfo identity = {.generation = context_.writer->manifest.NewNumber(),
                                        .salt = context_.clock().Random()};
  unpublished_.push_back({first, identity.generation});
  storage::Rewritten rewritten;
  RETURN_IF_ERROR(context_.writer->reserve.SpendOn([&]() -> absl::Status {
    ASSIGN_OR_RETURN(rewritten, storage::Rewrite(context_.files, view, merge, plan, identity,
                                                 [&] { return context_.CheckOpen(); }));
    return absl::OkStatus();
  }));
  // Readers must be able to tell that tombstones are gone before they are.
  RETURN_IF_ERROR(WriteProgress({}, rewritten.tombstone_horizons));
  for (std::size_t ordinal = merge.first; ordinal <= merge.last; ++ordinal) {
    rewritten_for_.erase(view.InfoOf(ordinal).salt);
  }
  RETURN_IF_ERROR(Publish(first, last, rewritten.listed));
  if (rewritten.listed.segment == nullptr) return absl::OkStatus();
  ASSIGN_OR_RETURN(const storage::View after, TakeView(store_));
  ASSIGN_OR_RETURN(const auto weight, storage::Weigh(after, merge.first, plan));
  rewritten_for_[identity.salt] = weight.signature;
  rewritten.listed.segment->SaveIndex().IgnoreError();  // Upkeep tries again.
  return absl::OkStatus();
}

// The catalog changes first, so a reader that misses a file always finds a newer view.
absl::Status Cleaner::Publish(Position first, Position last,
                              const storage::CatalogEntry& replacement) {
  ASSIGN_OR_RETURN(const storage::View before, TakeView(store_));
  const std::size_t begin = before.OrdinalOf(first);
  const std::size_t end = before.OrdinalOf(last) + 1;
  std::list<std::string> files;
  std::uint64_t bytes = 0;
  for (std::size_t ordinal = begin; ordinal < end; ++ordinal) {
    const format::SegmentInfo info = before.InfoOf(ordinal);
    files.insert(files.end(), {storage::SegmentName(info), storage::IndexName(info)});
    bytes += info.length;
  }
  RETURN_IF_ERROR(store_.Upkeep([&](WriteAccess& log) {
    log.ReplaceSegments(first, last, replacement);
    log.counters().bytes_rewritten += static_cast<std::int64_t>(replacement.info.length);
  }));
  std::erase_if(unpublished_,
                [&](const auto& info) { return info.generation == replacement.info.generation; });
  // The manifest must follow the catalog, so nothing between the two needs memory.
  for (std::size_t ordinal = begin; ordinal < end; ++ordinal) before.segment(ordinal).Retire();
  absl::Status status = context_.writer->manifest.ReplaceSegments(
      first, last, replacement.segment ? std::optional(replacement.info) : std::nullopt,
      std::move(files));
  context_.Report(Severity::kInfo, Formatted("cleaned %d bytes of segments down to %d", bytes,
                                             replacement.info.length));
  return status;
}

// What cannot be removed now is left for the next pass.
void Cleaner::RemoveUnpublished() {
  std::erase_if(unpublished_, [&](const format::SegmentInfo& info) {
    const auto remove = [&] { return context_.files.directory.Remove(storage::SegmentName(info)); };
    return OrOutOfMemory(remove).ok();
  });
}

absl::Status Cleaner::WriteProgress(const std::map<StreamId, Offset>& compacted_to,
                                    const std::map<StreamId, Offset>& tombstone_horizons) {
  if (compacted_to.empty() && tombstone_horizons.empty()) return absl::OkStatus();
  RETURN_IF_ERROR(context_.writer->manifest.Retry());  // An earlier pass's merges may be unwritten.
  std::vector<format::Compacted> events;
  for (const auto& [stream, offset] : compacted_to) events.push_back({stream, offset, 0});
  for (const auto& [stream, offset] : tombstone_horizons) events.push_back({stream, 0, offset});
  return store_.Upkeep([&](WriteAccess& log) {
    for (; !events.empty(); events.pop_back()) {
      if (log.topics().Find(events.back().stream)) RETURN_IF_ERROR(log.Write(events.back()));
    }
    log.RequireSynced(log.end());
    return absl::OkStatus();
  });
}

}  // namespace oncelog::engine
