#include "storage/cleaning/compaction.h"

#include <algorithm>

#include "base/status.h"
#include "storage/segments/scanner.h"

namespace oncelog::storage {
namespace {

std::uint64_t Total(absl::Span<const WeighedSegment> segments, std::uint64_t Weight::* part) {
  std::uint64_t total = 0;
  for (const WeighedSegment& segment : segments) total += segment.weight.*part;
  return total;
}

// Shows `visit` the committed records of the partition's batches between two offsets, in the view's
// first `segments` segments, while it returns true.
absl::Status ForEachRecord(
    const View& view, std::size_t segments, StreamId id, Offset from, Offset end,
    KeepGoing keep_going,
    absl::FunctionRef<bool(const Scanner&, const format::DecodedRecord&)> visit) {
  if (from >= end) return absl::OkStatus();
  Scanner scanner(view, id, from);
  while (scanner.Next() && scanner.first_offset() < end && scanner.ordinal() < segments) {
    RETURN_IF_ERROR(keep_going());
    internal::Slice slice;
    const Pin* pin = nullptr;
    if (!scanner.at_batch() || scanner.IsAborted() || !scanner.Open(slice, pin)) continue;
    for (format::DecodedRecord record; format::TakeRecord(slice, record);) {
      if (!visit(scanner, record)) return absl::OkStatus();
    }
  }
  return scanner.status();
}

}  // namespace

absl::StatusOr<Compaction> SurveyCompaction(const View& view, std::size_t segments, CleanPlan& plan,
                                            bool map_keys, KeepGoing keep_going) {
  Compaction found;
  for (const auto& entry : plan.streams) {
    const StreamId id = entry.first;
    const StreamPlan& stream = entry.second;
    if (!stream.compact) continue;

    Offset mapped = stream.compacted_to;  // The map holds the partition's keys up to here.
    const auto map_key = [&](const Scanner& /*at*/, const format::DecodedRecord& record) {
      if (record.offset < mapped) return true;
      found.more = !plan.keys.Note(id, record.key.value_or(""), record.offset);
      if (!found.more) mapped = record.offset + 1;
      return !found.more;
    };
    if (map_keys && !found.more) {
      mapped = std::max(stream.start, mapped);
      RETURN_IF_ERROR(
          ForEachRecord(view, segments, id, mapped, stream.stable, keep_going, map_key));
    }
    if (mapped > stream.compacted_to) found.compacted_to[id] = mapped;

    const auto note_fate = [&](const Scanner& at, const format::DecodedRecord& record) {
      if (plan.FateOf(stream, at.batch(), record) != CleanPlan::Fate::kKept) {
        found.dead_bytes[at.ordinal()] += at.bytes() / at.batch().count;
      } else if (!record.value) {
        const auto wait = std::min<Duration>(stream.tombstone_retention, std::chrono::years(100));
        const Timestamp due = at.batch().append_time + wait;
        found.next_tombstone = std::min(due, found.next_tombstone.value_or(due));
      }
      return true;
    };
    RETURN_IF_ERROR(ForEachRecord(view, segments, id, stream.start, mapped, keep_going, note_fate));
  }
  return found;
}

bool CompactionPace::WantsKeys(absl::Span<const WeighedSegment> segments, Effort effort,
                               std::uint64_t segment_bytes) const {
  if (unfinished_ || effort == Effort::kThorough) return true;
  const std::uint64_t compacted = Total(segments, &Weight::compacted);
  const std::uint64_t enough = effort == Effort::kThrifty
                                   ? std::max({compacted, segment_bytes / 2, next_survey_at_})
                                   : compacted / 8;
  return Total(segments, &Weight::uncompacted) > enough;
}

bool CompactionPace::Accept(const Compaction& found, bool mapped_keys,
                            absl::Span<const WeighedSegment> segments, Effort effort,
                            Timestamp now) {
  unfinished_ = found.more;
  tombstones_due_ = found.next_tombstone;
  if (tombstones_due_) tombstones_due_ = std::max(*tombstones_due_, now + std::chrono::minutes(10));

  std::uint64_t freed = 0;
  std::uint64_t copied = 0;
  for (const auto& [ordinal, bytes] : found.dead_bytes) {
    freed += bytes;
    copied += segments[ordinal].weight.live;
  }
  const bool too_little = effort == Effort::kThrifty && !found.more && freed < copied / 8;
  if (mapped_keys) next_survey_at_ = too_little ? 2 * Total(segments, &Weight::uncompacted) : 0;
  return !too_little;
}

}  // namespace oncelog::storage
