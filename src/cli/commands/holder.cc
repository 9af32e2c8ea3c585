#include "cli/commands/holder.h"

#include "admin/client.h"
#include "base/status.h"
#include "embedded/repairs.h"
#include "os/sync.h"

namespace oncelog::cli {

// A host that is just starting has the lock before it has its socket.
absl::StatusOr<Holder> Holder::Find(const std::string& directory, Access access) {
  const os::Instant deadline = os::Now() + kWaitForLock;
  for (Duration wait = {}; wait == Duration() || os::Now() < deadline; wait = kWaitForLock / 10) {
    absl::StatusOr<std::unique_ptr<Log>> log = OpenLog(directory, access, wait);
    if (log.ok()) return Holder(directory, *std::move(log));
    if (ErrorOf(log.status()) != Error::kLocked) return log.status();
    ASSIGN_OR_RETURN(const auto host, admin::Connection::Open(directory));
    if (host) return Holder(directory, nullptr);
  }
  return Fail(
      Error::kLocked,
      "%s is locked by another writer, which is starting, closing or has no admin socket; stop "
      "that, or have it open the log with LogOptions::admin_socket, and this command will work "
      "while it runs",
      Quoted(directory));
}

admin::Reply Holder::Ask(const admin::Request& request) const {
  if (log_ != nullptr) return embedded::CarryOut(*log_, request);
  ASSIGN_OR_RETURN(const auto host, admin::Connection::Open(directory_));
  if (host) return host->Ask(request);
  return Fail(Error::kUnavailable, "the host has just left %s; try again", Quoted(directory_));
}

absl::Status ChangeLog(const std::string& directory, const admin::Request& request, Access access) {
  ASSIGN_OR_RETURN(Holder holder, Holder::Find(directory, access));
  RETURN_IF_ERROR(holder.Ask(request).status());
  return holder.Close();
}

}  // namespace oncelog::cli
