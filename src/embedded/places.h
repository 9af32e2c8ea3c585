// Finds the positions of a Log's consumer, from the log's state and the reset policy.
#ifndef ONCELOG_EMBEDDED_PLACES_H_
#define ONCELOG_EMBEDDED_PLACES_H_

#include <memory>
#include <utility>

#include "client/consumer_places.h"
#include "client/group_start.h"
#include "engine/read/fetch.h"
#include "engine/read_access.h"
#include "oncelog/consumer.h"

namespace oncelog::embedded {

struct Place : client::Place<engine::Cursor> {
  // Streams are never reused, so a partition's stream is its incarnation.
  format::StreamId stream() const { return lease.incarnation; }
};

// For one thread. The state and the log come from the store.
class Places : public client::ConsumerPlaces<Place> {
 public:
  // Null unless the consumer is a member under OffsetReset::kLatest.
  void set_group_start(std::shared_ptr<client::GroupStart> start) {
    group_start_ = std::move(start);
  }

  // Reassign(), given the leases by stream.
  bool Update(const state::State& state, const engine::Leases& leases);

  // Gives a cursor to each partition that can have one: its offset must not be pending in a
  // transaction. Returns whether any still waits for that. The answer waits for committed_at().
  // Errors: kInvalidState if the group's offsets are for another isolation.
  absl::StatusOr<bool> Position(engine::ReadAccess& log, const ConsumerOptions& options);

  // Where a cursor goes that is out of its partition's range. Not for OffsetReset::kFail.
  Offset Reset(const engine::ReadAccess& log, Place& place, const ConsumerOptions& options) const;

  // How far the journal must be synced for the offsets that Position() took to be committed for
  // good. Until then, the records that were committed with them cannot be read.
  engine::Position committed_at() const { return committed_at_; }

  void Rewind() {
    ConsumerPlaces::Rewind();
    all_positioned_ = false;
  }

 private:
  // Where the reset policy starts to read a partition.
  Offset StartByPolicy(const engine::ReadAccess& log, const Place& place,
                       const ConsumerOptions& options) const;

  std::shared_ptr<client::GroupStart> group_start_;
  bool all_positioned_ = true;  // Spares each poll a walk over the partitions.
  engine::Position committed_at_ = 0;
};

format::ReadOrder OrderOf(Isolation isolation);

}  // namespace oncelog::embedded

#endif  // ONCELOG_EMBEDDED_PLACES_H_
