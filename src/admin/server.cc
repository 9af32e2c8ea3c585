#include "admin/server.h"

#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <optional>
#include <vector>

#include "base/formatted.h"
#include "base/status.h"

namespace oncelog::admin {
namespace {

// How often a host without threads looks at the socket, and how often while it has a client.
constexpr Duration kIdleLook(100);
constexpr Duration kBusyLook(10);

// The client may have left. It would then not care.
void Refuse(const os::LocalSocket& client, const absl::Status& why) {
  client.Send(EncodeReply(why));
}

absl::Status NothingChanged(const char* because) {
  return Fail(Error::kUnavailable, "%s; nothing was changed, so try again", because);
}

absl::Status HostIsClosing() {
  return Fail(Error::kUnavailable, "the host is closing the log; try again");
}

}  // namespace

absl::Status Server::Start() {
  has_thread_ = true;
  ASSIGN_OR_RETURN(thread_, os::Thread::Start("oncelog-admin", [this] { Run(); }));
  return absl::OkStatus();
}

void Server::Run() {
  const os::Lock lock(mutex_);
  const auto wait = [&] {
    mutex_.AssertHeld();
    std::vector<int> descriptors = {listener_->descriptor()};
    for (const Client& client : clients_) descriptors.push_back(client.socket.descriptor());
    os::AwaitReadable(descriptors, clients_.empty() ? os::kNever : clients_.front().deadline);
  };
  while (!withdrawn_) {
    // A client that cannot be accepted keeps the listener readable.
    if (!HadMemoryFor(wait) || !ServeAll()) os::SleepUntil(os::Now() + kIdleLook);
  }
}

Duration Server::Serve() {
  if (has_thread_) return Duration::max();
  // A request may run the host's callbacks, and those may call Maintain() again.
  os::Instant due = due_;
  if (due > os::Now() || !due_.compare_exchange_strong(due, os::kNever)) {
    return std::clamp(std::chrono::ceil<Duration>(due - os::Now()), Duration(1), kIdleLook);
  }
  const os::Lock lock(mutex_);
  const Duration pause = ServeAll() && !clients_.empty() ? kBusyLook : kIdleLook;
  due_ = os::Now() + pause;
  return pause;
}

bool Server::ServeAll() {
  if (withdrawn_) return true;
  const absl::Status accepted = OrOutOfMemory([&] {
    mutex_.AssertHeld();
    return AcceptSome();
  });
  clients_.remove_if([&](Client& client) {
    const auto hear = [&] {
      mutex_.AssertHeld();
      return Hear(client);
    };
    return !WithMemoryOr(hear, [] { return false; });
  });
  return accepted.ok() || withdrawn_;
}

absl::Status Server::AcceptSome() {
  // Half of the places at a time, so that a crowd cannot push out those who came with it unheard.
  for (std::size_t left = kMostClients / 2; left > 0; --left) {
    ASSIGN_OR_RETURN(std::optional<os::LocalSocket> socket, listener_->Accept());
    if (!socket) break;
    const std::optional<os::Peer> peer = socket->peer();
    if (!peer) continue;
    if (peer->user != 0 && peer->user != geteuid()) {
      logger_(Severity::kWarning, Formatted("the admin socket refused user %d (process %d)",
                                            peer->user, peer->process));
      Refuse(*socket, Fail(Error::kIo,
                           "only the host's user and root may use its admin socket; run this as "
                           "one of those"));
      continue;
    }
    if (!socket->Send(EncodeReply(LogStats()))) continue;
    if (clients_.size() == kMostClients) {
      Refuse(clients_.front().socket, NothingChanged("the admin socket has too many clients"));
      clients_.pop_front();
    }
    clients_.push_back({*std::move(socket), *peer, os::Now() + kPatience});
  }
  return absl::OkStatus();
}

bool Server::Hear(Client& client) {
  // An operator who has interrupted the tool does not expect the change any more.
  if (!client.socket.Receive(client.received, kMostMessageBytes)) return false;
  const absl::StatusOr<std::optional<Request>> request = ParseRequest(client.received);
  if (!request.ok()) {
    Refuse(client.socket, request.status());
  } else if (!*request) {
    if (os::Now() < client.deadline) return true;
    Refuse(client.socket, NothingChanged("the request took too long to reach the host"));
  } else if (has_thread_ && std::holds_alternative<Clean>(**request)) {
    StartCleaning(client);
  } else {
    client.socket.Send(AnswerTo(client.peer, **request));
  }
  return false;
}

void Server::StartCleaning(Client& client) {
  if (is_cleaning_) return Refuse(client.socket, NothingChanged("the host is cleaning already"));
  cleaner_.reset();
  const auto asker = std::make_shared<const Client>(std::move(client));
  const auto clean = [this, asker] {
    std::string answer;
    HadMemoryFor([&] { answer = AnswerTo(asker->peer, Clean()); });
    is_cleaning_ = false;
    asker->socket.Send(answer);
  };
  is_cleaning_ = true;
  auto started = OrOutOfMemory([&] { return os::Thread::Start("oncelog-repair", clean); });
  if (started.ok()) {
    cleaner_ = *std::move(started);
  } else {
    is_cleaning_ = false;
    Refuse(asker->socket, started.status());
  }
}

std::string Server::AnswerTo(const os::Peer& peer, const Request& request) const {
  // These words come first, so that a lack of memory cannot keep a change from the logger.
  const std::string asked =
      Formatted("user %d (process %d) asked through the admin socket to %s: ", peer.user,
                peer.process, InWords(request));
  const std::string done = asked + "done";
  Reply reply = handler_(request);
  if (ErrorOf(reply.status()) == Error::kClosed) reply = HostIsClosing();
  if (!std::holds_alternative<ReadCounters>(request)) {
    reply.ok() ? logger_(Severity::kInfo, done)
               : logger_(Severity::kWarning, asked + std::string(MessageOf(reply.status())));
  }
  return EncodeReply(reply);
}

void Server::Withdraw() {
  if (!withdrawn_.exchange(true)) listener_->Withdraw();
}

void Server::Stop() {
  thread_.reset();
  const os::Lock lock(mutex_);
  cleaner_.reset();
  for (const Client& client : clients_) {
    HadMemoryFor([&] { Refuse(client.socket, HostIsClosing()); });
  }
  clients_.clear();
  listener_.reset();  // It would keep the volume from being unmounted.
}

}  // namespace oncelog::admin
