#include "kafka/views.h"

#include <algorithm>

#include "base/status.h"

namespace oncelog::kafka {
namespace {

// Any broker might be the one that holds a new topic, but in a large cluster a few must do.
constexpr std::size_t kBrokersAskedAboutALack = 8;

// The view of the first replica to name another leader than `own`, the leader's view, does; or
// null.
absl::StatusOr<const View*> Dissent(const View& own, int partition, const AskBroker& ask) {
  const auto& [leader, replicas] = own.partitions.at(partition);
  for (const int replica : replicas) {
    if (replica == leader || !own.brokers.contains(replica)) continue;
    ASSIGN_OR_RETURN(const View* const other, ask(own.brokers.at(replica)));
    if (other->LeaderOf(partition) != leader) return other;
  }
  return nullptr;
}

}  // namespace

Addresses View::addresses() const {
  Addresses all;
  for (const auto& [id, address] : brokers) all.insert(address);
  return all;
}

int View::LeaderOf(int partition) const {
  const auto found = partitions.find(partition);
  return found == partitions.end() ? -1 : found->second.leader;
}

absl::StatusOr<Broker> ConfirmLeader(const TopicPartition& partition, const View& hearsay,
                                     const AskBroker& ask) {
  std::set<int> tried;
  for (const View* view = &hearsay;;) {
    const int leader = view->LeaderOf(partition.partition);
    if (!view->brokers.contains(leader) || !tried.insert(leader).second) break;
    Broker named = {leader, view->brokers.at(leader)};
    ASSIGN_OR_RETURN(view, ask(named.address));
    if (view->LeaderOf(partition.partition) != leader) continue;
    ASSIGN_OR_RETURN(view, Dissent(*view, partition.partition, ask));
    if (view == nullptr) return named;
  }
  return Fail(Error::kUnavailable,
              "%s partition %d has no leader that its replicas agree on, as when a broker is down "
              "or cut off from the controller; try again",
              Quoted(partition.topic), partition.partition);
}

absl::Status ConfirmLack(const TopicPartition& partition, const View& hearsay,
                         const AskBroker& ask) {
  for (const std::string& address : SomeOf(hearsay.addresses(), kBrokersAskedAboutALack)) {
    ASSIGN_OR_RETURN(const View* const other, ask(address));
    if (!other->partitions.contains(partition.partition)) continue;
    return Fail(Error::kUnavailable,
                "the broker at %s knows of %d partitions of topic %s and another of %d, as just "
                "after a change or when one is cut off from the controller; try again",
                address, other->partition_count(), Quoted(partition.topic),
                hearsay.partition_count());
  }
  return absl::OkStatus();
}

std::optional<Addresses> InService(const std::map<std::string, Addresses>& lists) {
  Addresses in_service;
  for (const auto& own : lists) {
    const auto has_it = [&](const auto& other) { return other.second.contains(own.first); };
    if (std::ranges::all_of(lists, has_it)) in_service.insert(own.second.begin(), own.second.end());
  }
  if (in_service.empty()) return std::nullopt;
  return in_service;
}

Addresses SomeOf(const Addresses& addresses, std::size_t most) {
  if (addresses.size() <= most) return addresses;
  const std::vector<std::string> all(addresses.begin(), addresses.end());
  Addresses some;
  for (std::size_t i = 0; i < most; ++i) some.insert(all[i * all.size() / most]);
  return some;
}

}  // namespace oncelog::kafka
