// The broker's sockets: it carries bytes between clients on 127.0.0.1 and a Node.
#ifndef ONCELOG_BROKER_LISTENER_H_
#define ONCELOG_BROKER_LISTENER_H_

#include <list>
#include <memory>

#include "absl/status/statusor.h"
#include "broker/node.h"
#include "oncelog/export.h"
#include "os/posix.h"
#include "os/scheduler.h"

namespace oncelog::broker {

// For one thread, which repeats Node::Advance(), Send() and Await().
class ONCELOG_API Listener {
 public:
  // Port 0 is any that is free. Errors: kUnavailable; kIo.
  static absl::StatusOr<Listener> Open(int port);

  int port() const { return port_; }

  // Sends what the sockets take, and drops the connections that have ended. Returns whether the
  // node may now have more to do.
  bool Send();

  // Waits for clients, the descriptor `other` or `deadline`, and gives the node what has come.
  // Returns whether `other` is readable.
  bool Await(Node& node, int other, os::Instant deadline);

  void DisconnectAll() { clients_.clear(); }

 private:
  struct Client {
    os::Descriptor socket;
    std::shared_ptr<Connection> connection;
    bool has_left = false;  // What it sent before is still served, as far as that needs no wait.
  };

  Listener(os::Descriptor socket, int port) : socket_(std::move(socket)), port_(port) {}

  void Accept(Node& node);
  static void Receive(Client& client);

  os::Descriptor socket_;
  int port_;
  std::list<Client> clients_;
  os::Instant accepts_from_ = {};  // It pauses while the process lacks descriptors.
};

}  // namespace oncelog::broker

#endif  // ONCELOG_BROKER_LISTENER_H_
