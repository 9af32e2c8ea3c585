// Tells cleaning what it may remove, for just the partitions that it asks about.
#ifndef ONCELOG_ENGINE_UPKEEP_PLANNER_H_
#define ONCELOG_ENGINE_UPKEEP_PLANNER_H_

#include <cstddef>
#include <optional>
#include <vector>

#include "base/hash_map.h"
#include "engine/store.h"
#include "storage/cleaning/ledger.h"
#include "storage/cleaning/plan.h"

namespace oncelog::engine {

// A plan, and a view that knows the end of each transaction that the plan takes as decided.
struct Draft {
  storage::CleanPlan plan = {};
  storage::View view = {};
};

// The segments as readers see them now.
absl::StatusOr<storage::View> TakeView(Store& store);

// For the cleaner's thread.
class Planner {
 public:
  explicit Planner(Store& store) : store_(store) {}

  void NoteChanged(absl::Span<const StreamId> streams);
  // Call it before a segment that holds the partition is replaced or dropped.
  void NoteReplacing(StreamId stream);

  // Takes in the changes, and puts the weights that they touch in doubt. Returns in how many
  // partitions they matter. What fails is tried again by the next call.
  absl::StatusOr<std::size_t> CatchUp(storage::Ledger& ledger);

  // Adds those that the plan lacks. It lets no tombstone of theirs go.
  absl::Status Include(absl::Span<const StreamId> streams, Draft& draft);
  // Adds every compacted partition, with the rules for its tombstones.
  absl::Status IncludeCompacted(Draft& draft);

 private:
  // What the ledger's weights take for granted about a partition.
  struct Bounds {
    Offset start = 0;
    Offset floor = 0;
    Offset compacted_to = 0;
    std::optional<Offset> held_at = {};  // Its last stable offset, if that was before its end.
  };
  struct Shift {
    StreamId stream = 0;
    bool compact = false;
    Offset stable = 0;
    Bounds bounds = {};  // But for the floor.
  };

  Bounds BoundsOf(StreamId stream) const;
  std::optional<Shift> ShiftOf(const state::PartitionRef& partition) const;
  absl::Status TakeIn(Shift shift, const storage::View& view, storage::Ledger& ledger);
  storage::StreamPlan PlanOf(const state::PartitionRef& partition);

  Store& store_;
  std::vector<StreamId> pending_;
  HashMap<StreamId, Bounds, internal::IdHash> bounds_;  // None while they are as at first.
};

}  // namespace oncelog::engine

#endif  // ONCELOG_ENGINE_UPKEEP_PLANNER_H_
