// A consumer's place in one partition.
#ifndef ONCELOG_CLIENT_PLACE_H_
#define ONCELOG_CLIENT_PLACE_H_

#include <cstdint>
#include <optional>

#include "client/rewind_memory.h"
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
