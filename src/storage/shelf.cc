#include "storage/shelf.h"

#include <utility>
#include <vector>

namespace oncelog::storage {

void SegmentCache::Keep(const Segment* owner, Pin pin, std::size_t heap_bytes) {
  constexpr std::size_t kMostKept = 256;
  constexpr std::size_t kMostHeapBytes = 16 << 20;
  std::vector<Pin> evicted;  // Unmapped after the lock is released.
  const std::lock_guard lock(mutex_);
  while (kept_.size() >= kMostKept || heap_bytes_ > kMostHeapBytes) {
    heap_bytes_ -= kept_.front().heap_bytes;
    evicted.push_back(std::move(kept_.front().pin));
    kept_.pop_front();
  }
  kept_.push_back({owner, std::move(pin), heap_bytes});
  heap_bytes_ += heap_bytes;
}

void SegmentCache::Drop(const Segment* owner) {
  std::vector<Pin> evicted;
  const std::lock_guard lock(mutex_);
  for (Kept& kept : kept_) {
    if (kept.owner != owner) continue;
    heap_bytes_ -= kept.heap_bytes;
    evicted.push_back(std::move(kept.pin));
  }
  std::erase_if(kept_, [&](const Kept& kept) { return kept.owner == owner; });
}

}  // namespace oncelog::storage
