// A whole segment file: opening it by its header, walking or copying its frames, and writing a new
// one.
#ifndef ONCELOG_STORAGE_SEGMENTS_SEGMENT_FILE_H_
#define ONCELOG_STORAGE_SEGMENTS_SEGMENT_FILE_H_

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "format/index_builder.h"
#include "storage/segments/directory.h"
#include "storage/segments/frame_walker.h"

namespace oncelog::storage {

// A segment file opened for reading, and its header.
struct SegmentFile {
  std::unique_ptr<os::File> file = {};
  format::SegmentHeader header = {};

  // Errors: IsMissing(); kCorrupt unless the header has the base and generation of `segment`.
  static absl::StatusOr<SegmentFile> Open(const Directory& directory, const SegmentInfo& segment,
                                          os::OpenMode mode = os::OpenMode::kRead);
  // For a segment that the manifest lists: also kCorrupt if it is missing or another's.
  static absl::StatusOr<SegmentFile> OpenListed(const Directory& directory,
                                                const SegmentInfo& segment);
};

// Shows `visit` each frame of `segment` up to its length, and stops at the first error.
// Errors: kCorrupt unless whole frames fill that range; kIo.
absl::Status WalkSegment(const Directory& directory, const SegmentInfo& segment,
                         absl::FunctionRef<absl::Status(const FrameWalker&)> visit);

// Checks the frames in its first few megabytes.
absl::Status SampleSegment(const Directory& directory, const SegmentInfo& segment);

// Syncs a segment that another process writes, and checks that the disk then holds its frames from
// `begin` to `end`. Errors: IsMissing(); kIo, also if the writer's own sync had failed.
absl::Status SyncForWriter(const Directory& directory, const SegmentInfo& segment,
                           std::uint64_t begin, std::uint64_t end);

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

// Writes a cleaned segment from front to back. It creates the file only when there is much to
// write, or at the end.
class SegmentWriter {
 public:
  SegmentWriter(const Directory& directory, const SegmentInfo& info)
      : directory_(directory),
        info_(info),
        buffer_(format::SegmentHeader{info.base, info.generation, info.salt}.Encode()) {}

  std::uint64_t size() const { return written_ + buffer_.size(); }
  bool empty() const { return size() == kFirstFrameAt; }
  const std::shared_ptr<format::IndexBuilder>& index() const { return index_; }

  // `hash` is that of `body`.
  absl::Status Add(const format::BatchHead& batch, std::string_view body, std::uint64_t hash);
  absl::Status Add(const format::End& end);

  // Syncs the file, and returns the segment as sealed.
  absl::StatusOr<SegmentInfo> Finish();

 private:
  template <typename Entry>
  absl::Status AddFrame(const Entry& entry, format::FrameType type, std::string_view head,
                        std::string_view body, std::uint64_t hash);
  absl::Status Drain();

  const Directory& directory_;
  SegmentInfo info_;
  std::unique_ptr<os::File> file_;
  std::string buffer_;
  std::uint64_t written_ = 0;
  std::shared_ptr<format::IndexBuilder> index_ = std::make_shared<format::IndexBuilder>();
};

}  // namespace oncelog::storage

#endif  // ONCELOG_STORAGE_SEGMENTS_SEGMENT_FILE_H_
