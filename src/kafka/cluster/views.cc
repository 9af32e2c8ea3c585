#include "kafka/cluster/views.h"

#include <algorithm>
#include <vector>

#include "base/status.h"

namespace oncelog::kafka {

Addresses View::addresses() const {
  Addresses all;
  for (const auto& [id, address] : brokers) all.insert(address);
  return all;
}

int View::LeaderOf(int partition) const {
  const auto found = partitions.find(partition);
  return found == partitions.end() ? -1 : found->second.leader;
}

absl::StatusOr<ConfirmedView> ConfirmedView::Of(Views views) {
  std::map<std::string, Addresses> lists;
  for (const auto& [address, view] : views) {
    Addresses list = view.addresses();
    if (list.contains(address)) lists[address] = std::move(list);
  }
  const Addresses in_service = InService(lists).value_or(Addresses());
  std::erase_if(views, [&](const auto& given) {
    return !lists.contains(given.first) || !in_service.contains(given.first);
  });
  if (views.size() >= (in_service.size() == 1 ? 1U : 2U)) return ConfirmedView(std::move(views));
  return Fail(Error::kUnavailable,
              "no two brokers confirm each other, as when one is down or cut off from the "
              "controller; try again");
}

Addresses ConfirmedView::witnesses() const {
  Addresses witnesses;
  for (const auto& [witness, view] : views_) witnesses.insert(witness);
  return witnesses;
}

std::set<int> ConfirmedView::broker_ids() const {
  std::set<int> ids;
  for (const auto& [witness, view] : views_) {
    for (const auto& [id, address] : view.brokers) ids.insert(id);
  }
  return ids;
}

Addresses ConfirmedView::in_service() const { return ListedByAny(views_); }

bool ConfirmedView::VouchesFor(int broker) const {
  return std::ranges::all_of(
      views_, [&](const auto& given) { return given.second.brokers.contains(broker); });
}

absl::StatusOr<int> ConfirmedView::LeaderOf(const TopicPartition& partition) const {
  const int leader = views_.begin()->second.LeaderOf(partition.partition);
  bool agreed = VouchesFor(leader);
  for (const auto& [witness, view] : views_) {
    RETURN_IF_ERROR(view.refusal);
    if (view.LeaderOf(partition.partition) != leader) agreed = false;
  }
  if (agreed) return leader;
  return NoAgreedLeader(partition);
}

bool ConfirmedView::Approves(const std::set<int>& asked, const std::set<int>& leaders) const {
  return std::ranges::includes(asked, leaders) && std::ranges::includes(broker_ids(), asked);
}

absl::Status ConfirmedView::ConfirmLack(const TopicPartition& partition,
                                        const View& unconfirmed) const {
  for (const auto& [witness, view] : views_) {
    RETURN_IF_ERROR(view.refusal);
    if (!view.partitions.contains(partition.partition)) continue;
    return Fail(Error::kUnavailable,
                "the broker at %s knows of %d partitions of topic %s and another of %d, as just "
                "after a change or when one is cut off from the controller; try again",
                witness, view.partition_count(), Quoted(partition.topic),
                unconfirmed.partition_count());
  }
  return absl::OkStatus();
}

absl::Status NoAgreedLeader(const TopicPartition& partition) {
  return Fail(Error::kUnavailable,
              "%s partition %d has no leader that the brokers agree on, as when one is down or cut "
              "off from the controller; try again",
              Quoted(partition.topic), partition.partition);
}

Addresses ListedByAny(const Views& views) {
  Addresses listed;
  for (const auto& [address, view] : views) listed.merge(view.addresses());
  return listed;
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
