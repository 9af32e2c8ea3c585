// Which partitions a segment may hold, in so little memory that it can outlast the segment's index.
#ifndef ONCELOG_STORAGE_SEGMENTS_STREAM_FILTER_H_
#define ONCELOG_STORAGE_SEGMENTS_STREAM_FILTER_H_

#include <algorithm>
#include <vector>

#include "absl/types/span.h"
#include "format/frame.h"

namespace oncelog::storage {

using format::StreamId;

// Exact while the first and the last stream are within 4,096 of each other.
class StreamFilter {
 public:
  explicit StreamFilter(absl::Span<const StreamId> sorted) {
    if (sorted.empty()) return;
    first_ = sorted.front();
    last_ = sorted.back();
    bits_.resize(std::min(last_ - first_, kMostBits - 1) + 1);
    for (const StreamId stream : sorted) bits_[(stream - first_) % kMostBits] = true;
  }

  bool MayHold(StreamId stream) const {
    return first_ <= stream && stream <= last_ && bits_[(stream - first_) % kMostBits];
  }

 private:
  static constexpr StreamId kMostBits = 4096;

  StreamId first_ = 1;
  StreamId last_ = 0;
  std::vector<bool> bits_;
};

}  // namespace oncelog::storage

#endif  // ONCELOG_STORAGE_SEGMENTS_STREAM_FILTER_H_
