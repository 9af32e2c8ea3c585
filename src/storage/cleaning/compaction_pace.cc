#include "storage/cleaning/compaction_pace.h"

#include <algorithm>

namespace oncelog::storage {
namespace {

std::uint64_t Total(absl::Span<const WeighedSegment> segments, std::uint64_t Weight::* part) {
  std::uint64_t total = 0;
  for (const WeighedSegment& segment : segments) total += segment.weight.*part;
  return total;
}

}  // namespace

bool CompactionPace::WantsKeys(absl::Span<const WeighedSegment> segments, Effort effort,
                               std::uint64_t segment_bytes) const {
  if (unfinished_ || effort == Effort::kThorough) return true;
  const std::uint64_t compacted = Total(segments, &Weight::compacted);
  const std::uint64_t enough = effort == Effort::kThrifty
                                   ? std::max({compacted, segment_bytes / 2, next_survey_at_})
                                   : compacted / 8;
  return Total(segments, &Weight::uncompacted) > enough;
}

bool CompactionPace::Accept(const Compaction& found, bool mapped_keys,
                            absl::Span<const WeighedSegment> segments, Effort effort,
                            Timestamp now) {
  unfinished_ = found.more;
  tombstones_due_ = found.next_tombstone;
  if (tombstones_due_) tombstones_due_ = std::max(*tombstones_due_, now + std::chrono::minutes(10));

  std::uint64_t freed = 0;
  std::uint64_t copied = 0;
  for (const auto& [ordinal, bytes] : found.dead_bytes) {
    freed += bytes;
    copied += segments[ordinal].weight.live;
  }
  const bool too_little = effort == Effort::kThrifty && !found.more && freed < copied / 8;
  if (mapped_keys) next_survey_at_ = too_little ? 2 * Total(segments, &Weight::uncompacted) : 0;
  return !too_little;
}

}  // namespace oncelog::storage
