// Forgetting producers, transactional ids and groups that have gone unused.
#ifndef ONCELOG_ENGINE_EXPIRY_H_
#define ONCELOG_ENGINE_EXPIRY_H_

#include <set>

#include "engine/core.h"
#include "engine/group_coordinator.h"

namespace oncelog::engine {

// Thread-safe; called without the log's lock.
class Expiry {
 public:
  Expiry(Core& core, const GroupCoordinator& coordinator)
      : core_(core), coordinator_(coordinator) {}

  // A Producer's id does not expire while that object lives, so a fenced one stays fenced.
  void Hold(ProducerId producer);
  void Release(ProducerId producer);

  // Looks for what has expired, if it is time to.
  absl::Status Tend();

 private:
  Duration Interval() const;
  absl::Status ExpireProducers(Timestamp now);
  absl::Status ExpireGroups(Timestamp now);

  Core& core_;
  const GroupCoordinator& coordinator_;
  std::multiset<ProducerId> held_;
  // Not at once after opening: clients get time to come back first.
  os::Instant due_ = os::After(core_.clock().Now(), Interval());
};

}  // namespace oncelog::engine

#endif  // ONCELOG_ENGINE_EXPIRY_H_
