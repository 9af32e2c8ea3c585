// Forgetting producers, transactional ids and groups that have gone unused.
#ifndef ONCELOG_ENGINE_UPKEEP_EXPIRY_H_
#define ONCELOG_ENGINE_UPKEEP_EXPIRY_H_

#include <atomic>
#include <cstddef>
#include <set>
#include <vector>

#include "engine/store.h"

namespace oncelog::engine {

// Thread-safe.
class Expiry {
 public:
  explicit Expiry(Store& store) : store_(store) {}

  // A Producer's id does not expire while that object lives, so a fenced one stays fenced.
  void Hold(ProducerId producer);
  void Release(ProducerId producer);

  // Looks for what has expired, if it is time to.
  absl::Status RunIfDue();

 private:
  // After a look at so many producers, ids and groups.
  os::Instant NextRun(std::size_t seen = 0) const;
  absl::Status ExpireProducers();
  absl::Status ExpireHolders();
  absl::Status Retire(WriteAccess& log, std::vector<ProducerId> idle, const char* what);

  Store& store_;
  os::Mutex mutex_;
  std::multiset<ProducerId> held_ ABSL_GUARDED_BY(mutex_);
  // Not at once after opening: clients get time to come back first.
  std::atomic<os::Instant> due_ = NextRun();
};

}  // namespace oncelog::engine

#endif  // ONCELOG_ENGINE_UPKEEP_EXPIRY_H_
