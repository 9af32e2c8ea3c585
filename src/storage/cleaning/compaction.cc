#include "storage/cleaning/compaction.h"

#include <algorithm>

#include "base/status.h"
#include "storage/segments/scanner.h"

namespace oncelog::storage {
namespace {

class Surveyor {
 public:
  Surveyor(const View& view, std::size_t segments, CleanPlan& plan, KeepGoing keep_going)
      : view_(view), segments_(segments), plan_(plan), keep_going_(keep_going) {}

  // Returns the offset up to which the map holds the partition's keys.
  absl::StatusOr<Offset> MapKeys(StreamId id, const StreamPlan& stream) {
    Offset mapped = std::max(stream.start, stream.compacted_to);
    RETURN_IF_ERROR(Visit(id, mapped, stream.stable, [&](const Scanner&, const auto& record) {
      if (record.offset < mapped) return true;
      found.more = !plan_.keys.Note(id, record.key.value_or(""), record.offset);
      if (!found.more) mapped = record.offset + 1;
      return !found.more;
    }));
    return mapped;
  }

  absl::Status FindDead(StreamId id, const StreamPlan& stream, Offset end) {
    return Visit(id, stream.start, end, [&](const Scanner& at, const auto& record) {
      const format::BatchHead& batch = at.batch();
      if (plan_.FateOf(stream, batch, record) != CleanPlan::Fate::kKept) {
        found.dead_bytes[at.ordinal()] += at.bytes() / batch.count;
      } else if (!record.value) {
        const Duration wait =
            std::min<Duration>(stream.tombstone_retention, std::chrono::years(100));
        const Timestamp due = batch.append_time + wait;
        found.next_tombstone = std::min(due, found.next_tombstone.value_or(due));
      }
      return true;
    });
  }

  Compaction found;

 private:
  // The committed records of the batches between two offsets, while `visit` returns true.
  absl::Status Visit(StreamId id, Offset from, Offset end,
                     absl::FunctionRef<bool(const Scanner&, const format::DecodedRecord&)> visit) {
    if (from >= end) return absl::OkStatus();
    Scanner scanner(view_, id, from);
    while (scanner.Next() && scanner.first_offset() < end && scanner.ordinal() < segments_) {
      RETURN_IF_ERROR(keep_going_());
      internal::Slice slice;
      const Pin* pin = nullptr;
      if (!scanner.at_batch() || scanner.IsAborted() || !scanner.Open(slice, pin)) continue;
      for (format::DecodedRecord record; format::TakeRecord(slice, record);) {
        if (!visit(scanner, record)) return absl::OkStatus();
      }
    }
    return scanner.status();
  }

  const View& view_;
  const std::size_t segments_;
  CleanPlan& plan_;
  KeepGoing keep_going_;
};

}  // namespace

absl::StatusOr<Compaction> SurveyCompaction(const View& view, std::size_t segments, CleanPlan& plan,
                                            bool map_keys, KeepGoing keep_going) {
  Surveyor surveyor(view, segments, plan, keep_going);
  for (const auto& [id, stream] : plan.streams) {
    if (!stream.compact) continue;
    Offset end = stream.compacted_to;
    if (map_keys && !surveyor.found.more) {
      ASSIGN_OR_RETURN(end, surveyor.MapKeys(id, stream));
    }
    if (end > stream.compacted_to) surveyor.found.compacted_to[id] = end;
    RETURN_IF_ERROR(surveyor.FindDead(id, stream, end));
  }
  return std::move(surveyor.found);
}

}  // namespace oncelog::storage
