#include "admin/client.h"

#include <chrono>

#include "base/status.h"
#include "os/sync.h"

namespace oncelog::admin {
namespace {

constexpr std::chrono::seconds kPatienceWithAChange(60);

}  // namespace

absl::StatusOr<std::optional<Connection>> Connection::Open(const std::string& directory) {
  ASSIGN_OR_RETURN(std::optional<os::LocalSocket> socket,
                   os::LocalSocket::Connect(directory, kSocketName));
  if (!socket) return std::nullopt;
  Connection connection(*std::move(socket));
  ASSIGN_OR_RETURN(const auto greeting, connection.AwaitReply(os::Now() + kPatience));
  if (!greeting) return std::nullopt;
  RETURN_IF_ERROR(greeting->status());
  return connection;
}

Reply Connection::Ask(const Request& request) const {
  ASSIGN_OR_RETURN(const std::string message, EncodeRequest(request));
  if (!socket_.Send(message)) {
    return Fail(Error::kUnavailable, "the host left before it was asked anything; try again");
  }
  const bool only_reads = std::holds_alternative<ReadCounters>(request);
  os::Instant deadline = os::Now() + (only_reads ? kPatience : kPatienceWithAChange);
  if (std::holds_alternative<Clean>(request)) deadline = os::kNever;
  const absl::StatusOr<std::optional<Reply>> reply = AwaitReply(deadline);
  if (reply.ok() && *reply) return **reply;
  if (only_reads && !reply.ok()) return reply.status();
  return Fail(Error::kOutcomeUnknown,
              "the host gave no answer, and may or may not have done what it was asked; look at "
              "the log before you try again");
}

absl::StatusOr<std::optional<Reply>> Connection::AwaitReply(os::Instant deadline) const {
  for (std::string received;;) {
    os::AwaitReadable({socket_.descriptor()}, deadline);
    const bool is_there = socket_.Receive(received, kMostMessageBytes);
    ASSIGN_OR_RETURN(std::optional<Reply> reply, ParseReply(received));
    if (reply || !is_there) return reply;
    if (os::Now() < deadline) continue;
    return Fail(Error::kUnavailable,
                "the host has not answered on its admin socket for %d s: it is stopped or busy, or "
                "does not call Maintain(); nothing was changed, so try again",
                kPatience.count());
  }
}

}  // namespace oncelog::admin
