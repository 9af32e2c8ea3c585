// The weight of each sealed segment, kept from one pass of cleaning to the next. A segment is
// weighed again only after a change to a partition has put its weight in doubt.
#ifndef ONCELOG_STORAGE_CLEANING_LEDGER_H_
#define ONCELOG_STORAGE_CLEANING_LEDGER_H_

#include <cstddef>
#include <cstdint>
#include <map>
#include <vector>

#include "absl/types/span.h"
#include "storage/cleaning/choice.h"
#include "storage/segments/catalog.h"

namespace oncelog::storage {

// The partitions that the segment holds, sorted.
absl::StatusOr<std::vector<StreamId>> StreamsIn(const View& view, std::size_t ordinal);

// A weight that is in doubt errs only toward keeping. A call that runs out of memory may be
// repeated.
class Ledger {
 public:
  // By ordinal, as of the last Follow().
  const std::vector<WeighedSegment>& segments() const { return segments_; }

  // Takes on the view's first `sealed` segments, of which the new ones are in doubt. False if
  // nothing has changed.
  bool Follow(const View& view, std::size_t sealed);
  // Call it before segments are replaced or dropped.
  void ExpectReplacement() { any_replaced_ = true; }

  // For the segments that hold the partition's offsets from `from` up to `to`.
  absl::Status Doubt(const View& view, StreamId stream, Offset from, Offset to);
  // For those that may hold a partition from `least` to `greatest`.
  void DoubtStreams(StreamId least, StreamId greatest);

  // The ordinals to weigh now. Weighing costs a lookup for each partition in the segment, so one in
  // doubt waits until the `credit` of the calls since then adds up to their number.
  std::vector<std::size_t> Due(std::size_t credit);
  void Record(std::size_t ordinal, const Weight& weight, absl::Span<const StreamId> streams);

 private:
  struct Streams {
    std::size_t count = 0;
    StreamId least = 0;
    StreamId greatest = 0;
  };

  std::size_t OrdinalOf(Position base) const;

  std::vector<WeighedSegment> segments_;
  std::vector<Streams> streams_;             // For each of them.
  std::map<Position, std::size_t> doubted_;  // The credit of each, by its base.
  bool any_replaced_ = false;
};

}  // namespace oncelog::storage

#endif  // ONCELOG_STORAGE_CLEANING_LEDGER_H_
