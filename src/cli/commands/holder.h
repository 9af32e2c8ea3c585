// Who changes a log for a command: the tool itself, or else the host that holds the log.
#ifndef ONCELOG_CLI_COMMANDS_HOLDER_H_
#define ONCELOG_CLI_COMMANDS_HOLDER_H_

#include <memory>
#include <string>
#include <utility>

#include "admin/protocol.h"
#include "cli/commands/opening.h"
#include "oncelog/log.h"

namespace oncelog::cli {

class Holder {
 public:
  // Opens the log. If that is locked, it finds the host at its admin socket, or else waits a second
  // for the lock. Errors: kLocked, with the option that the host lacks; and those of OpenLog().
  static absl::StatusOr<Holder> Find(const std::string& directory, Access access);

  admin::Reply Ask(const admin::Request& request) const;  // Thread-safe.
  absl::Status Close() { return log_ != nullptr ? log_->Close() : absl::OkStatus(); }

 private:
  Holder(std::string directory, std::unique_ptr<Log> log)
      : directory_(std::move(directory)), log_(std::move(log)) {}

  std::string directory_;
  std::unique_ptr<Log> log_;  // Null if a host has it.
};

// Finds the holder, asks it and closes it.
absl::Status ChangeLog(const std::string& directory, const admin::Request& request,
                       Access access = Access::kWrite);

}  // namespace oncelog::cli

#endif  // ONCELOG_CLI_COMMANDS_HOLDER_H_
