// Writing a whole log into a new directory, as a backup or a salvage does.
#ifndef ONCELOG_STORAGE_RECOVERY_NEW_LOG_H_
#define ONCELOG_STORAGE_RECOVERY_NEW_LOG_H_

#include <string_view>

#include "absl/functional/function_ref.h"
#include "os/clock.h"
#include "storage/segments/directory.h"

namespace oncelog::storage {

// Creates and locks `target`, and runs `fill`. After an error it removes all that was written.
// Errors: kInvalidArgument, advising to `verb` elsewhere, unless the directory is as empty as a
// new volume, which may hold lost+found; kLocked.
absl::Status FillNewDirectory(Directory& target, std::string_view verb,
                              absl::FunctionRef<absl::Status()> fill);

// Writes two checkpoints of `state` at `end`, and then the manifest, which must list the segments.
// As that comes last, a log that was cut short never opens.
absl::Status FinishNewLog(Directory& target, format::Manifest manifest, Position end,
                          std::string_view state, os::Clock& clock);

}  // namespace oncelog::storage

#endif  // ONCELOG_STORAGE_RECOVERY_NEW_LOG_H_
