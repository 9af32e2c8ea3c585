#include "os/posix.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/status.h"
#include "os/errors.h"

namespace oncelog::os {

Descriptor Descriptor::Adopt(int number) {
  Descriptor first(number);
  if (number < 0 || number > STDERR_FILENO) return first;
  return Descriptor(fcntl(number, F_DUPFD_CLOEXEC, STDERR_FILENO + 1));
}

void Descriptor::Close() {
  if (number_ >= 0) close(Release());
}

Anchor::Place Anchor::Locate(const std::string& path) const {
  if (Held(path)) return {directory_.number(), "."};
  if (directory_.number() >= 0 && path.starts_with(path_) && path[path_.size()] == '/') {
    return {directory_.number(), path.c_str() + path_.size() + 1};
  }
  return {AT_FDCWD, path.c_str()};
}

absl::StatusOr<Descriptor> Anchor::Open(const std::string& path, int flags) const {
  // O_NONBLOCK means nothing to a file, and keeps a stray pipe from hanging the call.
  flags |= O_CLOEXEC | O_NOCTTY | O_NONBLOCK;
  const Place place = Locate(path);
  Descriptor opened = Descriptor::Adopt(
      Uninterrupted([&] { return openat(place.directory, place.name, flags, 0666); }));
  if (opened.number() < 0) return Check(-1, "open", path);
  return opened;
}

std::optional<int> Anchor::Held(const std::string& path) const {
  if (directory_.number() < 0 || path != path_) return std::nullopt;
  return directory_.number();
}

absl::Status Anchor::Check(int result, const char* action, const std::string& path) const {
  absl::Status status = CheckCall(result, action, path);
  if (IsMissing(status)) RETURN_IF_ERROR(CheckNotDeleted());
  return status;
}

absl::Status Anchor::CheckNotDeleted() const {
  struct stat facts = {};
  const bool deleted =
      directory_.number() >= 0 && fstat(directory_.number(), &facts) == 0 && facts.st_nlink == 0;
  return deleted ? TakenAwayError(path_, "deleted") : absl::OkStatus();
}

}  // namespace oncelog::os
