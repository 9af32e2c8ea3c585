// The few brokers that a backend asks what the cluster is like, whatever the cluster's size.
//
// Each is asked through a client that talks to it alone, since librdkafka 2.0 has no other way to
// put a question about topics to a chosen broker, or to know which one answered. librdkafka gives
// every client a thread for each broker that it hears of, so there are few and they seldom change.
#ifndef ONCELOG_KAFKA_CLUSTER_WITNESSES_H_
#define ONCELOG_KAFKA_CLUSTER_WITNESSES_H_

#include <cstddef>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "kafka/cluster/client.h"
#include "kafka/cluster/connections.h"
#include "kafka/cluster/views.h"
#include "kafka/rdkafka/deadline.h"

namespace oncelog::kafka {

// Thread-safe. Whenever the witnesses are believed, the brokers that they leave out are blocked.
class Witnesses {
 public:
  static constexpr std::size_t kMost = 3;

  // Both must outlive it.
  Witnesses(const Settings& settings, Connections& connections)
      : settings_(settings), connections_(connections) {}

  // What they say now of a topic with a valid name. Some client must have heard from the cluster.
  // One that was silent the last time is asked only if the others are not enough.
  // Errors: kUnavailable.
  absl::StatusOr<ConfirmedView> Consult(const std::string& topic, Deadline part);

  // Asks them all, silent or not. Then replaces those that are silent or out of service, as far as
  // there are other brokers. It gives up as soon as `stopping` says so.
  void Review(const std::string& topic, absl::FunctionRef<bool()> stopping);

 private:
  struct Witness {
    std::shared_ptr<const Client> client;
    bool silent = false;
  };

  // Adds witnesses from `candidates`, up to kMost.
  absl::Status Add(const Addresses& candidates);
  absl::Status AddLocked(const Addresses& candidates);
  void Replace(const Addresses& candidates);
  std::vector<std::string> Chosen(bool silent) const;

  // Adds the witness's view to `views`, or notes that it is silent.
  absl::Status Ask(const std::string& address, const std::string& topic, Deadline wait,
                   Views& views);

  const Settings& settings_;
  Connections& connections_;
  mutable std::mutex mutex_;
  std::map<std::string, Witness> chosen_;     // By address.
  std::map<std::string, Deadline> replaced_;  // Until when each is not chosen again.
};

}  // namespace oncelog::kafka

#endif  // ONCELOG_KAFKA_CLUSTER_WITNESSES_H_
