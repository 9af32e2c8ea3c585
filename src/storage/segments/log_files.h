// What the segments of one log share: their directory, and a cache.
#ifndef ONCELOG_STORAGE_SEGMENTS_LOG_FILES_H_
#define ONCELOG_STORAGE_SEGMENTS_LOG_FILES_H_

#include <cstddef>
#include <list>

#include "format/records_storage.h"
#include "os/sync.h"
#include "storage/segments/directory.h"

namespace oncelog::storage {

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

struct LogFiles {
  Directory directory;
  const bool use_mmap = true;
  const bool read_only = false;
  SegmentCache cache = {};
};

}  // namespace oncelog::storage

#endif  // ONCELOG_STORAGE_SEGMENTS_LOG_FILES_H_
