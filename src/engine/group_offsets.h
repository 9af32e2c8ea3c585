// Consumer groups' stored offsets.
#ifndef ONCELOG_ENGINE_GROUP_OFFSETS_H_
#define ONCELOG_ENGINE_GROUP_OFFSETS_H_

#include <string>
#include <string_view>
#include <vector>

#include "engine/core.h"
#include "engine/group_coordinator.h"
#include "engine/transactions.h"

namespace oncelog::engine {

// The public calls are as Backend's and TransactionManager's.
class GroupOffsets {
 public:
  GroupOffsets(Core& core, Transactions& transactions, GroupCoordinator& coordinator)
      : core_(core), transactions_(transactions), coordinator_(coordinator) {}

  absl::Status Add(TransactionId transaction, std::string_view group, const Offsets& offsets);
  absl::Status Reset(std::string_view group, const Offsets& offsets);
  absl::Status Delete(std::string_view group);
  absl::StatusOr<Offsets> Committed(std::string_view group, bool must_be_stable);
  absl::StatusOr<std::vector<std::string>> List();

  // With the lock: checks and writes it, and sets its time.
  absl::Status Write(format::SetOffsets event);

 private:
  absl::Status CheckIdle(std::string_view group) const;
  absl::StatusOr<format::SetOffsets> EventFor(std::string_view group, const Offsets& offsets) const;

  Core& core_;
  Transactions& transactions_;
  GroupCoordinator& coordinator_;
};

}  // namespace oncelog::engine

#endif  // ONCELOG_ENGINE_GROUP_OFFSETS_H_
