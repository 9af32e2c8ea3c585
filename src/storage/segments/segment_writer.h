// Writes a cleaned segment from front to back.
#ifndef ONCELOG_STORAGE_SEGMENTS_SEGMENT_WRITER_H_
#define ONCELOG_STORAGE_SEGMENTS_SEGMENT_WRITER_H_

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "format/index.h"
#include "storage/segments/directory.h"

namespace oncelog::storage {

// It creates the file only when there is much to write, or at the end.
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

#endif  // ONCELOG_STORAGE_SEGMENTS_SEGMENT_WRITER_H_
