// Finding what compaction would remove.
#ifndef ONCELOG_STORAGE_CLEANING_COMPACTION_H_
#define ONCELOG_STORAGE_CLEANING_COMPACTION_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>

#include "storage/cleaning/plan.h"
#include "storage/cleaning/superseded.h"
#include "storage/segments/catalog.h"

namespace oncelog::storage {

// How a survey finds the records that newer ones supersede.
struct KeySearch {
  std::uint64_t secret = 0;
  std::size_t in_memory = 0;  // So many keys.
  // Whether more go through scratch files. If not, or if there is no room or descriptor for those,
  // the survey covers as many as fit in memory.
  bool may_spill = false;
};

// Looks at the plan's compacted partitions in the view's first `segments` segments. With `search`
// it fills `plan.keys`, or else `spilled`, from the records that were never compacted. Without, it
// finds only expired tombstones.
absl::StatusOr<Compaction> SurveyCompaction(const View& view, std::size_t segments, CleanPlan& plan,
                                            std::unique_ptr<Superseded>& spilled,
                                            std::optional<KeySearch> search, KeepGoing keep_going);

}  // namespace oncelog::storage

#endif  // ONCELOG_STORAGE_CLEANING_COMPACTION_H_
