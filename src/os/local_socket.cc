#include "os/local_socket.h"

#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <system_error>
#include <vector>

#include "base/formatted.h"
#include "base/status.h"
#include "os/errors.h"
#include "os/sync.h"

namespace oncelog::os {
namespace {

constexpr int kSocketFlags = SOCK_CLOEXEC | SOCK_NONBLOCK;

// Calls bind() or connect(). An address holds only 107 bytes, so it names the directory by its
// descriptor.
template <typename Call>
int AtAddress(Call call, const Descriptor& socket, const Descriptor& directory,
              std::string_view name) {
  sockaddr_un address = {.sun_family = AF_UNIX, .sun_path = {}};
  Formatted("/proc/thread-self/fd/%d/%s", directory.number(), name)
      .copy(address.sun_path, sizeof address.sun_path - 1);
  return call(socket.number(), reinterpret_cast<const sockaddr*>(&address), sizeof address);
}

absl::Status ListenError(const std::string& path, int code) {
  absl::Status status = FileError("listen on", path, code);
  if (ErrorOf(status) != Error::kIo) return status;
  return Fail(Error::kIo,
              "cannot listen on %s: %s; that needs a writable directory on a file system that has "
              "sockets, no other file of that name, and /proc; or leave admin_socket off",
              Quoted(path), std::generic_category().message(code));
}

}  // namespace

absl::StatusOr<std::optional<LocalSocket>> LocalSocket::Connect(const std::string& directory,
                                                                std::string_view name) {
  ASSIGN_OR_RETURN(const Descriptor place, Anchor().Open(directory, O_PATH | O_DIRECTORY));
  Descriptor made = Descriptor::Adopt(socket(AF_UNIX, SOCK_STREAM | kSocketFlags, 0));
  if (made.number() >= 0 && AtAddress(connect, made, place, name) == 0) {
    return LocalSocket(std::move(made));
  }
  const int code = errno;
  if (code == ENOENT || code == ECONNREFUSED) return std::nullopt;
  const std::string path = Formatted("%s/%s", directory, name);
  if (code == EAGAIN) {
    return Fail(Error::kUnavailable, "too many are waiting at %s; try again", Quoted(path));
  }
  if (code != EACCES) return FileError("connect to", path, code);
  return Fail(Error::kIo, "only its owner and root may connect to %s; run this as one of those",
              Quoted(path));
}

std::optional<Peer> LocalSocket::peer() const {
  ucred credentials = {};
  socklen_t size = sizeof credentials;
  if (getsockopt(descriptor(), SOL_SOCKET, SO_PEERCRED, &credentials, &size) != 0) return {};
  return Peer{credentials.uid, credentials.pid};
}

bool LocalSocket::Send(std::string_view bytes) const {
  return std::cmp_equal(send(descriptor(), bytes.data(), bytes.size(), MSG_NOSIGNAL), bytes.size());
}

bool LocalSocket::Receive(std::string& buffer, std::size_t most) const {
  std::array<char, 4096> piece = {};
  while (buffer.size() < most) {
    const ssize_t got =
        recv(descriptor(), piece.data(), std::min(piece.size(), most - buffer.size()), 0);
    if (got <= 0) return got < 0 && errno == EAGAIN;
    buffer.append(piece.data(), static_cast<std::size_t>(got));
  }
  return true;
}

absl::StatusOr<std::shared_ptr<LocalListener>> LocalListener::Open(const Anchor& anchor,
                                                                   const std::string& directory,
                                                                   std::string_view name) {
  constexpr int kBacklog = 64;
  ASSIGN_OR_RETURN(Descriptor place, anchor.Open(directory, O_PATH | O_DIRECTORY));
  const std::string path = Formatted("%s/%s", directory, name);
  Descriptor made = Descriptor::Adopt(socket(AF_UNIX, SOCK_STREAM | kSocketFlags, 0));
  if (made.number() < 0) return ListenError(path, errno);
  std::shared_ptr<LocalListener> own(
      new LocalListener(std::move(place), std::move(made), std::string(name)));
  // Linux gives the name the mode of the socket, so it is never open to others.
  const bool listens = fchmod(own->descriptor(), S_IRUSR | S_IWUSR) == 0 &&
                       AtAddress(bind, own->socket_, own->directory_, name) == 0 &&
                       listen(own->descriptor(), kBacklog) == 0;
  if (!listens) return ListenError(path, errno);
  return own;
}

absl::StatusOr<std::optional<LocalSocket>> LocalListener::Accept() const {
  Descriptor accepted = Descriptor::Adopt(accept4(descriptor(), nullptr, nullptr, kSocketFlags));
  if (accepted.number() >= 0) return LocalSocket(std::move(accepted));
  if (errno == EAGAIN) return std::nullopt;
  return FileError("accept a connection to", name_, errno);
}

void LocalListener::Withdraw() const {
  unlinkat(directory_.number(), name_.c_str(), 0);
  shutdown(descriptor(), SHUT_RDWR);
}

void AwaitReadable(absl::Span<const int> descriptors, Instant deadline) {
  std::vector<pollfd> watched;
  for (const int descriptor : descriptors) watched.push_back({descriptor, POLLIN, 0});
  const auto wait = std::clamp<Duration>(std::chrono::ceil<Duration>(deadline - Now()), Duration(0),
                                         std::chrono::hours(1));
  poll(watched.data(), watched.size(), static_cast<int>(wait.count()));
}

}  // namespace oncelog::os
