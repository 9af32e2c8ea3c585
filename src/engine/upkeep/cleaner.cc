#include "engine/upkeep/cleaner.h"

#include <algorithm>
#include <functional>
#include <list>
#include <optional>
#include <string>
#include <utility>

#include "base/formatted.h"
#include "base/shortage.h"
#include "engine/slices.h"
#include "storage/cleaning/compaction.h"
#include "storage/cleaning/rewrite.h"

namespace oncelog::engine {
namespace {

// The first and last base of each row of neighbours among the segments with these bases.
std::vector<std::pair<Position, Position>> RowsOf(const storage::View& view,
                                                  absl::Span<const Position> bases) {
  std::vector<std::pair<Position, Position>> rows;
  for (const Position base : bases) {
    if (rows.empty() || view.OrdinalOf(rows.back().second) + 1 != view.OrdinalOf(base)) {
      rows.emplace_back(base, base);
    }
    rows.back().second = base;
  }
  return rows;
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
  Round round = {{}, effort, limit};
  RETURN_IF_ERROR(CollectChanges(round));
  const absl::Status retained = retention_.Apply();
  RETURN_IF_ERROR(CollectChanges(round));
  ASSIGN_OR_RETURN(const std::size_t shifted, planner_.CatchUp(ledger_));
  round.credit = effort == Effort::kThrifty ? kSlice + shifted : SIZE_MAX;
  RETURN_IF_ERROR(WeighSealed(round));
  ASSIGN_OR_RETURN(const bool sealed, SealIfWorthIt(round));
  if (sealed) RETURN_IF_ERROR(WeighSealed(round));
  if (effort == Effort::kThrifty && !may_have_work_ && !pace_.unfinished() &&
      !pace_.TombstonesAreDue(context_.clock().WallTime())) {
    RETURN_IF_ERROR(retained);
    return false;
  }
  may_have_work_ = true;
  round.segments = ledger_.segments();
  // The keys take most of a pass's memory. Without them, what is deleted can still be freed.
  const absl::Status compacted = OrOutOfMemory([&] {
    mutex_.AssertHeld();
    return PlanCompaction(round);
  });
  if (!IsShortage(compacted)) RETURN_IF_ERROR(compacted);
  if (!compacted.ok()) round.ForgetKeys();
  RETURN_IF_ERROR(CarryOut(round));
  RETURN_IF_ERROR(WriteProgress(round.compacted_to, {}));
  RETURN_IF_ERROR(retained);
  RETURN_IF_ERROR(compacted);
  may_have_work_ = false;
  // A tombstone can go only in the pass after the one that removed what it deletes.
  return effort == Effort::kThorough ? !round.compacted_to.empty() : pace_.unfinished();
}

absl::Status Cleaner::CollectChanges(Round& round) {
  RETURN_IF_ERROR(store_.Upkeep([&](WriteAccess& log) {
    mutex_.AssertHeld();
    log.changes().MoveTo(changed_);
    round.deletions = log.deletions();
    if (round.effort == Effort::kPressed) log.NoteReclaiming();
  }));
  retention_.NoteChanged(changed_);
  planner_.NoteChanged(changed_);
  changed_ = std::vector<StreamId>();
  return absl::OkStatus();
}

absl::Status Cleaner::WeighSealed(Round& round) {
  const auto find_end = [&](WriteAccess& log) {
    round.segment_bytes = log.journal().segment_bytes();
    const Position end = std::min(log.journal().sealed_end(), round.limit);
    if (round.effort != Effort::kThrifty || log.acknowledged() < end) log.RequireAcknowledged();
    return end;
  };
  ASSIGN_OR_RETURN(const Position sealed_end, store_.Upkeep(find_end));
  ASSIGN_OR_RETURN(round.view, TakeView(store_));
  round.plan = {};
  round.sealed = round.view.OrdinalOf(sealed_end);
  // While a segment waits for its turn, the log must not grow by more than one.
  const bool is_new = ledger_.Follow(round.view, round.sealed);
  may_have_work_ |= is_new;
  for (const std::size_t ordinal : ledger_.Due(is_new ? SIZE_MAX : round.credit)) {
    RETURN_IF_ERROR(context_.CheckOpen());
    ASSIGN_OR_RETURN(const std::vector<StreamId> streams, PlanSegment(round, ordinal));
    ASSIGN_OR_RETURN(storage::Weight weight, storage::Weigh(round.view, ordinal, round.plan));
    const storage::WeighedSegment& before = ledger_.segments()[ordinal];
    const auto rewritten = rewritten_for_.find(before.info.salt);
    if (rewritten != rewritten_for_.end() && rewritten->second == weight.signature) {
      weight.live += std::exchange(weight.dead, 0);
    }
    const storage::CleanWork alone =
        storage::ChooseWork({{before.info, weight}}, Effort::kThrifty, round.segment_bytes);
    may_have_work_ |= !alone.empty() || weight.uncompacted != before.weight.uncompacted ||
                      weight.compacted != before.weight.compacted;
    ledger_.Record(ordinal, weight, streams);
  }
  return absl::OkStatus();
}

absl::StatusOr<bool> Cleaner::SealIfWorthIt(Round& round) {
  if (round.effort == Effort::kThorough || round.sealed + 1 != round.view.size()) return false;
  if (round.effort == Effort::kThrifty) {
    if (growing_.deletions == round.deletions) return false;
    growing_.credit += round.credit;
    if (growing_.credit < growing_.streams) return false;
  }
  ASSIGN_OR_RETURN(const std::vector<StreamId> streams, PlanSegment(round, round.sealed));
  ASSIGN_OR_RETURN(const auto weight, storage::Weigh(round.view, round.sealed, round.plan));
  const std::uint64_t least = std::max<std::uint64_t>(weight.live, 32 << 10);
  const bool is_worth_it = weight.dead >= (round.effort == Effort::kPressed ? 1 : least);
  if (is_worth_it) RETURN_IF_ERROR(SealJournal(store_).status());
  growing_ = {round.deletions, is_worth_it ? 0 : streams.size()};
  return is_worth_it;
}

absl::StatusOr<std::vector<StreamId>> Cleaner::PlanSegment(Round& round, std::size_t ordinal) {
  ASSIGN_OR_RETURN(std::vector<StreamId> streams, storage::StreamsIn(round.view, ordinal));
  RETURN_IF_ERROR(planner_.Include(streams, round));
  return streams;
}

absl::Status Cleaner::PlanCompaction(Round& round) {
  const Timestamp now = context_.clock().WallTime();
  const bool map_keys = pace_.WantsKeys(round.segments, round.effort, round.segment_bytes);
  if (!map_keys && !pace_.TombstonesAreDue(now)) return absl::OkStatus();

  RETURN_IF_ERROR(planner_.IncludeCompacted(round));
  for (auto& [id, stream] : round.plan.streams) {
    const auto known = tombstones_from_.find(id);
    if (known != tombstones_from_.end()) stream.tombstones_from = known->second;
  }
  const storage::KeySearch search = {context_.clock().Random(),
                                     context_.environment.compaction_keys,
                                     /*may_spill=*/round.effort != Effort::kPressed};
  ASSIGN_OR_RETURN(storage::Compaction found,
                   storage::SurveyCompaction(round.view, round.sealed, round.plan, round.spilled,
                                             map_keys ? std::optional(search) : std::nullopt,
                                             [&] { return context_.CheckOpen(); }));
  tombstones_from_ = std::move(found.tombstones_from);
  if (!pace_.Accept(found, map_keys, round.segments, round.effort, now)) {
    round.ForgetKeys();
    return absl::OkStatus();
  }
  for (const auto& [ordinal, bytes] : found.dead_bytes) round.segments[ordinal].superseded = bytes;
  round.compacted_to = std::move(found.compacted_to);
  return absl::OkStatus();
}

absl::Status Cleaner::CarryOut(Round& round) {
  const storage::CleanWork work =
      storage::ChooseWork(round.segments, round.effort, round.segment_bytes);
  if (work.empty()) return absl::OkStatus();
  for (const auto& [first, last] : work.merges) {
    const std::size_t end = round.view.OrdinalOf(last) + 1;
    for (std::size_t ordinal = round.view.OrdinalOf(first); ordinal < end; ++ordinal) {
      RETURN_IF_ERROR(PlanSegment(round, ordinal).status());
    }
  }
  const auto dropped = RowsOf(round.view, work.dropped);
  round.view = {};  // It would keep the space of removed files.

  RETURN_IF_ERROR(store_.Flush());
  RETURN_IF_ERROR(checkpointer_.Cover(work.end));
  // Dropping needs no room, so it goes first; and one merge that fails does not stop the others.
  for (const auto& [first, last] : dropped) RETURN_IF_ERROR(Publish(first, last, {}));
  if (!dropped.empty()) RETURN_IF_ERROR(context_.writer->manifest.Retry());
  absl::Status status;
  for (const auto& merge : work.merges) {
    status.Update(OrOutOfMemory([&] {
      mutex_.AssertHeld();
      return Rewrite(round, merge.first, merge.second);
    }));
    RemoveUnpublished();
  }
  return status;
}

absl::Status Cleaner::Rewrite(const Round& round, Position first, Position last) {
  ASSIGN_OR_RETURN(const storage::View view, TakeView(store_));
  const storage::Merge merge = {view.OrdinalOf(first), view.OrdinalOf(last)};
  const format::SegmentInfo identity = {.generation = context_.writer->manifest.NewNumber(),
                                        .salt = context_.clock().Random()};
  unpublished_.push_back({first, identity.generation});
  storage::Rewritten rewritten;
  RETURN_IF_ERROR(context_.writer->reserve.SpendOn([&]() -> absl::Status {
    ASSIGN_OR_RETURN(rewritten,
                     storage::Rewrite(context_.files, view, merge, round.plan, round.spilled.get(),
                                      identity, [&] { return context_.CheckOpen(); }));
    return absl::OkStatus();
  }));
  // Readers must be able to tell that tombstones are gone before they are.
  RETURN_IF_ERROR(WriteProgress({}, rewritten.tombstone_horizons));
  RETURN_IF_ERROR(Publish(first, last, rewritten.listed));
  RETURN_IF_ERROR(context_.writer->manifest.Retry());
  if (rewritten.listed.segment == nullptr) return absl::OkStatus();
  ASSIGN_OR_RETURN(const storage::View after, TakeView(store_));
  ASSIGN_OR_RETURN(const auto weight, storage::Weigh(after, merge.first, round.plan));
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
    rewritten_for_.erase(info.salt);
    ASSIGN_OR_RETURN(const std::vector<StreamId> streams, storage::StreamsIn(before, ordinal));
    for (const StreamId stream : streams) {
      retention_.NoteReplacing(stream, info.base);
      planner_.NoteReplacing(stream);
    }
  }
  ledger_.ExpectReplacement();
  RETURN_IF_ERROR(store_.Upkeep([&](WriteAccess& log) {
    log.ReplaceSegments(first, last, replacement);
    log.counters().bytes_rewritten += static_cast<std::int64_t>(replacement.info.length);
  }));
  ++replacements_;
  std::erase_if(unpublished_,
                [&](const auto& info) { return info.generation == replacement.info.generation; });
  // The manifest must follow the catalog, so nothing between the two needs memory.
  for (std::size_t ordinal = begin; ordinal < end; ++ordinal) before.segment(ordinal).Retire();
  context_.writer->manifest.ReplaceSegments(
      first, last, replacement.segment ? std::optional(replacement.info) : std::nullopt,
      std::move(files));
  HadMemoryFor([&] {
    context_.Report(Severity::kInfo, Formatted("cleaned %d bytes of segments down to %d", bytes,
                                               replacement.info.length));
  });
  return absl::OkStatus();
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
