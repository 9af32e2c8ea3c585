#include "storage/recovery/evidence.h"

#include "base/status.h"

namespace oncelog::storage {
namespace {

// 0 if the header is missing or damaged. No frame then passes its check.
absl::StatusOr<std::uint64_t> ReadSalt(const Directory& directory, const SegmentInfo& segment,
                                       BadSectors bad_sectors) {
  const absl::StatusOr<SegmentFile> opened = SegmentFile::Open(directory, segment);
  if (opened.ok()) return opened->header.salt;
  const absl::Status& failure = opened.status();
  if (bad_sectors == BadSectors::kSkip ? IsNoDamage(failure) : !IsLost(failure)) return failure;
  return 0;
}

}  // namespace

Evidence::Evidence(const format::Manifest& manifest) {
  for (const auto& checkpoint : manifest.checkpoints) AddWitness(checkpoint.position);
  for (const SegmentInfo& segment : manifest.segments) {
    // A cleaned segment's length says nothing of positions in the journal.
    if (segment.generation == 0) AddWitness(segment.base + std::max(segment.length, kFirstFrameAt));
  }
}

absl::StatusOr<std::vector<SegmentInfo>> ListNewerSegments(const Directory& directory,
                                                           const format::Manifest& manifest) {
  const Position listed_end = Evidence(manifest).durable();
  ASSIGN_OR_RETURN(const std::vector<NumberedFile> files, directory.List());
  std::vector<SegmentInfo> newer;
  for (const NumberedFile& file : files) {
    if (file.in_journal() && file.number >= listed_end) newer.push_back({file.number});
  }
  return newer;
}

absl::StatusOr<std::vector<SearchedSegment>> GatherEvidence(const Directory& directory,
                                                            absl::Span<const SegmentInfo> segments,
                                                            Position from, BadSectors bad_sectors,
                                                            Evidence& evidence) {
  std::vector<SearchedSegment> searched;
  Position reached = from;  // Where the whole frames so far end.
  for (SegmentInfo segment : segments) {
    // A file without frames, named after a place that frames have passed: the journal failed to
    // start it, and went on in the segment before.
    bool is_stray = segment.salt == 0 && !segment.sealed() && segment.base < reached;
    if (segment.salt == 0) {
      ASSIGN_OR_RETURN(segment.salt, ReadSalt(directory, segment, bad_sectors));
    }
    std::uint64_t used = segment.length;
    const auto search = [&]() -> absl::Status {
      ASSIGN_OR_RETURN(const auto file, directory.Open(SegmentName(segment), os::OpenMode::kRead));
      ASSIGN_OR_RETURN(const std::uint64_t size, file->Size());
      const Position begin = std::max(from, segment.base + kFirstFrameAt);
      FrameWalker walker(*file, segment.salt, begin - segment.base, size);
      for (; walker.Find(bad_sectors); is_stray = false) {
        evidence.AddFrame(segment.base + walker.position(), walker.frame());
        reached = segment.base + walker.next();
      }
      used = std::max(walker.used(), std::min(size, kFirstFrameAt));
      return walker.status();
    };
    const absl::Status status = segment.sealed() ? absl::OkStatus() : search();
    if (!os::IsMissing(status)) RETURN_IF_ERROR(status);
    if (!is_stray) searched.push_back({segment, used});
  }
  return searched;
}

}  // namespace oncelog::storage
