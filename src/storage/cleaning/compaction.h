// Finding what compaction would remove, and whether that is worth rewriting segments for.
#ifndef ONCELOG_STORAGE_CLEANING_COMPACTION_H_
#define ONCELOG_STORAGE_CLEANING_COMPACTION_H_

#include <chrono>
#include <cstdint>
#include <map>
#include <optional>

#include "storage/cleaning/choice.h"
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

// When compaction is worth its cost. These rules know no file or clock.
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

#endif  // ONCELOG_STORAGE_CLEANING_COMPACTION_H_
