// Finding where a partition should start. The view must show all of it up to `stable`.
#ifndef ONCELOG_STORAGE_CLEANING_RETENTION_H_
#define ONCELOG_STORAGE_CLEANING_RETENTION_H_

#include <cstdint>
#include <optional>

#include "storage/segments/catalog.h"

namespace oncelog::storage {

// The part of a partition that retention may delete.
struct Deletable {
  StreamId stream = 0;
  Offset start = 0;
  Offset stable = 0;
};

struct TimedStart {
  Offset start = 0;
  // The time of the batch there, unless that is the last stable offset. A cutoff that is no later
  // finds the same start.
  std::optional<Timestamp> time = {};
};

// The end of the first batches that are all older than `cutoff`, by timestamp or by their append.
absl::StatusOr<TimedStart> StartAfterTime(const View& view, const Deletable& range,
                                          Timestamp cutoff);

// A partition's bytes in the sealed segments with bases from `from` up to `to`. It must be reset
// before one from `from` on that holds the partition is replaced or dropped.
struct ByteTally {
  Position from = UINT64_MAX;
  Position to = UINT64_MAX;
  std::uint64_t bytes = 0;
};

// The last batch from which the partition still has at least `bytes`. It moves `tally` on to the
// segments after that batch, so that the next call need not add those up again.
absl::StatusOr<Offset> StartKeepingBytes(const View& view, const Deletable& range,
                                         std::uint64_t bytes, ByteTally& tally);

// StreamPlan::floor for a partition that starts at `start`.
absl::StatusOr<Offset> FloorOf(const View& view, StreamId stream, Offset start);

}  // namespace oncelog::storage

#endif  // ONCELOG_STORAGE_CLEANING_RETENTION_H_
