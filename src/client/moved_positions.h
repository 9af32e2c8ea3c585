// Following a consumer's positions at the cost of those that move.
#ifndef ONCELOG_CLIENT_MOVED_POSITIONS_H_
#define ONCELOG_CLIENT_MOVED_POSITIONS_H_

#include "absl/status/statusor.h"
#include "oncelog/consumer.h"

namespace oncelog::client {

// A second base for a Consumer that keeps track.
class TracksMoves {
 public:
  virtual ~TracksMoves() = default;
  virtual absl::StatusOr<Offsets> TakeMovedPositions() = 0;
};

// Consumer::Positions(), which may leave out any that is the same as at the last of these calls,
// unless a Seek(), a Rewind() or a change of partitions has set it anew.
inline absl::StatusOr<Offsets> TakeMovedPositions(Consumer& consumer) {
  auto* const tracker = dynamic_cast<TracksMoves*>(&consumer);
  return tracker != nullptr ? tracker->TakeMovedPositions() : consumer.Positions();
}

}  // namespace oncelog::client

#endif  // ONCELOG_CLIENT_MOVED_POSITIONS_H_
