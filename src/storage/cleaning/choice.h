// Which segments are worth cleaning, judged from their indexes alone.
#ifndef ONCELOG_STORAGE_CLEANING_CHOICE_H_
#define ONCELOG_STORAGE_CLEANING_CHOICE_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "absl/types/span.h"
#include "storage/cleaning/plan.h"
#include "storage/segments/catalog.h"

namespace oncelog::storage {

// Estimates, in bytes, of one segment's batches and markers.
struct Weight {
  std::uint64_t live = 0;
  std::uint64_t dead = 0;       // Deleted or aborted.
  std::uint64_t compacted = 0;  // These two divide the live bytes of compacted partitions.
  std::uint64_t uncompacted = 0;
  bool empty = true;  // For certain, nothing in it is needed.
  // Changes when the plan does for this segment. While it stays, a second rewrite gains nothing.
  std::uint64_t signature = 0;
};

absl::StatusOr<Weight> Weigh(const View& view, std::size_t ordinal, const CleanPlan& plan);

enum class Effort : std::uint8_t {
  kThrifty,   // In the background: copy at most about as much as is freed.
  kPressed,   // The disk is full: free all that is deleted.
  kThorough,  // Log::Clean().
};

struct Candidate {
  std::uint64_t live = 0;
  bool wanted = false;  // It is to be rewritten, merged or not.
};

// Consecutive segments that become one.
struct Merge {
  std::size_t first = 0;
  std::size_t last = 0;
  bool operator==(const Merge&) const = default;
};

// Covers every wanted segment, and merges `fewest` or more small ones. An unwanted segment is
// copied only into one at least twice its size, so each byte is copied a few times at most.
std::vector<Merge> ChooseMerges(absl::Span<const Candidate> candidates, std::uint64_t segment_bytes,
                                std::size_t fewest);

struct WeighedSegment {
  SegmentInfo info = {};
  Weight weight = {};
  std::optional<std::uint64_t> superseded = {};  // The bytes that compaction removes, if it does.
};

// What one pass does. Segments go by their bases.
struct CleanWork {
  std::vector<Position> dropped = {};
  std::vector<std::pair<Position, Position>> merges = {};  // The first and last of each.
  Position end = 0;  // Checkpoints must cover the journal up to here first.

  bool empty() const { return dropped.empty() && merges.empty(); }
};

CleanWork ChooseWork(absl::Span<const WeighedSegment> segments, Effort effort,
                     std::uint64_t segment_bytes);

}  // namespace oncelog::storage

#endif  // ONCELOG_STORAGE_CLEANING_CHOICE_H_
