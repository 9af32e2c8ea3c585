// Gives disk space back: it plans against the state, and has storage rewrite or drop segments.
#ifndef ONCELOG_ENGINE_CLEANER_H_
#define ONCELOG_ENGINE_CLEANER_H_

#include <cstdint>
#include <map>
#include <mutex>
#include <optional>
#include <vector>

#include "engine/checkpointer.h"
#include "engine/core.h"
#include "storage/clean_choice.h"
#include "storage/compaction.h"

namespace oncelog::engine {

// Thread-safe; called without the log's lock, except where it says so.
class Cleaner {
 public:
  Cleaner(Core& core, Checkpointer& checkpointer) : core_(core), checkpointer_(checkpointer) {}

  // One pass in the background, which copies at most about as much as it frees.
  absl::Status Tend();

  // As Log::Clean().
  absl::Status CleanAll();

  // With the lock, after an append was refused for lack of room. Returns whether Relieve() could
  // find anything new.
  bool NotePressure();
  // Frees all that is deleted, whatever it takes to copy the rest.
  absl::Status Relieve();

  // No file is removed while this is held.
  std::unique_lock<std::mutex> Hold() { return std::unique_lock(mutex_); }

 private:
  enum class Effort : std::uint8_t { kThrifty, kPressed, kThorough };

  struct Round {
    Effort effort = Effort::kThrifty;
    Position limit = 0;  // Later segments are left alone.
    storage::CleanPlan plan = {};
    storage::View view = {};
    std::size_t sealed = 0;  // The view's first so many segments were sealed before the plan.
    std::uint64_t segment_bytes = 0;
    std::vector<storage::Weight> weights = {};
    storage::Compaction compaction = {};
  };

  // True if another pass has more to do at once.
  absl::StatusOr<bool> Pass(Effort effort, Position limit = UINT64_MAX);
  absl::Status Plan(Round& round);
  absl::Status WeighAll(Round& round);
  absl::StatusOr<bool> SealIfWorthIt(const Round& round);
  absl::Status PlanCompaction(Round& round);
  absl::Status CarryOut(Round& round);
  absl::Status Merge(const storage::CleanPlan& plan, Position first, Position last);
  absl::Status Publish(Position first, Position last, const storage::Listed& replacement);
  absl::Status Record(const std::map<StreamId, Offset>& compacted_to,
                      const std::map<StreamId, Offset>& tombstone_horizons);

  Core& core_;
  Checkpointer& checkpointer_;

  // Under the log's lock.
  bool pressed_ = false;
  std::pair<std::uint64_t, Position> relieved_at_ = {UINT64_MAX, 0};

  std::mutex mutex_;
  std::uint64_t weighed_at_ = 0;                      // Core::deletions when they were taken.
  std::map<std::uint64_t, storage::Weight> weights_;  // These two go by the segment's salt.
  std::map<std::uint64_t, std::uint64_t> rewritten_for_;
  std::optional<std::pair<std::uint64_t, Position>> idle_at_;
  std::uint64_t compact_at_ = 0;  // Uncompacted bytes, after a survey that found too little.
  bool compaction_unfinished_ = false;
  std::optional<Timestamp> tombstones_due_ = core_.clock().WallTime() + std::chrono::minutes(1);
};

}  // namespace oncelog::engine

#endif  // ONCELOG_ENGINE_CLEANER_H_
