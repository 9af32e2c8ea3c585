#include "storage/cleaning/compaction.h"

#include <algorithm>
#include <chrono>
#include <utility>

#include "base/shortage.h"
#include "base/status.h"
#include "storage/segments/scanner.h"

namespace oncelog::storage {
namespace {

class CompactionSurvey {
 public:
  CompactionSurvey(const View& view, std::size_t segments, CleanPlan& plan, KeepGoing keep_going)
      : view_(view), segments_(segments), plan_(plan), keep_going_(keep_going) {}

  // Fills the plan's map of keys, for as long as that has room.
  absl::Status MapKeys(const KeySearch& search) {
    found = {};
    plan_.keys = KeyMap(search.secret, search.in_memory);
    for (const auto& entry : plan_.streams) {
      const StreamId id = entry.first;
      const StreamPlan& stream = entry.second;
      if (!stream.compact || found.more) continue;
      Offset mapped = std::max(stream.start, stream.compacted_to);
      RETURN_IF_ERROR(ForEachRecord(id, mapped, stream.stable, [&](const auto& record) {
        if (record.offset < mapped) return true;
        found.more = !plan_.keys.Note(id, record.key.value_or(""), record.offset);
        if (!found.more) mapped = record.offset + 1;
        return !found.more;
      }));
      if (mapped > stream.compacted_to) found.compacted_to[id] = mapped;
    }
    return absl::OkStatus();
  }

  // In place of the map: sorts all the records of each partition that has uncompacted ones. Null
  // if they cannot be numbered.
  absl::StatusOr<std::unique_ptr<Superseded>> SpillKeys(const KeySearch& search) {
    found = {};
    plan_.keys = KeyMap();
    auto spilled = std::make_unique<Superseded>(view_.directory(), search.secret, search.in_memory);
    for (const auto& [id, stream] : plan_.streams) {
      if (!stream.compact || stream.compacted_to >= stream.stable) continue;
      if (!spilled->Start(id, stream.stable)) return nullptr;
      Offset noted = stream.start;
      absl::Status status;
      RETURN_IF_ERROR(ForEachRecord(id, stream.start, stream.stable, [&](const auto& record) {
        status = spilled->Note(record.key.value_or(""), record.offset);
        noted = std::max(noted, record.offset + 1);
        return status.ok();
      }));
      RETURN_IF_ERROR(status);
      if (noted > stream.compacted_to) found.compacted_to[id] = noted;
    }
    RETURN_IF_ERROR(spilled->Finish(keep_going_));
    return spilled;
  }

  // Adds up what is dead in one partition. If that has no new keys, only tombstones can be. Those
  // expire in their order, so `hastily` it stops at the first that stays.
  absl::Status NoteFates(StreamId id, const StreamPlan& stream, Superseded* spilled, bool hastily) {
    const auto advanced = found.compacted_to.find(id);
    const bool has_new_keys = advanced != found.compacted_to.end();
    const Offset from = std::max(stream.start, has_new_keys ? 0 : stream.tombstones_from);
    const Offset end = has_new_keys ? advanced->second : stream.compacted_to;
    Offset& first_tombstone = found.tombstones_from[id] = end;
    return ForEachBatch(id, from, end, [&](const Scanner& at, auto& slice) -> absl::StatusOr<bool> {
      const format::BatchHead& batch = at.batch();
      ASSIGN_OR_RETURN(const auto listed, Superseded::In(spilled, batch));
      std::uint64_t dead = 0;
      bool keeps_tombstone = false;
      for (format::DecodedRecord record; format::TakeRecord(slice, record);) {
        const bool is_kept = plan_.FateOf(stream, batch, record, listed) == CleanPlan::Fate::kKept;
        dead += is_kept ? 0 : 1;
        if (record.value) continue;
        first_tombstone = std::min(first_tombstone, record.offset);
        keeps_tombstone |= is_kept;
      }
      if (dead > 0) found.dead_bytes[at.ordinal()] += dead * (at.bytes() / batch.count);
      if (!keeps_tombstone) return true;
      const auto wait = std::min<Duration>(stream.tombstone_retention, std::chrono::years(100));
      const Timestamp due = batch.append_time + wait;
      found.next_tombstone = std::min(due, found.next_tombstone.value_or(due));
      return !hastily;
    });
  }

  Compaction found;

 private:
  // Shows `visit` the partition's committed batches between two offsets, while it returns true.
  absl::Status ForEachBatch(
      StreamId id, Offset from, Offset end,
      absl::FunctionRef<absl::StatusOr<bool>(const Scanner&, internal::Slice&)> visit) const {
    if (from >= end) return absl::OkStatus();
    Scanner scanner(view_, id, from, {}, {.limit = end, .needs_markers = false});
    while (scanner.Next() && scanner.first_offset() < end && scanner.ordinal() < segments_) {
      RETURN_IF_ERROR(keep_going_());
      if (!scanner.at_batch() || scanner.IsAborted() || !scanner.Open()) continue;
      internal::Slice slice = scanner.slice();
      ASSIGN_OR_RETURN(const bool go_on, visit(scanner, slice));
      if (!go_on) break;
    }
    return scanner.status();
  }

  // The same for their records.
  absl::Status ForEachRecord(StreamId id, Offset from, Offset end,
                             absl::FunctionRef<bool(const format::DecodedRecord&)> visit) const {
    return ForEachBatch(id, from, end, [&](const Scanner& /*at*/, internal::Slice& slice) {
      for (format::DecodedRecord record; format::TakeRecord(slice, record);) {
        if (!visit(record)) return false;
      }
      return true;
    });
  }

  const View& view_;
  const std::size_t segments_;
  CleanPlan& plan_;
  const KeepGoing keep_going_;
};

}  // namespace

absl::StatusOr<Compaction> SurveyCompaction(const View& view, std::size_t segments, CleanPlan& plan,
                                            std::unique_ptr<Superseded>& spilled,
                                            std::optional<KeySearch> search, KeepGoing keep_going) {
  CompactionSurvey survey(view, segments, plan, keep_going);
  if (search) RETURN_IF_ERROR(survey.MapKeys(*search));
  if (search && search->may_spill && survey.found.more) {
    absl::StatusOr<std::unique_ptr<Superseded>> sorted = survey.SpillKeys(*search);
    const bool lacks_means =
        ErrorOf(sorted.status()) == Error::kDiskFull || IsShortage(sorted.status());
    if (!lacks_means) RETURN_IF_ERROR(sorted.status());
    spilled = std::move(sorted).value_or(nullptr);
    if (spilled == nullptr) RETURN_IF_ERROR(survey.MapKeys(*search));
  }
  for (const auto& [id, stream] : plan.streams) {
    if (stream.compact) RETURN_IF_ERROR(survey.NoteFates(id, stream, spilled.get(), !search));
  }
  return std::move(survey.found);
}

}  // namespace oncelog::storage
