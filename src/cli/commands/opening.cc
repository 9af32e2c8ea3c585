#include "cli/commands/opening.h"

#include <chrono>

#include "base/status.h"
#include "cli/io/console.h"

namespace oncelog::cli {

absl::Status NoLogAsNotFound(const absl::Status& status) {
  return ErrorOf(status) == Error::kInvalidArgument ? absl::NotFoundError(status.message())
                                                    : status;
}

absl::StatusOr<std::unique_ptr<Log>> OpenLog(const std::string& directory, Access access,
                                             Duration wait_for_lock) {
  // Only the program that owns the log knows how long its producers and groups may be idle, so the
  // tool expires none.
  constexpr Duration kNeverExpire = std::chrono::years(100);
  const auto print_trouble = [](Severity severity, std::string_view message) {
    if (severity != Severity::kInfo) PrintMessage(message);
  };
  const LogOptions options = {.read_only = access == Access::kRead,
                              .create_if_missing = access == Access::kCreate,
                              .logger = print_trouble,
                              .producer_expiry = kNeverExpire,
                              .transactional_id_expiry = kNeverExpire,
                              .group_expiry = kNeverExpire,
                              .wait_for_lock = wait_for_lock};
  auto log = Log::Open(directory, options);
  if (ErrorOf(log.status()) == Error::kLocked) {  // The library's cures are for a program.
    return Fail(Error::kLocked,
                "%s is locked by another writer, and a log has one at a time; stop that program "
                "first, or wait for it to end",
                Quoted(directory));
  }
  if (log.ok() || access == Access::kCreate) return log;
  return NoLogAsNotFound(log.status());
}

absl::Status CheckNewTopic(std::string_view topic, const TopicOptions& options) {
  ASSIGN_OR_RETURN(const auto trial,
                   Log::OpenInMemory({.segment_bytes = 64 << 10, .background_threads = false}));
  return trial->CreateTopic(topic, options);
}

}  // namespace oncelog::cli
