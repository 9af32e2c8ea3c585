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
    if (!view.segment(ordinal).MayHold(stream)) continue;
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

// The newest part of a partition.
struct Tail {
  Offset start = 0;
  std::uint64_t bytes = 0;
};

// Adds the partition's runs in one segment to `tail`, the newest first, until that has `enough`.
absl::Status Lengthen(const View& view, std::size_t ordinal, StreamId stream, std::uint64_t enough,
                      Tail& tail) {
  if (!view.segment(ordinal).MayHold(stream)) return absl::OkStatus();
  const std::uint64_t length = view.InfoOf(ordinal).length;
  return view.segment(ordinal).WithIndex([&](const format::Index& index) {
    const auto runs = index.RunsOf(stream);
    for (auto run = runs.rbegin(); run != runs.rend() && tail.bytes < enough; ++run) {
      if (run->end > length) continue;  // Newer than the view.
      tail = {run->first, tail.bytes + run->bytes};
    }
  });
}

absl::StatusOr<std::uint64_t> BytesIn(const View& view, std::size_t ordinal, StreamId stream) {
  Tail all;
  RETURN_IF_ERROR(Lengthen(view, ordinal, stream, UINT64_MAX, all));
  return all.bytes;
}

// Makes the tally end before the view's last segment, which may still grow. It then starts after
// the segment `oldest`, and has less than `most`, unless it is empty.
absl::Status Advance(const View& view, StreamId stream, std::size_t oldest, std::uint64_t most,
                     ByteTally& tally) {
  const std::size_t last = view.size() - 1;
  const Position end = view.InfoOf(last).base;
  if (tally.to > end) tally = {end, end};
  for (std::size_t ordinal = view.OrdinalOf(tally.to); ordinal < last; ++ordinal) {
    ASSIGN_OR_RETURN(const std::uint64_t bytes, BytesIn(view, ordinal, stream));
    tally = {tally.from, view.InfoOf(ordinal + 1).base, tally.bytes + bytes};
  }
  for (std::size_t ordinal = view.OrdinalOf(tally.from);
       ordinal < last && (ordinal <= oldest || tally.bytes >= most); ++ordinal) {
    ASSIGN_OR_RETURN(const std::uint64_t bytes, BytesIn(view, ordinal, stream));
    tally = {view.InfoOf(ordinal + 1).base, end, tally.bytes - bytes};
  }
  return absl::OkStatus();
}

}  // namespace

// It stops short of offsets that cleaning has emptied. They may be recent, and a reader who waits
// there has missed nothing.
absl::StatusOr<TimedStart> StartAfterTime(const View& view, const Deletable& range,
                                          Timestamp cutoff) {
  ASSIGN_OR_RETURN(const auto near, Scanner::NearTime(view, range.stream, cutoff));
  Offset start = std::min(near.value_or(range.stable), range.stable);
  if (start > range.start) {
    ASSIGN_OR_RETURN(start, EndOfRunBefore(view, range.stream, start));
  }
  start = std::clamp(start, range.start, range.stable);
  Scanner scanner(view, range.stream, start);
  while (scanner.Next() && scanner.first_offset() < range.stable) {
    if (TimeOf(scanner) >= cutoff) return TimedStart{start, TimeOf(scanner)};
    start = scanner.end_offset();
  }
  RETURN_IF_ERROR(scanner.status());
  return TimedStart{start};
}

absl::StatusOr<Offset> StartKeepingBytes(const View& view, const Deletable& range,
                                         std::uint64_t bytes, ByteTally& tally) {
  const Scanner oldest(view, range.stream, range.start);
  RETURN_IF_ERROR(oldest.status());
  if (oldest.ordinal() == view.size()) return range.start;
  // Back to the run that brings the sum to `bytes`, then forward by what that is too much.
  Tail tail = {range.stable};
  RETURN_IF_ERROR(Lengthen(view, view.size() - 1, range.stream, bytes, tail));
  const std::uint64_t missing = bytes - std::min(bytes, tail.bytes);
  RETURN_IF_ERROR(Advance(view, range.stream, oldest.ordinal(), missing, tally));
  tail.bytes += tally.bytes;
  for (std::size_t ordinal = view.OrdinalOf(tally.from); tail.bytes < bytes;) {
    if (ordinal-- <= oldest.ordinal()) return range.start;
    const std::uint64_t before = tail.bytes;
    RETURN_IF_ERROR(Lengthen(view, ordinal, range.stream, bytes, tail));
    if (tail.bytes >= bytes || ordinal == oldest.ordinal()) continue;
    tally = {view.InfoOf(ordinal).base, tally.to, tally.bytes + tail.bytes - before};
  }
  Scanner scanner(view, range.stream, tail.start);
  while (scanner.Next() && tail.bytes >= bytes + scanner.bytes()) {
    tail = {scanner.end_offset(), tail.bytes - scanner.bytes()};
  }
  RETURN_IF_ERROR(scanner.status());
  return std::clamp(tail.start, range.start, range.stable);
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
