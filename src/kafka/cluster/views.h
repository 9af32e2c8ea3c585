// What one broker says of the cluster, and when that may be believed. It knows no network.
//
// A broker that is cut off from the controller goes on answering from what it last heard. It still
// calls itself the leader of partitions that have moved on without it, gives their old ends, and
// denies topics that were created since. librdkafka cannot tell, so these rules ask other brokers.
#ifndef ONCELOG_KAFKA_CLUSTER_VIEWS_H_
#define ONCELOG_KAFKA_CLUSTER_VIEWS_H_

#include <cstddef>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>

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
    int replicas = 0;
  };

  Addresses addresses() const;
  int partition_count() const { return static_cast<int>(partitions.size()); }
  int LeaderOf(int partition) const;  // -1 if there is none, or no such partition.

  std::map<int, std::string> brokers = {};   // The addresses of those in service, by id.
  std::map<int, Partition> partitions = {};  // Empty if it does not know the topic.
  absl::Status refusal = {};                 // Why it would not say, as for lack of a right.
  std::string cluster_id = {};
};

// By the address of the broker that gave each.
using Views = std::map<std::string, View>;

// The views of the witnesses that are believed: a few brokers that were asked at about one time.
//
// A broker that loses the controller is put out of service, in the same step that moves its
// partitions and groups. Every broker that has heard of that step leaves it out of its list. So one
// witness that hears from the controller is enough to expose all that do not.
class ConfirmedView {
 public:
  // It keeps the views of those in service. There must be two, unless only one broker is.
  // Errors: kUnavailable.
  static absl::StatusOr<ConfirmedView> Of(Views views);

  Addresses witnesses() const;

  // Those that any of the witnesses lists.
  std::set<int> broker_ids() const;
  Addresses in_service() const;

  // Whether every witness lists the broker, so that its own answers are believed.
  bool VouchesFor(int broker) const;

  // The id of the broker that holds all that was acknowledged in the partition before the witnesses
  // were asked. Errors: kUnavailable unless all name the same one.
  absl::StatusOr<int> LeaderOf(const TopicPartition& partition) const;

  // Whether offsets are believed that came from the brokers `asked`, which may include those of
  // other calls. They must include all of the partitions' `leaders`, and none out of service.
  bool Approves(const std::set<int>& asked, const std::set<int>& leaders) const;

  // OK if the partition, or its whole topic, is indeed missing, as the `unconfirmed` view says.
  // Errors: kUnavailable if a witness knows better.
  absl::Status ConfirmLack(const TopicPartition& partition, const View& unconfirmed) const;

 private:
  explicit ConfirmedView(Views views) : views_(std::move(views)) {}

  Views views_;  // Never empty.
};

absl::Status NoAgreedLeader(const TopicPartition& partition);  // A kUnavailable.

Addresses ListedByAny(const Views& views);

// The brokers in service, from the lists that some of them gave, by their own address. A broker
// that another leaves out is not believed. None if that leaves nobody to believe.
std::optional<Addresses> InService(const std::map<std::string, Addresses>& lists);

// All of them, or else `most` that are spread evenly, so that they are unlikely to share a rack.
Addresses SomeOf(const Addresses& addresses, std::size_t most);

}  // namespace oncelog::kafka

#endif  // ONCELOG_KAFKA_CLUSTER_VIEWS_H_
