// What every service of the broker is given.
#ifndef ONCELOG_BROKER_SERVICES_CLUSTER_H_
#define ONCELOG_BROKER_SERVICES_CLUSTER_H_

#include <functional>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "broker/wire/api.h"
#include "oncelog/broker.h"
#include "os/scheduler.h"

namespace oncelog::broker {

// What is known of a request besides its fields.
struct Arrival {
  int version = 0;
  std::string client_id = {};
  os::Instant now = {};
};

// Sends the answer to a request that may have to wait. It calls no service.
template <typename Response>
using Reply = std::function<void(Response)>;

// The cluster of one node.
struct Cluster {
  // Clients repeat a request after the error that says its server is in trouble. That differs
  // between a partition's leader and a coordinator.
  enum class Role { kLeader, kCoordinator };

  // Kafka's number for an error of the log's. The logger gets the message.
  Code CodeOf(const absl::Status& status, Role role) const;

  void Tell(Severity severity, std::string_view message) const {
    if (options.logger) options.logger(severity, message);
  }

  Log& log;
  const harness::BrokerOptions options;  // With the port that is in use.
};

}  // namespace oncelog::broker

#endif  // ONCELOG_BROKER_SERVICES_CLUSTER_H_
