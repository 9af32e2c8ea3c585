// Parts of a file.
#ifndef ONCELOG_BASE_BYTE_RANGE_H_
#define ONCELOG_BASE_BYTE_RANGE_H_

#include <cstddef>
#include <cstdint>

#include "absl/types/span.h"

namespace oncelog {

struct ByteRange {
  std::uint64_t begin = 0;
  std::uint64_t end = 0;

  std::size_t size() const { return end - begin; }
  bool operator==(const ByteRange&) const = default;
};

// These take ranges that rise and do not overlap, and at least one.

// From the start of the first to the end of the last.
inline ByteRange Around(absl::Span<const ByteRange> ranges) {
  return {ranges.front().begin, ranges.back().end};
}

// Takes off the first of `ranges`, with those that follow it at gaps of at most `widest_gap`.
inline absl::Span<const ByteRange> TakeNeighbours(absl::Span<const ByteRange>& ranges,
                                                  std::uint64_t widest_gap) {
  std::size_t count = 1;
  while (count < ranges.size() && ranges[count].begin - ranges[count - 1].end <= widest_gap) {
    ++count;
  }
  const absl::Span<const ByteRange> taken = ranges.first(count);
  ranges.remove_prefix(count);
  return taken;
}

}  // namespace oncelog

#endif  // ONCELOG_BASE_BYTE_RANGE_H_
