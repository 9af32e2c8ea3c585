#include "broker/listener.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <vector>

#include "base/status.h"
#include "os/errors.h"
#include "os/sync.h"

namespace oncelog::broker {
namespace {

constexpr int kSocketFlags = SOCK_CLOEXEC | SOCK_NONBLOCK;

bool TurnOn(const os::Descriptor& socket, int level, int option) {
  const int on = 1;
  return setsockopt(socket.number(), level, option, &on, sizeof on) == 0;
}

}  // namespace

absl::StatusOr<Listener> Listener::Open(int port) {
  sockaddr_in address = {.sin_family = AF_INET,
                         .sin_port = htons(static_cast<std::uint16_t>(port)),
                         .sin_addr = {htonl(INADDR_LOOPBACK)},
                         .sin_zero = {}};
  auto* const any_address = reinterpret_cast<sockaddr*>(&address);
  socklen_t size = sizeof address;
  os::Descriptor made = os::Descriptor::Adopt(socket(AF_INET, SOCK_STREAM | kSocketFlags, 0));
  // SO_REUSEADDR lets a broker take the port of one that has just ended.
  if (made.number() >= 0 && TurnOn(made, SOL_SOCKET, SO_REUSEADDR) &&
      bind(made.number(), any_address, size) == 0 && listen(made.number(), SOMAXCONN) == 0 &&
      getsockname(made.number(), any_address, &size) == 0) {
    return Listener(std::move(made), ntohs(address.sin_port));
  }
  const int code = errno;
  if (code != EADDRINUSE && code != EACCES) {
    return os::FileError("listen on", Formatted("127.0.0.1:%d", port), code);
  }
  return Fail(code == EACCES ? Error::kIo : Error::kUnavailable,
              "cannot listen on 127.0.0.1:%d, which is %s; choose another port, or 0 for any", port,
              code == EACCES ? "kept for root" : "in use");
}

bool Listener::Send() {
  bool made_room = false;
  clients_.remove_if([&](Client& client) {
    Connection& connection = *client.connection;
    if (!connection.output.empty()) {
      const ssize_t sent = send(client.socket.number(), connection.output.data(),
                                connection.output.size(), MSG_NOSIGNAL);
      if (sent < 0 && errno != EAGAIN) return true;
      connection.output.erase(0, std::max<ssize_t>(sent, 0));
      made_room |= sent > 0 && connection.has_request();
    }
    return connection.is_closed || client.has_left;
  });
  return made_room;
}

bool Listener::Await(Node& node, int other, os::Instant deadline) {
  const os::Instant now = os::Now();
  const bool accepts = now >= accepts_from_;
  if (!accepts) deadline = std::min(deadline, accepts_from_);
  std::vector<pollfd> watched = {{other, POLLIN, 0}, {accepts ? socket_.number() : -1, POLLIN, 0}};
  for (const Client& client : clients_) {
    // While a request waits its turn, the next stay with the kernel, which holds the client back.
    const int reads = client.connection->has_request() ? POLLRDHUP : POLLIN;
    const int writes = client.connection->output.empty() ? 0 : POLLOUT;
    watched.push_back({client.socket.number(), static_cast<short>(reads | writes), 0});
  }
  const auto wait =
      std::clamp<Duration>(std::chrono::ceil<Duration>(deadline - now), {}, std::chrono::hours(1));
  poll(watched.data(), watched.size(), static_cast<int>(wait.count()));

  auto polled = watched.begin() + 2;
  for (Client& client : clients_) {
    if ((polled++->revents & ~POLLOUT) != 0) Receive(client);
  }
  if (watched[1].revents != 0) Accept(node);
  return watched[0].revents != 0;
}

void Listener::Accept(Node& node) {
  while (true) {
    os::Descriptor accepted =
        os::Descriptor::Adopt(accept4(socket_.number(), nullptr, nullptr, kSocketFlags));
    if (accepted.number() < 0) {
      if (errno != EAGAIN) accepts_from_ = os::Now() + Duration(10);
      return;
    }
    TurnOn(accepted, IPPROTO_TCP, TCP_NODELAY);
    clients_.push_back({std::move(accepted), node.Connect()});
  }
}

// Memory is taken only as bytes come, whatever size a request claims.
void Listener::Receive(Client& client) {
  std::array<char, 64 << 10> piece;
  const ssize_t got = recv(client.socket.number(), piece.data(), piece.size(), 0);
  if (got > 0) client.connection->input.append(piece.data(), got);
  client.has_left = got == 0 || (got < 0 && errno != EAGAIN);
}

}  // namespace oncelog::broker
