// The sockets of all of one backend's clients, and the brokers that they may not talk to.
//
// librdkafka gets over a dead broker in a moment. But it keeps asking one that is frozen, or cut
// off from the controller, and so never hears that the leaders have moved. Ending its connections,
// and refusing new ones, makes such a broker look dead.
#ifndef ONCELOG_KAFKA_CLUSTER_CONNECTIONS_H_
#define ONCELOG_KAFKA_CLUSTER_CONNECTIONS_H_

#include <cstddef>
#include <map>
#include <mutex>
#include <string>
#include <string_view>

#include "kafka/cluster/views.h"

namespace oncelog::kafka {

// Thread-safe. It calls nothing of librdkafka's, so its callbacks may use it.
class Connections {
 public:
  struct LastKnown {
    Addresses listed = {};        // The brokers in service, by the latest answer.
    Addresses ever_listed = {};   // Any other address is for bootstrapping only.
    std::string topic = {};       // One that was asked about, and if possible not refused.
    std::string cluster_id = {};  // By the latest answer.
    Addresses witnesses = {};     // Those that were believed last.
  };

  // Notes a socket that is about to connect, unless the address is blocked.
  bool Admit(int socket, const std::string& address, const void* client);
  // Call it before any socket is closed, and its number given to another file.
  void Forget(int socket);

  // A client takes this socket's address for a broker's. It may have read that in an answer that
  // only librdkafka saw, from a broker that is cut off.
  void NoteListed(int socket);
  // For the answer of any client but a witness's.
  void NoteAnswer(std::string_view topic, const View& view);
  LastKnown last_known() const;

  // Blocks each broker that was ever listed and that `confirmed` leaves out, and no other. While
  // clients show signs of such a broker, connections to bootstrap addresses are ended too, since
  // those may lead to it.
  void BlockOthers(const ConfirmedView& confirmed);
  void UnblockAll();

  // For a call that may fall asleep until any connection of its client opens or ends. WakeWaiters()
  // is called at intervals. It ends one connection of each client that is still waiting, ever more
  // rarely, so that a call that is merely slow gets through.
  void SetWaiting(const void* client, bool waiting);
  void WakeWaiters();

 private:
  struct Connection {
    std::string address;
    const void* client;
  };

  mutable std::mutex mutex_;
  std::map<int, Connection> sockets_;
  std::map<const void*, unsigned>
      waiting_;  // With the number of WakeWaiters() calls since it began.
  std::size_t wakeups_ = 0;
  Addresses in_service_;  // By the last ConfirmedView.
  Addresses blocked_;
  bool misled_ = false;  // Whether a client has heard of a blocked broker since then.
  LastKnown last_known_;
};

}  // namespace oncelog::kafka

#endif  // ONCELOG_KAFKA_CLUSTER_CONNECTIONS_H_
