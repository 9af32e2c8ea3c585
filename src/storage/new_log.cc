#include "storage/new_log.h"

#include <string>
#include <vector>

#include "base/status.h"
#include "storage/manifest_file.h"

namespace oncelog::storage {

absl::Status FillNewDirectory(Directory& target, std::string_view verb,
                              absl::FunctionRef<absl::Status()> fill) {
  os::FileSystem& files = target.files();
  RETURN_IF_ERROR(files.CreateDirectory(target.path()));
  const auto lock = files.Lock(target.path());
  ASSIGN_OR_RETURN(const std::vector<std::string> names, files.List(target.path()));
  if (!names.empty()) {
    return Fail(Error::kInvalidArgument, "%s is not empty; %s into a new directory",
                Quoted(target.path()), verb);
  }
  RETURN_IF_ERROR(lock.status());

  absl::Status status = fill();
  if (status.ok()) return status;
  target.Remove(kManifestName).IgnoreError();
  for (const std::string& name : files.List(target.path()).value_or(names))
    target.Remove(name).IgnoreError();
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
