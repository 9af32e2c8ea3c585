#include "disk_state/folder.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <cerrno>
#include <string>
#include <system_error>

#include "base/status.h"

namespace oncelog::disk_state {
namespace {

absl::Status Unusable(const std::filesystem::path& path, int error) {
  const std::string cause = Formatted("cannot keep state in %s: %s", Quoted(path.native()),
                                      std::generic_category().message(error));
  if (error == EMFILE || error == ENFILE) return Shortage(cause + "; raise the limit (ulimit -n)");
  return Fail(error == ENOSPC || error == EDQUOT ? Error::kDiskFull : Error::kIo,
              "%s; give DiskState() a directory that can be written and has room", cause);
}

}  // namespace

absl::StatusOr<std::unique_ptr<Folder>> Folder::Take(const std::filesystem::path& parent) {
  for (int number = 0;; ++number) {
    std::unique_ptr<Folder> folder(new Folder(parent / std::to_string(number)));
    std::error_code error;
    std::filesystem::create_directories(folder->path_, error);
    if (error) return Unusable(folder->path_, error.value());
    folder->descriptor_ = open(folder->path_.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder->descriptor_ >= 0 && flock(folder->descriptor_, LOCK_EX | LOCK_NB) == 0)
      return folder;
    if (errno != EWOULDBLOCK) return Unusable(folder->path_, errno);
  }
}

Folder::~Folder() {
  if (descriptor_ >= 0) close(descriptor_);
}

}  // namespace oncelog::disk_state
