// Reads a whole journal in order, and tells its whole frames from its holes.
#ifndef ONCELOG_INSPECT_WALK_H_
#define ONCELOG_INSPECT_WALK_H_

#include <cstdint>
#include <memory>
#include <optional>

#include "format/index.h"
#include "inspect/survey.h"

namespace oncelog::inspect {

// A stretch of the journal that was durable and is lost.
struct Hole {
  SegmentInfo segment = {};
  std::uint64_t begin = 0;
  std::uint64_t end = 0;
  bool covered = false;  // The checkpoint has the effect of whatever it held.
  bool begins_covered = false;
  bool listed = false;  // The manifest has the segment's range of aborted transactions.
  std::shared_ptr<const format::Index> index = {};  // The segment's. Null unless it is whole.

  // None if it held no frame of the partition. Otherwise an offset that the partition reached, as
  // far as the index tells: no frame in the hole went past it. Without an index, 0.
  std::optional<Offset> Reach(StreamId stream) const;
  // Whether the segment aborted the transaction, if that is known.
  std::optional<bool> Aborted(TransactionId id) const;
};

struct LocatedFrame {
  const SegmentInfo& segment;
  std::uint32_t position;
  const format::Frame& frame;
  bool covered;  // By the checkpoint.
};

// An error ends the walk.
class Visitor {
 public:
  virtual ~Visitor() = default;
  virtual absl::Status OnBatch(const format::BatchHead& batch, const LocatedFrame& at) = 0;
  virtual absl::Status OnEvent(const format::Event& event, const LocatedFrame& at) = 0;
  virtual void OnHole(const Hole& /*hole*/) {}
  // A live writer's cleaner has removed the next segment.
  virtual absl::Status OnCleanedAway() { return absl::OkStatus(); }
};

struct Walked {
  Inspection found = {};  // Without losses, or the survey's damage.
  Position end = 0;
};

// Takes no frame at `limit` or later.
absl::StatusOr<Walked> Walk(const Survey& survey, Visitor& visitor, const InspectOptions& options,
                            Position limit = UINT64_MAX);

}  // namespace oncelog::inspect

#endif  // ONCELOG_INSPECT_WALK_H_
