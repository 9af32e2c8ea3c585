// Reads a segment file's frames in order. It maps nothing, so the file may shrink under it.
#ifndef ONCELOG_STORAGE_SEGMENTS_FRAME_WALKER_H_
#define ONCELOG_STORAGE_SEGMENTS_FRAME_WALKER_H_

#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>

#include "format/frame.h"
#include "os/file_system.h"

namespace oncelog::storage {

// What a search does about bytes that the disk cannot read.
enum class BadSectors : std::uint8_t { kFail, kSkip };

class FrameWalker {
 public:
  // Looks at the bytes from `begin` to `end`, or to the end of the file if that comes first.
  FrameWalker(os::File& file, std::uint64_t salt, std::uint64_t begin, std::uint64_t end)
      : file_(file),
        salt_(salt),
        next_(begin),
        limit_(std::min<std::uint64_t>(end, UINT32_MAX)),
        end_(limit_),
        buffer_at_(begin) {}

  // Takes the frame that comes next. False if no whole one does; check status() then.
  bool Next();

  // As Next(), but passes over whatever lies before the next whole frame.
  bool Find(BadSectors bad_sectors = BadSectors::kFail);

  // A read error, if there was one.
  const absl::Status& status() const { return status_; }

  // The frame last taken, valid until the next is.
  const format::Frame& frame() const { return frame_; }
  std::string_view bytes() const { return {Buffered().data() - frame_.size, frame_.size}; }
  std::uint32_t position() const { return static_cast<std::uint32_t>(next_ - frame_.size); }

  // Where the walk goes on.
  std::uint64_t next() const { return next_; }
  // The end of the last frame taken, or of the last byte passed over that is not zero; else 0.
  std::uint64_t used() const { return std::max(taken_, passed_); }

 private:
  std::string_view Buffered() const {
    const std::size_t skipped = next_ - buffer_at_;
    return {buffer_.data() + skipped, buffered_ - skipped};
  }
  bool Fill(std::size_t size);
  void SkipFailedRead();

  os::File& file_;
  const std::uint64_t salt_;
  std::uint64_t next_;
  const std::uint64_t limit_;
  std::uint64_t end_;         // Lower than that if a read has stopped short.
  std::uint64_t taken_ = 0;   // The end of the last frame.
  std::uint64_t passed_ = 0;  // The end of the last garbage.
  std::uint64_t resumed_at_ = next_;
  std::string buffer_;
  std::uint64_t buffer_at_;
  std::size_t buffered_ = 0;
  format::Frame frame_;
  absl::Status status_;
};

}  // namespace oncelog::storage

#endif  // ONCELOG_STORAGE_SEGMENTS_FRAME_WALKER_H_
