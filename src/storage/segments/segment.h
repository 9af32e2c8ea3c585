// Reading one segment's bytes and index. A segment holds no file open.
#ifndef ONCELOG_STORAGE_SEGMENTS_SEGMENT_H_
#define ONCELOG_STORAGE_SEGMENTS_SEGMENT_H_

#include <cstdint>
#include <memory>
#include <mutex>
#include <string_view>

#include "format/index.h"
#include "format/records_storage.h"
#include "os/sync.h"
#include "storage/segments/log_files.h"

namespace oncelog::storage {

struct PinnedBytes {
  std::string_view bytes = {};
  Pin pin = {};
};

// Thread-safe, except that an index which is still being built needs its writer's lock.
class Segment {
 public:
  // `index` is given unless the segment is sealed and its index is to come from a file.
  Segment(LogFiles& files, const SegmentInfo& info,
          std::shared_ptr<format::IndexBuilder> index = {})
      : files_(files), info_(info), unsaved_(std::move(index)) {}
  ~Segment() { files_.cache.Drop(this); }
  Segment(const Segment&) = delete;
  Segment& operator=(const Segment&) = delete;

  // Lets readers use the writer's mapping, whose pages are already there.
  void ShareMapping(const std::shared_ptr<os::Mapping>& mapping, std::size_t size);
  void Seal(const SegmentInfo& info);

  // Unchecked bytes, which must have been written.
  absl::StatusOr<PinnedBytes> Fetch(std::uint64_t begin, std::uint64_t end);

  // Rebuilds the index if its file is damaged or missing.
  absl::StatusOr<std::shared_ptr<const format::Index>> LoadIndex();

  // Moves a sealed segment's index from memory to its file, unless it is there already.
  absl::Status SaveIndex();

  // The files are about to be removed, so the index must not be written again.
  void Retire();

 private:
  absl::StatusOr<std::shared_ptr<os::Mapping>> MappingFor(std::uint64_t end);
  absl::StatusOr<PinnedBytes> ReadIndexFile(const SegmentInfo& info) const;
  bool AdoptIndex(const PinnedBytes& file, const SegmentInfo& info, bool on_heap,
                  std::shared_ptr<const format::Index>& index);
  absl::Status WriteIndexFile(const SegmentInfo& info, std::string_view bytes) const;

  LogFiles& files_;

  os::Mutex index_file_mutex_;  // Held across I/O, and taken before mutex_.
  bool retired_ = false;

  os::Mutex mutex_;
  SegmentInfo info_;
  std::weak_ptr<os::Mapping> mapping_;
  std::size_t mapped_bytes_ = 0;
  std::shared_ptr<format::IndexBuilder> unsaved_;
  std::weak_ptr<const format::Index> index_;
};

}  // namespace oncelog::storage

#endif  // ONCELOG_STORAGE_SEGMENTS_SEGMENT_H_
