// The tool's end of the admin socket.
#ifndef ONCELOG_ADMIN_CLIENT_H_
#define ONCELOG_ADMIN_CLIENT_H_

#include <optional>
#include <string>
#include <utility>

#include "admin/protocol.h"
#include "oncelog/export.h"
#include "os/local_socket.h"

namespace oncelog::admin {

// Good for one request.
class ONCELOG_API Connection {
 public:
  // Returns once the host has let it in. None if no host listens in the log's directory.
  // Errors: kUnavailable if the host does not answer within kPatience; kIo for the wrong user.
  static absl::StatusOr<std::optional<Connection>> Open(const std::string& directory);

  // Waits kPatience for the counters, a minute for a change, and for cleaning as long as it takes.
  // Errors: the request's own; kUnavailable if it was not carried out; kOutcomeUnknown.
  Reply Ask(const Request& request) const;

 private:
  explicit Connection(os::LocalSocket socket) : socket_(std::move(socket)) {}

  // None if the host left first.
  absl::StatusOr<std::optional<Reply>> AwaitReply(os::Instant deadline) const;

  os::LocalSocket socket_;
};

}  // namespace oncelog::admin

#endif  // ONCELOG_ADMIN_CLIENT_H_
