#include "storage/segments/pin_cache.h"

#include <utility>

namespace oncelog::storage {

PinCache::Slot::~Slot() {
  std::list<Kept> evicted;
  const os::Lock lock(cache_.mutex_);
  cache_.Empty(*this, evicted);
}

void PinCache::Slot::Keep(Pin pin, std::uint64_t cost) {
  std::list<Kept> added = {{this, std::move(pin), cost}};
  std::list<Kept> evicted;
  const os::Lock lock(cache_.mutex_);
  cache_.Empty(*this, evicted);
  while (cache_.cost_ > cache_.budget_) cache_.Empty(*cache_.kept_.front().slot, evicted);
  kept_ = added.begin();
  cache_.kept_.splice(cache_.kept_.end(), added);
  cache_.cost_ += cost;
}

// It allocates nothing, since a destructor calls it.
void PinCache::Empty(Slot& slot, std::list<Kept>& into) {
  if (!slot.kept_) return;
  cost_ -= (*slot.kept_)->cost;
  into.splice(into.end(), kept_, *slot.kept_);
  slot.kept_.reset();
}

}  // namespace oncelog::storage
