#include "os/errors.h"

#include <cerrno>
#include <system_error>

#include "absl/strings/cord.h"
#include "absl/strings/escaping.h"
#include "base/formatted.h"
#include "base/shortage.h"
#include "base/status.h"
#include "os/file_system.h"

namespace oncelog::os {
namespace {

constexpr const char* kMissingPayload = "oncelog/missing";

const char* CureFor(int code) {
  switch (code) {
    case ENOSPC:
    case EDQUOT:
      return "free some space, then retry";
    case EFBIG:
      return "raise the limit on file sizes (ulimit -f), or lower segment_bytes";
    case EACCES:
    case EPERM:
    case EROFS:
      return "check the permissions and the mount";
    case EMFILE:
    case ENFILE:
      return "close some files, or raise the limit on them (ulimit -n), then retry";
    case ENOMEM:
      return "free some memory, then retry";
    case ENOENT:
    case ENOTDIR:
    case EISDIR:
    case ELOOP:
    case ENAMETOOLONG:
      return "check the path";
    default:
      return "check the disk, then reopen the log";
  }
}

}  // namespace

absl::Status FileError(const char* action, const std::string& path, int code) {
  const bool full = code == ENOSPC || code == EDQUOT || code == EFBIG;
  const bool lacking = code == EMFILE || code == ENFILE || code == ENOMEM;
  const Error kind = full ? Error::kDiskFull : Error::kIo;
  absl::Status status;
  const bool described = HadMemoryFor([&] {
    const std::string message =
        Formatted("cannot %s '%s': %s; %s", action, absl::Utf8SafeCHexEscape(path),
                  std::generic_category().message(code), CureFor(code));
    status = lacking ? Shortage(message) : MakeError(kind, message);
    if (code == ENOENT) status.SetPayload(kMissingPayload, absl::Cord());
  });
  if (described) return status;
  // A failed write or sync must still be known for what it is.
  return lacking || code == ENOENT ? OutOfMemory() : Undescribed(kind);
}

absl::Status LockedError(const std::string& directory) {
  return Fail(Error::kLocked,
              "'%s' is locked by another writer, in this process or another; close that one, wait "
              "for it with wait_for_lock, or open the log read-only",
              absl::Utf8SafeCHexEscape(directory));
}

absl::Status TakenAwayError(const std::string& path, const char* what) {
  return Fail(
      Error::kIo,
      "'%s' was %s while it was in use; open the log that is there now, or restore a backup",
      absl::Utf8SafeCHexEscape(path), what);
}

absl::Status MissingError(const std::string& path) { return FileError("find", path, ENOENT); }

bool IsMissing(const absl::Status& status) {
  return status.GetPayload(kMissingPayload).has_value();
}

}  // namespace oncelog::os
