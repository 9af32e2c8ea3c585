#include "storage/segments/log_files.h"

#include <utility>

namespace oncelog::storage {

void SegmentCache::Keep(const Segment* owner, Pin pin, std::size_t heap_bytes) {
  constexpr std::size_t kMostKept = 256;
  constexpr std::size_t kMostHeapBytes = 16 << 20;
  std::list<Kept> evicted;  // Unmapped after the lock is released.
  const os::Lock lock(mutex_);
  while (kept_.size() >= kMostKept || heap_bytes_ > kMostHeapBytes) {
    heap_bytes_ -= kept_.front().heap_bytes;
    evicted.splice(evicted.end(), kept_, kept_.begin());
  }
  kept_.push_back({owner, std::move(pin), heap_bytes});
  heap_bytes_ += heap_bytes;
}

// A destructor calls it, so it allocates nothing.
void SegmentCache::Drop(const Segment* owner) {
  std::list<Kept> evicted;
  const os::Lock lock(mutex_);
  for (auto next = kept_.begin(); next != kept_.end();) {
    const auto kept = next++;
    if (kept->owner != owner) continue;
    heap_bytes_ -= kept->heap_bytes;
    evicted.splice(evicted.end(), kept_, kept);
  }
}

}  // namespace oncelog::storage
