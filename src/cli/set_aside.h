// The file of `oncelog mirror --set-aside`.
#ifndef ONCELOG_CLI_SET_ASIDE_H_
#define ONCELOG_CLI_SET_ASIDE_H_

#include <memory>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "oncelog/record.h"

namespace oncelog::cli {

class SetAsideFile {
 public:
  // Creates it, or goes on at its end. Errors: kInvalidArgument.
  static absl::StatusOr<std::unique_ptr<SetAsideFile>> Open(const std::string& path);

  ~SetAsideFile();
  SetAsideFile(const SetAsideFile&) = delete;
  SetAsideFile& operator=(const SetAsideFile&) = delete;

  // Appends the record as a JSON line, and tells the user why. The line is durable on return, since
  // a spool deletes the record next. Errors: kDiskFull; kIo.
  absl::Status Add(const StoredRecord& record, const absl::Status& why);

 private:
  SetAsideFile(std::string path, int descriptor)
      : path_(std::move(path)), descriptor_(descriptor) {}

  bool EndsInMidLine() const;

  const std::string path_;
  const int descriptor_;
};

}  // namespace oncelog::cli

#endif  // ONCELOG_CLI_SET_ASIDE_H_
