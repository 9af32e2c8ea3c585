// Finds the positions of a Log's consumer, from the log's state and the reset policy. It
// also keeps track of which places need a look, so that no common call walks them all.
#ifndef ONCELOG_EMBEDDED_PLACES_H_
#define ONCELOG_EMBEDDED_PLACES_H_

#include <cstddef>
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

// For one thread. The state and the log come from the store. Other threads fire its watches, so
// all that it adds to ConsumerPlaces needs the store's lock. Indexes are into all().
class Places : public client::ConsumerPlaces<Place> {
 public:
  // `watcher` is woken when there may be more to read.
  explicit Places(engine::Watcher& watcher) : unplaced_(&watcher), unread_(&watcher) {}
  // It must be called before the destructor.
  void StopWatching(engine::ReadAccess& log);

  // Null unless the consumer is a member under OffsetReset::kLatest.
  void set_group_start(std::shared_ptr<client::GroupStart> start) {
    group_start_ = std::move(start);
  }

  // Reassign(), given the leases by stream. If memory runs out, it must be repeated before any
  // other call.
  bool Update(engine::ReadAccess& log, const engine::Leases& leases);

  // Gives a cursor to each partition that can have one: its offset must not be pending in a
  // transaction. Returns whether any still waits for that. The answer waits for committed_at().
  // Errors: kInvalidState if the group's offsets are for another isolation.
  absl::StatusOr<bool> Position(engine::ReadAccess& log, const ConsumerOptions& options);

  // Where a cursor goes that is out of its partition's range. Not for OffsetReset::kFail.
  Offset Reset(const engine::ReadAccess& log, Place& place, const ConsumerOptions& options) const;

  // How far the journal must be synced for the offsets that Position() took to be committed for
  // good. Until then, the records that were committed with them cannot be read.
  engine::Position committed_at() const { return committed_at_; }

  absl::Status Seek(const TopicPartition& partition, Offset offset);
  absl::Status SetPaused(absl::Span<const TopicPartition> partitions, bool paused);
  void Rewind();
  // The cursor has moved, or will before the next call.
  void NoteMove(std::size_t index) {
    unsaved_.due.Insert(index);
    unfinished_.due.Insert(index);
    unreported_.Insert(index);
  }

  // Its due places are those that a poll must look at. The poll sets the others' watches.
  engine::Watchlist& unread() { return unread_; }

  // Whether every cursor is at its partition's end.
  bool AtEnd(engine::ReadAccess& log, Isolation isolation);

  // As client::TakeMovedPositions(). It needs no lock.
  Offsets TakeMoved();

  // Adds to `event` the positions that its group does not have yet, or else any one: the event also
  // keeps the group from expiring, and in a transaction from being reset or deleted.
  void AddUnsaved(engine::ReadAccess& log, format::SetOffsets& event);
  // That event is written.
  void NoteSaved();

 private:
  // Where the reset policy starts to read a partition.
  Offset StartByPolicy(const engine::ReadAccess& log, const Place& place,
                       const ConsumerOptions& options) const;

  std::shared_ptr<client::GroupStart> group_start_;
  // Each has the places that may be as its name says. Its watches bring back the others.
  engine::Watchlist unplaced_;    // Without a cursor.
  engine::Watchlist unread_;      // Before the limit for reading.
  engine::Watchlist unfinished_;  // Before the end.
  engine::Watchlist unsaved_;     // Elsewhere than the group's offset.
  IndexSet unreported_;           // Elsewhere than at the last TakeMoved().
  engine::Position committed_at_ = 0;
};

format::ReadOrder OrderOf(Isolation isolation);

}  // namespace oncelog::embedded

#endif  // ONCELOG_EMBEDDED_PLACES_H_
