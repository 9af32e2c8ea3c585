// From a directory to a Core that is ready to write.
#ifndef ONCELOG_ENGINE_RECOVERY_H_
#define ONCELOG_ENGINE_RECOVERY_H_

#include "engine/core.h"

namespace oncelog::engine {

// Locks, creates or recovers the log, and gives `core` its state, catalog and journal.
absl::Status RecoverForWriting(Core& core);

}  // namespace oncelog::engine

#endif  // ONCELOG_ENGINE_RECOVERY_H_
