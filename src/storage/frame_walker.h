// Reads a segment file's frames in order. It maps nothing, so the file may shrink under it.
#ifndef ONCELOG_STORAGE_FRAME_WALKER_H_
#define ONCELOG_STORAGE_FRAME_WALKER_H_

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "format/frame.h"
#include "storage/directory.h"

namespace oncelog::storage {

class FrameWalker {
 public:
  // Looks at the bytes from `begin` to `end`, or to the end of the file if that comes first.
  FrameWalker(os::File& file, std::uint64_t salt, std::uint64_t begin, std::uint64_t end)
      : file_(file), salt_(salt), next_(begin), end_(end), buffer_at_(begin) {}

  // Takes the frame that comes next. False if no whole one does; check status() then.
  bool Next();

  // As Next(), but passes over whatever lies before the next whole frame.
  bool Find();

  // A read error, if there was one.
  const absl::Status& status() const { return status_; }

  // The frame last taken, valid until the next is.
  const format::Frame& frame() const { return frame_; }
  std::string_view bytes() const { return {Buffered().data() - frame_.size, frame_.size}; }
  std::uint32_t position() const { return static_cast<std::uint32_t>(next_ - frame_.size); }

  // Where the walk goes on.
  std::uint64_t next() const { return next_; }
  // The end of the last frame taken, or of the last byte passed over that is not zero; else 0.
  std::uint64_t used() const { return used_; }

 private:
  std::string_view Buffered() const {
    const std::size_t skipped = next_ - buffer_at_;
    return {buffer_.data() + skipped, buffered_ - skipped};
  }
  bool Fill(std::size_t size);

  os::File& file_;
  const std::uint64_t salt_;
  std::uint64_t next_;
  std::uint64_t end_;
  std::uint64_t used_ = 0;
  std::string buffer_;
  std::uint64_t buffer_at_;
  std::size_t buffered_ = 0;
  format::Frame frame_;
  absl::Status status_;
};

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

// Shows `visit` each frame of `segment` from `begin` to its length, and stops at the first error.
// Errors: kCorrupt unless whole frames fill that range; kIo.
absl::Status WalkSegment(const Directory& directory, const SegmentInfo& segment,
                         absl::FunctionRef<absl::Status(const FrameWalker&)> visit,
                         std::uint64_t begin = format::SegmentHeader::kBytes);

// Asked often during long work, which ends with its error.
using KeepGoing = absl::FunctionRef<absl::Status()>;

// Checks the frames of `segment` from `begin` on, and writes them to the same place in `target`.
// From a `begin` of 0 it writes `header` too.
absl::Status CopyFrames(const Directory& directory, const SegmentInfo& segment,
                        const format::SegmentHeader& header, std::uint64_t begin, os::File& target,
                        KeepGoing keep_going);

// kCorrupt for bytes that fail their checks, and for a whole frame that makes no sense.
absl::Status DamagedFrame(const Directory& directory, const SegmentInfo& segment,
                          std::uint64_t position);
absl::Status MalformedFrame(const Directory& directory, const SegmentInfo& segment,
                            std::uint64_t position);

}  // namespace oncelog::storage

#endif  // ONCELOG_STORAGE_FRAME_WALKER_H_
