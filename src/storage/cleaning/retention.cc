#include "storage/cleaning/retention.h"

#include <algorithm>

#include "base/status.h"
#include "storage/segments/scanner.h"

namespace oncelog::storage {
namespace {

// Where the last run that begins before `offset` ends; 0 if there is none.
absl::StatusOr<Offset> EndOfRunBefore(const View& view, StreamId stream, Offset offset) {
  const Scanner scanner(view, stream, offset);
  RETURN_IF_ERROR(scanner.status());
  Offset end = 0;
  for (auto ordinal = std::min(scanner.ordinal() + 1, view.size()); end == 0 && ordinal-- > 0;) {
    RETURN_IF_ERROR(view.segment(ordinal).WithIndex([&](const format::Index& index) {
      const auto runs = index.RunsOf(stream);
      const auto* after = std::partition_point(runs.begin(), runs.end(),
                                               [&](const auto& run) { return run.first < offset; });
      if (after != runs.begin()) end = std::prev(after)->end_offset();
    }));
  }
  return end;
}

Timestamp TimeOf(const Scanner& at) {
  if (at.at_batch()) return std::min(at.batch().max_time, at.batch().append_time);
  return std::min(format::MaxTimeOf(at.end(), at.marker()), at.end().time);
}

}  // namespace

// It stops short of offsets that cleaning has emptied. They may be recent, and a reader who waits
// there has missed nothing.
absl::StatusOr<Offset> StartAfterTime(const View& view, const Deletable& range, Timestamp cutoff) {
  ASSIGN_OR_RETURN(const auto near, Scanner::NearTime(view, range.stream, cutoff));
  Offset start = std::min(near.value_or(range.stable), range.stable);
  if (start > range.start) {
    ASSIGN_OR_RETURN(start, EndOfRunBefore(view, range.stream, start));
  }
  start = std::clamp(start, range.start, range.stable);
  Scanner scanner(view, range.stream, start);
  while (scanner.Next() && scanner.first_offset() < range.stable && TimeOf(scanner) < cutoff) {
    start = scanner.end_offset();
  }
  RETURN_IF_ERROR(scanner.status());
  return start;
}

absl::StatusOr<Offset> StartKeepingBytes(const View& view, const Deletable& range,
                                         std::uint64_t bytes) {
  // Back to the run that brings the sum to `bytes`, then forward by what that is too much.
  std::uint64_t kept = 0;
  Offset start = range.stable;
  for (std::size_t ordinal = view.size(); ordinal-- > 0 && kept < bytes;) {
    RETURN_IF_ERROR(view.segment(ordinal).WithIndex([&](const format::Index& index) {
      const auto runs = index.RunsOf(range.stream);
      for (auto run = runs.rbegin(); run != runs.rend() && kept < bytes; ++run) {
        if (run->end > view.InfoOf(ordinal).length) continue;  // Newer than the view.
        kept += run->bytes;
        start = run->first;
      }
    }));
    if (kept < bytes && start <= range.start) return range.start;
  }
  if (kept < bytes) return range.start;
  Scanner scanner(view, range.stream, start);
  while (scanner.Next() && kept >= bytes + scanner.bytes()) {
    kept -= scanner.bytes();
    start = scanner.end_offset();
  }
  RETURN_IF_ERROR(scanner.status());
  return std::clamp(start, range.start, range.stable);
}

// Each entry records the last stable offset just before it.
absl::StatusOr<Offset> FloorOf(const View& view, StreamId stream, Offset start) {
  Scanner scanner(view, stream, start);
  if (scanner.Next()) {
    return std::min(start, scanner.at_batch() ? scanner.batch().stable : scanner.marker().stable());
  }
  RETURN_IF_ERROR(scanner.status());
  return start;
}

}  // namespace oncelog::storage
