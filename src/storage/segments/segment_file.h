// A whole segment file: opening it by its header, and walking or copying its frames.
#ifndef ONCELOG_STORAGE_SEGMENTS_SEGMENT_FILE_H_
#define ONCELOG_STORAGE_SEGMENTS_SEGMENT_FILE_H_

#include <cstdint>
#include <memory>

#include "absl/functional/function_ref.h"
#include "storage/segments/directory.h"
#include "storage/segments/frame_walker.h"

namespace oncelog::storage {

// A segment file opened for reading, and its header.
struct SegmentFile {
  std::unique_ptr<os::File> file = {};
  format::SegmentHeader header = {};

  // Errors: IsMissing(); kCorrupt unless the header has the base and generation of `segment`.
  static absl::StatusOr<SegmentFile> Open(const Directory& directory, const SegmentInfo& segment);
  // For a segment that the manifest lists: also kCorrupt if it is missing or another's.
  static absl::StatusOr<SegmentFile> OpenListed(const Directory& directory,
                                                const SegmentInfo& segment);
};

// Shows `visit` each frame of `segment` up to its length, and stops at the first error.
// Errors: kCorrupt unless whole frames fill that range; kIo.
absl::Status WalkSegment(const Directory& directory, const SegmentInfo& segment,
                         absl::FunctionRef<absl::Status(const FrameWalker&)> visit);

// Asked often during long work, which ends with its error.
using KeepGoing = absl::FunctionRef<absl::Status()>;

// Checks the frames of `segment`, which is open as `source`, from `begin` on, and writes them to
// the same place in `target`. From a `begin` of 0 it writes `header` too.
absl::Status CopyFrames(const Directory& directory, const SegmentInfo& segment, os::File& source,
                        const format::SegmentHeader& header, std::uint64_t begin, os::File& target,
                        KeepGoing keep_going);

// kCorrupt for bytes that fail their checks, and for a whole frame that makes no sense.
absl::Status DamagedFrame(const Directory& directory, const SegmentInfo& segment,
                          std::uint64_t position);
absl::Status MalformedFrame(const Directory& directory, const SegmentInfo& segment,
                            std::uint64_t position);

}  // namespace oncelog::storage

#endif  // ONCELOG_STORAGE_SEGMENTS_SEGMENT_FILE_H_
