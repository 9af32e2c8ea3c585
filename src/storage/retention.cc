#include "storage/retention.h"

#include <algorithm>

#include "base/status.h"
#include "storage/scanner.h"

namespace oncelog::storage {

absl::StatusOr<Offset> StartAfterTime(const View& view, const Deletable& range, Timestamp cutoff) {
  ASSIGN_OR_RETURN(const auto near, Scanner::NearTime(view, range.stream, cutoff));
  if (!near) return range.stable;
  Scanner scanner(view, range.stream, std::max(*near, range.start));
  while (scanner.Next() && scanner.first_offset() < range.stable) {
    if (!scanner.at_batch()) continue;
    const format::BatchHead& batch = scanner.batch();
    if (std::min(batch.max_time, batch.append_time) >= cutoff) {
      return std::max(batch.first, range.start);
    }
  }
  RETURN_IF_ERROR(scanner.status());
  return range.stable;
}

absl::StatusOr<Offset> StartKeepingBytes(const View& view, const Deletable& range,
                                         std::uint64_t bytes) {
  // Back to the run that brings the sum to `bytes`, then forward by what that is too much.
  std::uint64_t kept = 0;
  Offset start = range.stable;
  for (std::size_t ordinal = view.size(); ordinal-- > 0 && kept < bytes;) {
    RETURN_IF_ERROR(view.WithIndex(ordinal, [&](const format::Index& index) {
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
