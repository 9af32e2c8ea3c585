// Consumer groups' stored offsets. These are requests for the Store.
#ifndef ONCELOG_ENGINE_WRITE_GROUP_OFFSETS_H_
#define ONCELOG_ENGINE_WRITE_GROUP_OFFSETS_H_

#include <string>
#include <string_view>
#include <vector>

#include "engine/write_access.h"

namespace oncelog::engine {

// These are as TransactionManager's and Backend's calls.
absl::Status AddOffsets(WriteAccess& log, TransactionId transaction, std::string_view group,
                        const Offsets& offsets);
absl::StatusOr<Offsets> StableOffsets(ReadAccess& log, std::string_view group);
absl::StatusOr<Offsets> CommittedOffsets(ReadAccess& log, std::string_view group);
absl::Status ResetOffsets(WriteAccess& log, std::string_view group, const Offsets& offsets);
absl::Status DeleteGroup(WriteAccess& log, std::string_view group);
absl::StatusOr<std::vector<std::string>> ListGroups(ReadAccess& log);

// Checks and writes the event, and sets its time. In a transaction, the answer is provisional.
absl::Status WriteOffsets(WriteAccess& log, format::SetOffsets event);

}  // namespace oncelog::engine

#endif  // ONCELOG_ENGINE_WRITE_GROUP_OFFSETS_H_
