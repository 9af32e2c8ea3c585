// Copying a log as of one instant.
#ifndef ONCELOG_ENGINE_UPKEEP_BACKUP_H_
#define ONCELOG_ENGINE_UPKEEP_BACKUP_H_

#include <string>

#include "engine/store.h"
#include "engine/upkeep/cleaner.h"

namespace oncelog::engine {

// As Log::Backup(). It checks each frame that it copies, and writes the manifest last: a copy that
// was cut short never opens. After an error it removes what it wrote.
absl::Status Backup(Store& store, Cleaner& cleaner, const std::string& path);

}  // namespace oncelog::engine

#endif  // ONCELOG_ENGINE_UPKEEP_BACKUP_H_
