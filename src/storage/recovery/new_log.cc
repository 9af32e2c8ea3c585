#include "storage/recovery/new_log.h"

#include <string>
#include <vector>

#include "base/shortage.h"
#include "base/status.h"
#include "storage/segments/manifest_file.h"

namespace oncelog::storage {

absl::Status FillNewDirectory(Directory& target, std::string_view verb,
                              absl::FunctionRef<absl::Status()> fill) {
  RETURN_IF_ERROR(target.Make());
  const auto lock = target.Lock();
  ASSIGN_OR_RETURN(std::vector<std::string> names, target.Names());
  // File systems keep these at the top of a volume for their own use.
  for (const char* own : {"lost+found", ".snapshots", ".zfs"}) std::erase(names, own);
  if (!names.empty()) {
    return Fail(Error::kInvalidArgument, "%s is not empty: it holds %s; %s into a new directory",
                Quoted(target.path()), Quoted(names.front()), verb);
  }
  RETURN_IF_ERROR(lock.status());

  target.NoteNewFiles();
  absl::Status status = OrOutOfMemory(fill);
  if (!status.ok()) target.RemoveNewFiles();  // The manifest is the newest, so it goes first.
  return status;
}

absl::Status FinishNewLog(Directory& target, format::Manifest manifest, Position end,
                          std::string_view state, os::Clock& clock) {
  for (int copy = 0; copy < 2; ++copy) {
    manifest.checkpoints.push_back({manifest.next_number++, end, clock.Random()});
    RETURN_IF_ERROR(target.WriteCheckpoint(manifest.checkpoints.back(), state));
  }
  return WriteManifest(target, manifest);
}

}  // namespace oncelog::storage
