// When compaction is worth its cost. These rules know no file or clock.
#ifndef ONCELOG_STORAGE_CLEANING_COMPACTION_PACE_H_
#define ONCELOG_STORAGE_CLEANING_COMPACTION_PACE_H_

#include <chrono>
#include <cstdint>
#include <optional>

#include "storage/cleaning/choice.h"
#include "storage/cleaning/plan.h"

namespace oncelog::storage {

class CompactionPace {
 public:
  explicit CompactionPace(Timestamp now) : tombstones_due_(now + std::chrono::minutes(1)) {}

  // The last survey ran out of room for keys.
  bool unfinished() const { return unfinished_; }
  bool TombstonesAreDue(Timestamp now) const { return tombstones_due_ && *tombstones_due_ <= now; }

  // Whether enough is uncompacted for a survey to map its keys.
  bool WantsKeys(absl::Span<const WeighedSegment> segments, Effort effort,
                 std::uint64_t segment_bytes) const;

  // Notes what a survey found. False if that frees too little for what it would copy.
  bool Accept(const Compaction& found, bool mapped_keys, absl::Span<const WeighedSegment> segments,
              Effort effort, Timestamp now);

 private:
  std::uint64_t next_survey_at_ = 0;  // In uncompacted bytes, after one that found too little.
  bool unfinished_ = false;
  std::optional<Timestamp> tombstones_due_;
};

}  // namespace oncelog::storage

#endif  // ONCELOG_STORAGE_CLEANING_COMPACTION_PACE_H_
