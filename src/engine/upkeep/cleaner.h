// Gives disk space back: it plans against the state, and has storage rewrite or drop segments.
#ifndef ONCELOG_ENGINE_UPKEEP_CLEANER_H_
#define ONCELOG_ENGINE_UPKEEP_CLEANER_H_

#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <vector>

#include "engine/upkeep/checkpointer.h"
#include "engine/upkeep/planner.h"
#include "engine/upkeep/retention.h"
#include "os/sync.h"
#include "storage/cleaning/choice.h"
#include "storage/cleaning/compaction_pace.h"
#include "storage/cleaning/ledger.h"
#include "storage/cleaning/superseded.h"

namespace oncelog::engine {

// A pass looks at the partitions that have changed and at the segments that hold the changes. It
// goes through the list of all segments only if one is new or has become worth cleaning.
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

  // Rises after each change that it makes to the list of segments.
  std::uint64_t replacements() const { return replacements_; }

  // No file is removed while `work` runs.
  absl::Status WhilePaused(absl::FunctionRef<absl::Status()> work) {
    const os::Lock lock(mutex_);
    return work();
  }

 private:
  using Effort = storage::Effort;

  struct Round : Draft {
    Effort effort = Effort::kThrifty;
    Position limit = 0;      // Later segments are left alone.
    std::size_t sealed = 0;  // The view's first so many segments were sealed before the plan.
    std::uint64_t segment_bytes = 0;
    std::uint64_t deletions = 0;  // The plan knows at least so many WriteAccess::deletions().
    std::size_t credit = 0;       // As for Ledger::Due().
    std::vector<storage::WeighedSegment> segments = {};  // The sealed ones.
    std::unique_ptr<storage::Superseded> spilled = {};
    std::map<StreamId, Offset> compacted_to = {};  // Once the round is carried out.

    void ForgetKeys() {
      plan.keys = storage::KeyMap();
      spilled = nullptr;
    }
  };
  // The growing segment, when it was last weighed.
  struct Growing {
    std::uint64_t deletions = 0;
    std::size_t streams = 0;
    std::size_t credit = 0;  // Since then.
  };

  // True if another pass has more to do at once.
  absl::StatusOr<bool> Pass(Effort effort, Position limit = UINT64_MAX)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::Status CollectChanges(Round& round) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::Status WeighSealed(Round& round) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::StatusOr<bool> SealIfWorthIt(Round& round) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  // Makes the plan cover the segment, and returns its partitions.
  absl::StatusOr<std::vector<StreamId>> PlanSegment(Round& round, std::size_t ordinal)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::Status PlanCompaction(Round& round) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::Status CarryOut(Round& round) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::Status Rewrite(const Round& round, Position first, Position last)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  // The caller then has the manifest written.
  absl::Status Publish(Position first, Position last, const storage::CatalogEntry& replacement)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void RemoveUnpublished() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::Status WriteProgress(const std::map<StreamId, Offset>& compacted_to,
                             const std::map<StreamId, Offset>& tombstone_horizons);

  Store& store_;
  Context& context_ = store_.context();
  Checkpointer& checkpointer_;

  os::Mutex mutex_{os::LockRank::kCleaner};
  std::vector<StreamId> changed_ ABSL_GUARDED_BY(mutex_);  // On their way to the next two.
  Retention retention_ ABSL_GUARDED_BY(mutex_){store_};
  Planner planner_ ABSL_GUARDED_BY(mutex_){store_};
  storage::Ledger ledger_ ABSL_GUARDED_BY(mutex_);
  Growing growing_ ABSL_GUARDED_BY(mutex_);
  bool may_have_work_ ABSL_GUARDED_BY(mutex_) = false;  // Since the last pass that succeeded.
  // By a rewritten segment's salt: the signature of its weight just after that.
  std::map<std::uint64_t, std::uint64_t> rewritten_for_ ABSL_GUARDED_BY(mutex_);
  std::map<StreamId, Offset> tombstones_from_ ABSL_GUARDED_BY(mutex_);
  // Rewrites that may have left a file.
  std::vector<format::SegmentInfo> unpublished_ ABSL_GUARDED_BY(mutex_);
  storage::CompactionPace pace_ ABSL_GUARDED_BY(mutex_){context_.clock().WallTime()};
  std::atomic<std::uint64_t> replacements_ = 0;
};

}  // namespace oncelog::engine

#endif  // ONCELOG_ENGINE_UPKEEP_CLEANER_H_
