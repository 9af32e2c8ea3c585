// Finding what compaction would remove, before any segment is rewritten for it.
#ifndef ONCELOG_STORAGE_CLEANING_COMPACTION_H_
#define ONCELOG_STORAGE_CLEANING_COMPACTION_H_

#include <cstdint>
#include <map>
#include <optional>

#include "storage/cleaning/plan.h"
#include "storage/segments/catalog.h"
#include "storage/segments/segment_file.h"

namespace oncelog::storage {

struct Compaction {
  // How far each partition will be compacted once all of `dead_bytes` are gone.
  std::map<StreamId, Offset> compacted_to = {};
  std::map<std::size_t, std::uint64_t> dead_bytes = {};  // By the segment's ordinal.
  bool more = false;                                     // The key map was too small.
  // The earliest time when a tombstone that stays may be old enough to go.
  std::optional<Timestamp> next_tombstone = {};
};

// Looks at the view's first `segments` segments. With `map_keys` it fills `plan.keys` from the
// records that were never compacted; otherwise it finds only expired tombstones.
absl::StatusOr<Compaction> SurveyCompaction(const View& view, std::size_t segments, CleanPlan& plan,
                                            bool map_keys, KeepGoing keep_going);

}  // namespace oncelog::storage

#endif  // ONCELOG_STORAGE_CLEANING_COMPACTION_H_
