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
#include "os/sync.h"
#include "storage/cleaning/choice.h"
#include "storage/cleaning/compaction_pace.h"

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
  std::unique_lock<os::Mutex> Hold() { return std::unique_lock(mutex_); }

 private:
  using Effort = storage::Effort;

  // While it stays the same, a pass finds nothing that the last did not. Needs the log's lock.
  using Activity = std::pair<std::uint64_t, Position>;
  Activity ActivityNow() const { return {core_.deletions, core_.end()}; }

  struct Round {
    Effort effort = Effort::kThrifty;
    Position limit = 0;  // Later segments are left alone.
    storage::CleanPlan plan = {};
    storage::View view = {};
    std::size_t sealed = 0;  // The view's first so many segments were sealed before the plan.
    std::uint64_t segment_bytes = 0;
    std::vector<storage::WeighedSegment> segments = {};  // The sealed ones.
    std::map<StreamId, Offset> compacted_to = {};        // Once the round is carried out.
  };

  // True if another pass has more to do at once.
  absl::StatusOr<bool> Pass(Effort effort, Position limit = UINT64_MAX);
  absl::Status Plan(Round& round);
  absl::Status WeighAll(Round& round);
  absl::StatusOr<bool> SealIfWorthIt(const Round& round);
  absl::Status PlanCompaction(Round& round);
  absl::Status CarryOut(Round& round);
  absl::Status Rewrite(const storage::CleanPlan& plan, Position first, Position last);
  absl::Status Publish(Position first, Position last, const storage::CatalogEntry& replacement);
  void RemoveUnpublished();
  absl::Status WriteProgress(const std::map<StreamId, Offset>& compacted_to,
                             const std::map<StreamId, Offset>& tombstone_horizons);

  Core& core_;
  Checkpointer& checkpointer_;

  // Under the log's lock.
  bool pressed_ = false;
  std::optional<Activity> relieved_at_;

  os::Mutex mutex_;
  std::uint64_t weighed_at_ = 0;                      // Core::deletions when they were taken.
  std::map<std::uint64_t, storage::Weight> weights_;  // These two go by the segment's salt.
  std::map<std::uint64_t, std::uint64_t> rewritten_for_;
  std::vector<format::SegmentInfo> unpublished_;  // Rewrites that may have left a file.
  std::optional<Activity> idle_at_;
  storage::CompactionPace pace_{core_.clock().WallTime()};
};

}  // namespace oncelog::engine

#endif  // ONCELOG_ENGINE_CLEANER_H_
