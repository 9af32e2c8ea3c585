// Reading one segment's bytes and index, through a cache. A segment holds no file open.
#ifndef ONCELOG_STORAGE_SEGMENTS_SEGMENT_H_
#define ONCELOG_STORAGE_SEGMENTS_SEGMENT_H_

#include <cstdint>
#include <list>
#include <memory>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "format/index.h"
#include "format/records_storage.h"
#include "os/sync.h"
#include "storage/segments/directory.h"

namespace oncelog::storage {

struct PinnedBytes {
  std::string_view bytes = {};
  Pin pin = {};
};

class Segment;

// Keeps the mappings and indexes that were loaded last alive, within bounds. Thread-safe.
class SegmentCache {
 public:
  void Keep(const Segment* owner, Pin pin, std::size_t heap_bytes);
  void Drop(const Segment* owner);

 private:
  struct Kept {
    const Segment* owner = nullptr;
    Pin pin = {};
    std::size_t heap_bytes = 0;
  };
  os::Mutex mutex_{os::LockRank::kLeaf};
  std::list<Kept> kept_ ABSL_GUARDED_BY(mutex_);
  std::size_t heap_bytes_ ABSL_GUARDED_BY(mutex_) = 0;
};

// What the segments of one log share.
struct LogFiles {
  Directory directory;
  const bool use_mmap = true;
  const bool read_only = false;
  SegmentCache cache = {};
};

// Thread-safe.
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

  // These two are for a growing segment, and return what is known of it afterwards.
  SegmentInfo AddToIndex(format::IndexQueue& frames);
  // Also sizes `next_index` for a segment like this one. A lack of memory changes nothing here.
  SegmentInfo Seal(std::uint64_t length, format::IndexBuilder& next_index);

  // Unchecked bytes, which must have been written.
  absl::StatusOr<PinnedBytes> Fetch(std::uint64_t begin, std::uint64_t end);

  // Shows `use` the index, which is rebuilt if its file is damaged or missing. An index that is
  // still growing stays locked meanwhile.
  absl::Status WithIndex(absl::FunctionRef<void(const format::Index&)> use);

  // Moves a sealed segment's index from memory to its file, unless it is there already.
  absl::Status SaveIndex();

  // The files are about to be removed, so the index must not be written again.
  void Retire();

 private:
  using IndexPointer = std::shared_ptr<const format::Index>;

  SegmentInfo Info() const;
  absl::StatusOr<IndexPointer> LoadIndex();
  absl::StatusOr<PinnedBytes> ReadIndexFile() const;
  absl::Status WriteIndexFile(std::string_view bytes) const
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(index_file_mutex_);

  LogFiles& files_;

  os::Mutex index_file_mutex_{os::LockRank::kIndexFile};  // Held across I/O.
  bool retired_ ABSL_GUARDED_BY(index_file_mutex_) = false;

  mutable os::BusyMutex mutex_{os::LockRank::kSegment};  // Never held across I/O: appends take it.
  SegmentInfo info_ ABSL_GUARDED_BY(mutex_);
  std::weak_ptr<os::Mapping> mapping_ ABSL_GUARDED_BY(mutex_);
  std::size_t mapped_bytes_ ABSL_GUARDED_BY(mutex_) = 0;
  // The index until it is saved. Afterwards the cache keeps the mapping and the index alive.
  std::shared_ptr<format::IndexBuilder> unsaved_ ABSL_GUARDED_BY(mutex_);
  std::weak_ptr<const format::Index> index_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace oncelog::storage

#endif  // ONCELOG_STORAGE_SEGMENTS_SEGMENT_H_
