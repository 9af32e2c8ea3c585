// A consumer's place in one partition.
#ifndef ONCELOG_CLIENT_PLACE_H_
#define ONCELOG_CLIENT_PLACE_H_

#include <algorithm>
#include <cstdint>
#include <optional>

#include "oncelog/types.h"

namespace oncelog::client {

// The terms on which a consumer holds a partition. It keeps its place only while they stay the
// same.
struct Lease {
  // Tells the partition from an earlier one with its name. 0 where the backend cannot tell.
  std::uint64_t incarnation = 0;
  // Changes whenever the group hands the partition out. 0 for one that was taken with Assign().
  std::uint64_t generation = 0;

  bool from_group() const { return generation != 0; }
  bool operator==(const Lease&) const = default;
};

// The rules that keep a reset policy from skipping the records of an aborted transaction. Rewind()
// may go back to an offset that has been deleted since, or that never was in the partition, and the
// policy alone would then pass what was polled.
class RewindMemory {
 public:
  void NoteRewind(Offset from) { rewound_from_ = std::max(rewound_from_, from); }

  void NoteSeek(Offset to) {
    rewound_from_ = 0;
    reset_to_ = std::min(reset_to_, to);
    sought_ = to;
    offered_.reset();
  }

  // The consumer has committed `offset`, or put it into a transaction.
  void NoteOffered(Offset offset) { offered_ = offset; }

  // Where a `position` goes that lies before the partition's `start`: to `by_policy`, which does
  // not, or else to the first record that was polled and is still there.
  Offset ResetDeleted(Offset start, Offset by_policy) {
    const bool rewound = rewound_from_ >= start;
    return reset_to_ = rewound ? std::clamp(reset_to_, start, by_policy) : by_policy;
  }

  // Where a `position` goes that lies past the end: to `by_policy`, or back to the last Seek() if
  // it was Rewind() that left that for an offset which this consumer did not choose.
  Offset ResetUnwritten(Offset position, Offset start, Offset by_policy) {
    const bool undoes_seek = sought_ && position == resumed_at_ && position != offered_;
    return reset_to_ = undoes_seek ? std::clamp(*sought_, start, by_policy) : by_policy;
  }

  // A detour stands in for a committed offset that lay past the end and is still stored. Without
  // it, Rewind() would come to a later end each time, or find that the log has grown to reach that
  // offset. `stamp` tells the stored offset from later ones. The first detour for it counts.
  void NoteDetour(std::uint64_t stamp, Offset to) {
    if (!detour_ || detour_->stamp != stamp) detour_ = {stamp, to};
  }
  std::optional<Offset> detour() const {
    return detour_ ? std::optional(detour_->to) : std::nullopt;
  }
  void EndDetour() { detour_.reset(); }

  // Where to read from, given the group's committed offset.
  Offset Resume(Offset committed, std::uint64_t stamp) {
    if (detour_ && detour_->stamp != stamp) EndDetour();
    resumed_at_ = detour().value_or(committed);
    return *resumed_at_;
  }

 private:
  struct Detour {
    std::uint64_t stamp;
    Offset to;
  };

  Offset rewound_from_ = 0;  // The furthest position that Rewind() has left since the last Seek().
  Offset reset_to_ = 0;      // The result of the last reset.
  std::optional<Offset> resumed_at_;
  std::optional<Offset> sought_;
  std::optional<Offset> offered_;  // The last one since that Seek().
  std::optional<Detour> detour_;
};

// A `Cursor` is an aggregate that starts with `Offset next`, the position. The rest is whatever the
// backend caches about that position, and is dropped when the position jumps.
template <typename Cursor>
struct Place {
  // Moves to where the user wishes.
  void Seek(Offset offset) {
    rewinds.NoteSeek(offset);
    MoveTo(offset);
  }

  // Moves to the group's committed offset. `stamp` tells that commit from later ones.
  void Resume(Offset committed, std::uint64_t stamp) {
    MoveTo(rewinds.Resume(committed, stamp));
    if (!has_delivered) origin_was_committed = true;
  }

  // Moves to where the reset policy says.
  void MoveTo(Offset offset) {
    cursor = {offset};
    if (has_delivered) return;
    origin = offset;
    origin_was_committed = false;
  }

  // For a partition without a committed offset. False if reading never started anywhere.
  bool ReturnToOrigin() {
    if (origin) cursor = {*origin};
    return origin.has_value();
  }

  // A poll returned records, and the cursor has moved past them.
  void NoteDelivered() {
    uncommitted = cursor->next;
    has_delivered = true;
  }

  // A position lies before delivered records only after a Seek(), which gave them up.
  void NotePositionCommitted() {
    rewinds.NoteOffered(cursor->next);
    uncommitted.reset();
  }

  TopicPartition id = {};
  Lease lease = {};
  std::optional<Cursor> cursor = {};  // None until it is known where to read from.
  // Where reading started. It follows every jump until the first record is delivered.
  std::optional<Offset> origin = {};
  bool origin_was_committed = false;
  bool has_delivered = false;
  // The offset after the last delivered record, until a commit covers that record.
  std::optional<Offset> uncommitted = {};
  RewindMemory rewinds = {};
};

}  // namespace oncelog::client

#endif  // ONCELOG_CLIENT_PLACE_H_
