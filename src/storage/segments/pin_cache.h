// Keeps what was loaded last alive, within a budget.
#ifndef ONCELOG_STORAGE_SEGMENTS_PIN_CACHE_H_
#define ONCELOG_STORAGE_SEGMENTS_PIN_CACHE_H_

#include <cstdint>
#include <list>
#include <optional>

#include "format/records_storage.h"
#include "os/sync.h"

namespace oncelog::storage {

// Thread-safe. What it lets go of is destroyed without its lock, since that may unmap a file.
class PinCache {
  struct Kept;

 public:
  // A place for one thing, which the cache may empty at any time.
  class Slot {
   public:
    explicit Slot(PinCache& cache) : cache_(cache) {}
    ~Slot();
    Slot(const Slot&) = delete;
    Slot& operator=(const Slot&) = delete;

    // Replaces what it held. The newest is kept even if it passes the budget alone.
    void Keep(Pin pin, std::uint64_t cost);

   private:
    friend class PinCache;
    PinCache& cache_;
    std::optional<std::list<Kept>::iterator> kept_;  // Guarded by the cache's lock.
  };

  explicit PinCache(std::uint64_t budget) : budget_(budget) {}

 private:
  struct Kept {
    Slot* slot = nullptr;
    Pin pin = {};
    std::uint64_t cost = 0;
  };
  void Empty(Slot& slot, std::list<Kept>& into) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const std::uint64_t budget_;
  os::Mutex mutex_{os::LockRank::kLeaf};
  std::list<Kept> kept_ ABSL_GUARDED_BY(mutex_);  // The oldest first.
  std::uint64_t cost_ ABSL_GUARDED_BY(mutex_) = 0;
};

}  // namespace oncelog::storage

#endif  // ONCELOG_STORAGE_SEGMENTS_PIN_CACHE_H_
