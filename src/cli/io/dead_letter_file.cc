#include "cli/io/dead_letter_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <string_view>
#include <system_error>

#include "base/formatted.h"
#include "base/status.h"
#include "cli/io/console.h"
#include "cli/text/record_json.h"

namespace oncelog::cli {
namespace {

// Makes a new file's name durable.
bool SyncDirectoryOf(const std::string& path) {
  std::error_code ignored;
  const std::filesystem::path directory = std::filesystem::canonical(path, ignored).parent_path();
  const int descriptor = open(directory.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (descriptor < 0) return false;
  const bool synced = fsync(descriptor) == 0;
  close(descriptor);
  return synced;
}

}  // namespace

absl::StatusOr<std::unique_ptr<DeadLetterFile>> DeadLetterFile::Open(const std::string& path) {
  const int descriptor = open(path.c_str(), O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
  std::unique_ptr<DeadLetterFile> file(new DeadLetterFile(path, descriptor));
  if (descriptor >= 0 && fsync(descriptor) == 0 && SyncDirectoryOf(path)) return file;
  return Fail(Error::kInvalidArgument, "cannot keep records in %s: %s; name a file on a disk",
              Quoted(path), std::generic_category().message(errno));
}

DeadLetterFile::~DeadLetterFile() {
  if (descriptor_ >= 0) close(descriptor_);
}

// A crash, a full disk or an editor may have left the last line without its newline.
bool DeadLetterFile::EndsInMidLine() const {
  char last = '\n';
  const off_t size = lseek(descriptor_, 0, SEEK_END);
  return size > 0 && pread(descriptor_, &last, 1, size - 1) == 1 && last != '\n';
}

absl::Status DeadLetterFile::Add(const StoredRecord& record, const absl::Status& why) {
  std::string line = EndsInMidLine() ? "\n" : "";
  AppendRecordJson(line, record);
  std::string_view rest = line;
  for (ssize_t written = 0; !rest.empty(); rest.remove_prefix(written)) {
    written = write(descriptor_, rest.data(), rest.size());
    if (written < 0) break;
  }
  if (!rest.empty() || fsync(descriptor_) != 0) {
    const int error = errno;
    return Fail(error == ENOSPC || error == EDQUOT ? Error::kDiskFull : Error::kIo,
                "cannot set the record aside in %s: %s; the source still has it, so run again",
                Quoted(path_), std::generic_category().message(error));
  }
  PrintMessage(Formatted("set aside offset %d of %s partition %d: %s", record.offset,
                         Quoted(record.topic), record.partition, MessageOf(why)));
  return absl::OkStatus();
}

}  // namespace oncelog::cli
