// Finding where a partition should start. The view must show all of it up to `stable`.
#ifndef ONCELOG_STORAGE_CLEANING_RETENTION_H_
#define ONCELOG_STORAGE_CLEANING_RETENTION_H_

#include <cstdint>

#include "storage/segments/catalog.h"

namespace oncelog::storage {

// The part of a partition that retention may delete.
struct Deletable {
  StreamId stream = 0;
  Offset start = 0;
  Offset stable = 0;
};

// The end of the first batches that are all older than `cutoff`, by timestamp or by their append.
absl::StatusOr<Offset> StartAfterTime(const View& view, const Deletable& range, Timestamp cutoff);

// The last batch from which the partition still has at least `bytes`.
absl::StatusOr<Offset> StartKeepingBytes(const View& view, const Deletable& range,
                                         std::uint64_t bytes);

// StreamPlan::floor for a partition that starts at `start`.
absl::StatusOr<Offset> FloorOf(const View& view, StreamId stream, Offset start);

}  // namespace oncelog::storage

#endif  // ONCELOG_STORAGE_CLEANING_RETENTION_H_
