// Where `oncelog mirror --set-aside` keeps the records that the destination refuses.
#ifndef ONCELOG_CLI_IO_DEAD_LETTER_FILE_H_
#define ONCELOG_CLI_IO_DEAD_LETTER_FILE_H_

#include <memory>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "oncelog/record.h"

namespace oncelog::cli {

class DeadLetterFile {
 public:
  // Creates it, or goes on at its end. Errors: kInvalidArgument.
  static absl::StatusOr<std::unique_ptr<DeadLetterFile>> Open(const std::string& path);

  ~DeadLetterFile();
  DeadLetterFile(const DeadLetterFile&) = delete;
  DeadLetterFile& operator=(const DeadLetterFile&) = delete;

  // Appends the record as a JSON line, and tells the user why. The line is durable on return, since
  // --delete-after-copy next deletes the record from the source. Errors: kDiskFull; kIo.
  absl::Status Add(const StoredRecord& record, const absl::Status& why);

 private:
  DeadLetterFile(std::string path, int descriptor)
      : path_(std::move(path)), descriptor_(descriptor) {}

  bool EndsInMidLine() const;

  const std::string path_;
  const int descriptor_;
};

}  // namespace oncelog::cli

#endif  // ONCELOG_CLI_IO_DEAD_LETTER_FILE_H_
