// Gives disk space back: it plans against the state, and has storage rewrite or drop segments.
#ifndef ONCELOG_ENGINE_UPKEEP_CLEANER_H_
#define ONCELOG_ENGINE_UPKEEP_CLEANER_H_

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "engine/upkeep/checkpointer.h"
#include "os/sync.h"
#include "storage/cleaning/choice.h"
#include "storage/cleaning/compaction.h"

namespace oncelog::engine {

// Thread-safe.
class Cleaner {
 public:
  Cleaner(Store& store, Checkpointer& checkpointer) : store_(store), checkpointer_(checkpointer) {}

  // One pass in the background, which copies at most about as much as it frees.
  absl::Status RunPass();

  // As Log::Clean().
  absl::Status CleanAll();

  // Frees all that is deleted, whatever it takes to copy the rest.
  void Reclaim();

  // No file is removed while `work` runs.
  absl::Status WhilePaused(absl::FunctionRef<absl::Status()> work) {
    const os::Lock lock(mutex_);
    return work();
  }

 private:
  using Effort = storage::Effort;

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
  absl::StatusOr<bool> Pass(Effort effort, Position limit = UINT64_MAX)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::Status Plan(Round& round) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::Status WeighAll(Round& round) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::StatusOr<bool> SealIfWorthIt(const Round& round) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::Status PlanCompaction(Round& round) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::Status CarryOut(Round& round) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::Status Rewrite(const storage::CleanPlan& plan, Position first, Position last)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::Status Publish(Position first, Position last, const storage::CatalogEntry& replacement)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void RemoveUnpublished() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::Status WriteProgress(const std::map<StreamId, Offset>& compacted_to,
                             const std::map<StreamId, Offset>& tombstone_horizons);

  Store& store_;
  Context& context_ = store_.context();
  Checkpointer& checkpointer_;

  os::Mutex mutex_{os::LockRank::kCleaner};
  // These two go by the segment's salt. The first is as of so many WriteAccess::deletions().
  std::map<std::uint64_t, storage::Weight> weights_ ABSL_GUARDED_BY(mutex_);
  std::map<std::uint64_t, std::uint64_t> rewritten_for_ ABSL_GUARDED_BY(mutex_);
  std::uint64_t weighed_at_ ABSL_GUARDED_BY(mutex_) = 0;
  // Rewrites that may have left a file.
  std::vector<format::SegmentInfo> unpublished_ ABSL_GUARDED_BY(mutex_);
  std::optional<Activity> idle_at_ ABSL_GUARDED_BY(mutex_);
  storage::CompactionPace pace_ ABSL_GUARDED_BY(mutex_){context_.clock().WallTime()};
};

}  // namespace oncelog::engine

#endif  // ONCELOG_ENGINE_UPKEEP_CLEANER_H_
