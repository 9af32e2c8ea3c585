// Copies what is still needed of consecutive segments into a new one.
#ifndef ONCELOG_STORAGE_CLEANING_REWRITE_H_
#define ONCELOG_STORAGE_CLEANING_REWRITE_H_

#include <map>

#include "storage/cleaning/choice.h"
#include "storage/cleaning/plan.h"
#include "storage/cleaning/superseded.h"
#include "storage/segments/catalog.h"
#include "storage/segments/segment_file.h"

namespace oncelog::storage {

struct Rewritten {
  CatalogEntry listed = {};  // Without a segment if nothing was left.
  // Just past the last tombstone that expired, for each partition where one did.
  std::map<StreamId, Offset> tombstone_horizons = {};
};

// Checks each frame on the way, and syncs the new file. A failure may leave that, for the
// caller to remove. `identity` gives the new segment's generation and salt. `spilled` may be null.
absl::StatusOr<Rewritten> Rewrite(LogFiles& files, const View& view, Merge merge,
                                  const CleanPlan& plan, Superseded* spilled, SegmentInfo identity,
                                  KeepGoing keep_going);

}  // namespace oncelog::storage

#endif  // ONCELOG_STORAGE_CLEANING_REWRITE_H_
