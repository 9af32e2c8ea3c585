// Clients that each talk to one broker alone. librdkafka 2.0 has no other way to put a question
// about topics or offsets to a chosen broker, or to know which one answered.
#ifndef ONCELOG_KAFKA_PINNED_CLIENTS_H_
#define ONCELOG_KAFKA_PINNED_CLIENTS_H_

#include <chrono>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "kafka/client.h"

namespace oncelog::kafka {

// Thread-safe. It makes clients as they are needed, and keeps those that were used last.
class PinnedClients {
 public:
  // Both must outlive it and its clients.
  PinnedClients(const Settings& settings, Connections& connections)
      : settings_(settings), connections_(connections) {}

  absl::StatusOr<std::shared_ptr<const Client>> For(
      const std::string& address, Isolation isolation = Isolation::kReadCommitted);

  // Ends the clients that have not been used for a while, such as those of a broker that is gone.
  void DropIdle();

 private:
  using Clock = std::chrono::steady_clock;
  struct Entry {
    std::shared_ptr<const Client> client;
    Clock::time_point used;
  };

  const Settings& settings_;
  Connections& connections_;
  std::mutex mutex_;
  std::map<std::pair<std::string, Isolation>, Entry> clients_;
};

}  // namespace oncelog::kafka

#endif  // ONCELOG_KAFKA_PINNED_CLIENTS_H_
