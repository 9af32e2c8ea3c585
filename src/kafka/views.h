// What one broker says of the cluster, and when that may be believed. It knows no network.
//
// A broker that is cut off from the controller goes on answering from what it last heard. It still
// calls itself the leader of partitions that have moved on without it, gives their old ends, and
// denies topics that were created since. librdkafka cannot tell, so these rules ask other brokers.
#ifndef ONCELOG_KAFKA_VIEWS_H_
#define ONCELOG_KAFKA_VIEWS_H_

#include <cstddef>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "oncelog/types.h"

namespace oncelog::kafka {

// Each is "HOST:PORT", without brackets around an IPv6 host.
using Addresses = std::set<std::string>;

// One broker's answer to a question about one topic.
struct View {
  struct Partition {
    int leader = -1;
    std::vector<int> replicas = {};
  };

  Addresses addresses() const;
  int partition_count() const { return static_cast<int>(partitions.size()); }
  int LeaderOf(int partition) const;  // -1 if there is none, or no such partition.

  std::map<int, std::string> brokers = {};   // The addresses of those in service, by id.
  std::map<int, Partition> partitions = {};  // Empty if it does not know the topic.
  absl::Status refusal = {};                 // Why it would not say, as for lack of a right.
};

// Asks the broker at an address for its view of the topic, which stays valid during a call below.
using AskBroker = std::function<absl::StatusOr<const View*>(const std::string& address)>;

// The id and address of a broker.
struct Broker {
  int id = -1;
  std::string address = {};
};

// The broker that holds all that was acknowledged in the partition before this call. `hearsay` is
// any broker's view, and only says where to begin.
//
// A leader is confirmed when it names itself, and so does each replica that it takes to be in
// service. Only such a replica can have been in sync, and so have been elected in its place; and
// one that was elected knows it. Errors: kUnavailable while they disagree or one does not answer.
absl::StatusOr<Broker> ConfirmLeader(const TopicPartition& partition, const View& hearsay,
                                     const AskBroker& ask);

// OK if the partition, or its whole topic, is indeed missing, as `hearsay` says.
// Errors: kUnavailable if another broker knows better, or does not answer.
absl::Status ConfirmLack(const TopicPartition& partition, const View& hearsay,
                         const AskBroker& ask);

// The brokers in service, from the lists that some of them gave, by their own address. A broker
// that another leaves out is not believed. None if that leaves nobody to believe.
std::optional<Addresses> InService(const std::map<std::string, Addresses>& lists);

// All of them, or else `most` that are spread evenly, so that they are unlikely to share a rack.
Addresses SomeOf(const Addresses& addresses, std::size_t most);

}  // namespace oncelog::kafka

#endif  // ONCELOG_KAFKA_VIEWS_H_
