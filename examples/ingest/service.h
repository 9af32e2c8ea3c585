// An epoll service that stores each client's events once, in order, whichever side crashes.
//
// A client sends its name and is told "SEQUENCE expected", which says how much is stored. It then
// sends packets of "SEQUENCE PAYLOAD" without waiting for answers. Each is answered, once it is
// durable, by "SEQUENCE stored", "SEQUENCE duplicate" or an error. The first two also vouch for all
// earlier sequences. A client that misses an answer sends again from that sequence on; the log
// recognises what it already has. A name's new connection ends its earlier ones. The loop never
// waits for the disk.
#ifndef ONCELOG_EXAMPLES_INGEST_SERVICE_H_
#define ONCELOG_EXAMPLES_INGEST_SERVICE_H_

#include <oncelog/oncelog.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <charconv>
#include <map>
#include <memory>
#include <string>
#include <string_view>

namespace ingest {

inline const oncelog::TopicPartition kEvents = {"events", 0};

class Client;
using Clients = std::map<int, std::shared_ptr<Client>>;  // By socket.

// Shared with the log's callbacks, so that the socket stays open until its last answer.
class Client : public std::enable_shared_from_this<Client> {
 public:
  explicit Client(int socket) : socket_(socket) {}
  ~Client() { close(socket_); }

  // Handles one packet. False if the connection is over.
  bool Receive(oncelog::Log& log, const Clients& clients) {
    std::array<char, 65536> buffer;
    const ssize_t size = recv(socket_, buffer.data(), buffer.size(), MSG_DONTWAIT | MSG_TRUNC);
    if (size <= 0) return size < 0 && errno == EAGAIN;
    if (size > std::ssize(buffer)) return Refuse("the packet is too long");
    if (replaced_) return Refuse("a newer connection has this name");
    const std::string_view packet(buffer.data(), size);
    if (name_.empty()) return Greet(log, clients, packet);
    return ready_ ? Store(log, packet) : Refuse("wait to be told the expected sequence");
  }

 private:
  bool Greet(oncelog::Log& log, const Clients& clients, std::string_view name) {
    // Packets still unread there would take the sequences that this client is told to use.
    for (const auto& [socket, other] : clients) other->replaced_ |= other->name_ == name;
    name_ = name;
    log.InitProducerAsync(name, [&log, self = shared_from_this()](const auto& producer) {
      if (!producer.ok()) return self->Send(producer.status().ToString());
      self->producer_ = *producer;
      self->ready_ = true;
      log.NextSequenceAsync(*producer, kEvents, [self](const auto& next) {
        self->Send(next.ok() ? std::to_string(*next) + " expected" : next.status().ToString());
      });
    });
    return true;
  }

  bool Store(oncelog::Log& log, std::string_view packet) {
    oncelog::Sequence sequence = 0;
    const auto [end, error] = std::from_chars(packet.begin(), packet.end(), sequence);
    const std::string_view rest(end, packet.end());
    if (error != std::errc() || !rest.starts_with(' ')) return Refuse("send SEQUENCE PAYLOAD");
    auto answer = [self = shared_from_this(), sequence](absl::StatusOr<oncelog::Appended> result) {
      const std::string outcome = !result.ok()        ? result.status().ToString()
                                  : result->duplicate ? "duplicate"
                                                      : "stored";
      self->Send(std::to_string(sequence) + " " + outcome);
    };
    log.AppendAsync(producer_, kEvents, sequence, {{.value = rest.substr(1)}}, answer);
    return true;
  }

  bool Refuse(std::string_view reason) const {
    Send(reason);
    return false;
  }

  // It runs on the log's thread too, so it must not wait: a client that does not read is cut off.
  void Send(std::string_view packet) const {
    if (send(socket_, packet.data(), packet.size(), MSG_DONTWAIT | MSG_NOSIGNAL) < 0) {
      shutdown(socket_, SHUT_RDWR);
    }
  }

  const int socket_;
  std::string name_;
  bool replaced_ = false;
  oncelog::ProducerIdentity producer_;  // The log's thread sets it, and then `ready_`.
  std::atomic<bool> ready_ = false;
};

// Serves the clients of a listening SOCK_SEQPACKET socket. Returns only if epoll fails.
inline void Serve(oncelog::Log& log, int listener) {
  const int epoll = epoll_create1(EPOLL_CLOEXEC);
  const auto watch = [&](int socket, int change) {
    epoll_event event = {.events = EPOLLIN, .data = {.fd = socket}};
    epoll_ctl(epoll, change, socket, &event);
  };
  watch(listener, EPOLL_CTL_ADD);
  Clients clients;
  std::array<epoll_event, 64> events;
  for (int ready = 0; ready >= 0 || errno == EINTR;) {
    ready = epoll_wait(epoll, events.data(), events.size(), -1);
    for (int i = 0; i < ready; ++i) {
      if (const int socket = events[i].data.fd; socket != listener) {
        if (clients[socket]->Receive(log, clients)) continue;
        watch(socket, EPOLL_CTL_DEL);
        clients.erase(socket);
      } else if (const int accepted = accept4(listener, nullptr, nullptr, SOCK_CLOEXEC);
                 accepted >= 0) {
        clients[accepted] = std::make_shared<Client>(accepted);
        watch(accepted, EPOLL_CTL_ADD);
      }
    }
  }
  close(epoll);
}

}  // namespace ingest

#endif  // ONCELOG_EXAMPLES_INGEST_SERVICE_H_
