// From a directory to a log that is ready to write.
#ifndef ONCELOG_ENGINE_OPEN_RECOVERY_H_
#define ONCELOG_ENGINE_OPEN_RECOVERY_H_

#include <memory>

#include "engine/write_access.h"

namespace oncelog::engine {

// Locks, and creates or recovers, the log. It gives `context` its id and its writer's files.
absl::StatusOr<std::unique_ptr<WriteAccess>> RecoverForWriting(Context& context);

}  // namespace oncelog::engine

#endif  // ONCELOG_ENGINE_OPEN_RECOVERY_H_
