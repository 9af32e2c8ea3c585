// A segment's index: where each partition's frames lie, and which transactions it aborts. All of
// it can be rebuilt from the segment alone.
//
// It has two levels. Runs are few, and are what a search goes by. Each lists its pieces, which say
// exactly where its frames are, so that a reader touches no other partition's.
#ifndef ONCELOG_FORMAT_INDEX_H_
#define ONCELOG_FORMAT_INDEX_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/types/span.h"
#include "base/byte_range.h"
#include "format/events.h"
#include "format/files.h"

namespace oncelog::format {

// Consecutive frames of one partition: up to 64 KiB of them, in up to 64 pieces.
struct Run {
  Offset first = 0;
  std::int64_t max_time = 0;  // BatchHead::max_time of its last frame.
  std::uint32_t begin = 0;    // Other partitions' frames may lie between these two.
  std::uint32_t end = 0;
  std::uint32_t bytes = 0;  // The partition's share of them.
  std::uint32_t offsets = 0;

  Offset end_offset() const { return first + offsets; }
};

// Batches of one partition that lie end to end, or else one frame that holds a marker of it.
struct Piece {
  static constexpr std::uint32_t kMarker = 1U << 31;

  std::uint32_t begin = 0;
  std::uint32_t size = 0;  // With kMarker, if it is one.

  bool is_marker() const { return (size & kMarker) != 0; }
  ByteRange range() const { return {begin, std::uint64_t{begin} + (size & ~kMarker)}; }
};

// The bytes of one transaction's batches, where the segment does not hold its end.
struct Undecided {
  TransactionId transaction = {};
  std::uint64_t bytes = 0;
};

class Index {
 public:
  virtual ~Index() = default;

  // Makes the other calls safe for now. False if its file can no longer be read.
  virtual bool Reload() const { return true; }

  virtual absl::Span<const Run> RunsOf(StreamId stream) const = 0;

  // The pieces of `runs`, which are some of RunsOf(stream), and at least one. None if that part of
  // the file is damaged or cannot be read. An index of release 1.0 lists no pieces.
  virtual std::optional<absl::Span<const Piece>> PiecesOf(StreamId stream,
                                                          absl::Span<const Run> runs) const = 0;

  virtual bool Aborts(TransactionId transaction) const = 0;

  // For the cleaner. The lists are sorted.
  virtual std::vector<StreamId> streams() const = 0;
  virtual std::vector<Undecided> undecided() const = 0;
  virtual std::uint64_t aborted_bytes() const = 0;
};

// The file of `index`, which is that of the sealed `segment`, and lists pieces.
std::string EncodeIndex(const Index& index, absl::Span<const TransactionId> aborted,
                        const SegmentInfo& segment);

// Makes a part of a file safe to touch. False if it cannot be read.
using LoadPart = std::function<bool(ByteRange)>;

// An index that reads straight from the bytes of its file, which must be aligned to 8 and outlive
// it; it keeps their `owner` alive for that. Null unless they are whole and belong to `segment`.
// With `load`, it touches and checks pieces only when they are asked for.
std::shared_ptr<const Index> ParseIndex(std::string_view bytes, const SegmentInfo& segment,
                                        std::shared_ptr<const void> owner = {}, LoadPart load = {});

}  // namespace oncelog::format

#endif  // ONCELOG_FORMAT_INDEX_H_
