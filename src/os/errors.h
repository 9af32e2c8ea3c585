// The errors that every FileSystem gives, so that a simulated one reads like the real one.
#ifndef ONCELOG_OS_ERRORS_H_
#define ONCELOG_OS_ERRORS_H_

#include <string>

#include "absl/status/status.h"
#include "oncelog/export.h"

namespace oncelog::os {

// "cannot `action` `path`", with the cause and cure for the errno value `code`.
ONCELOG_API absl::Status FileError(const char* action, const std::string& path, int code);

ONCELOG_API absl::Status LockedError(const std::string& directory);

// For a file or directory in use, to which another program has done `what`, such as "deleted".
absl::Status TakenAwayError(const std::string& path, const char* what);

// For a file or directory that is not there.
ONCELOG_API absl::Status MissingError(const std::string& path);
ONCELOG_API bool IsMissing(const absl::Status& status);

}  // namespace oncelog::os

#endif  // ONCELOG_OS_ERRORS_H_
