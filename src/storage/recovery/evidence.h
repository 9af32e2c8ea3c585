// How far the journal is known to have been durable. That alone tells damage from a torn write, for
// recovery and for inspection alike.
#ifndef ONCELOG_STORAGE_RECOVERY_EVIDENCE_H_
#define ONCELOG_STORAGE_RECOVERY_EVIDENCE_H_

#include <algorithm>
#include <cstdint>
#include <vector>

#include "storage/segments/segment_file.h"

namespace oncelog::storage {

// The rule. It knows no file.
//
//   Source                     Proves the journal durable up to
//   a listed checkpoint        its position
//   a listed segment           its sealed length, or else the end of its header
//   the witness file           the position that it holds
//   a whole frame, anywhere    its own position, less the bytes that it says were unsynced
class Evidence {
 public:
  explicit Evidence(const format::Manifest& manifest = {});

  void AddWitness(Position durable) { durable_ = std::max(durable_, durable); }
  void AddFrame(Position at, const format::Frame& frame) {
    AddWitness(at - std::min(at, frame.unsynced));
  }

  Position durable() const { return durable_; }

  // Whole frames stop at this position. True if that is damage, and false if it is the end or a
  // torn write, which nobody was told is durable.
  bool IsDamage(Position stop) const { return stop < durable_; }

  // The same for one segment: frames that stop within so many bytes are damaged.
  std::uint64_t DurableBytesOf(const SegmentInfo& segment) const {
    return segment.sealed() ? segment.length : durable_ - std::min(durable_, segment.base);
  }

 private:
  Position durable_ = 0;
};

// The segments that the journal has started since it wrote `manifest`, in order and without salts.
absl::StatusOr<std::vector<SegmentInfo>> ListNewerSegments(const Directory& directory,
                                                           const format::Manifest& manifest);

struct SearchedSegment {
  SegmentInfo segment = {};  // With its salt, unless its header is lost.
  std::uint64_t used = 0;    // Only zeros follow in its file, if it has one.
};

// Adds every whole frame from `from` on in those of `segments` that are not sealed, whatever lies
// before it. The result leaves out files that a failed roll has left behind.
absl::StatusOr<std::vector<SearchedSegment>> GatherEvidence(const Directory& directory,
                                                            absl::Span<const SegmentInfo> segments,
                                                            Position from, BadSectors bad_sectors,
                                                            Evidence& evidence);

}  // namespace oncelog::storage

#endif  // ONCELOG_STORAGE_RECOVERY_EVIDENCE_H_
