#include "kafka/cluster/witnesses.h"

#include <chrono>
#include <utility>

#include "base/status.h"

namespace oncelog::kafka {
namespace {

constexpr Duration kWaitInReview = std::chrono::seconds(1);
constexpr Duration kPauseAfterReplacement = std::chrono::minutes(1);

Properties WitnessProperties(const Settings& settings) {
  Properties own = {
      // It then tries every broker at once, rather than one at random until it meets its own. The
      // others are refused before anything is sent, so only their names cost something.
      {"enable.sparse.connections", "false"},
      {"broker.address.ttl", "30000"},
  };
  // The address is a broker's own, and must not be replaced by a canonical name.
  if (settings.common.contains("client.dns.lookup")) own["client.dns.lookup"] = "use_all_dns_ips";
  return own;
}

}  // namespace

absl::StatusOr<ConfirmedView> Witnesses::Consult(const std::string& topic, Deadline part) {
  Views views;
  absl::Status silence;
  // The first list may be that of a broker that is cut off, so each answer can add a witness.
  Addresses asked;
  for (Addresses listed = connections_.last_known().listed;; listed = ListedByAny(views)) {
    RETURN_IF_ERROR(Add(listed));
    const std::size_t before = asked.size();
    for (const std::string& address : Chosen(/*silent=*/false)) {
      if (!asked.insert(address).second) continue;
      silence.Update(Ask(address, topic, part.Within(kWaitForSilentBroker), views));
    }
    if (asked.size() == before) break;
  }

  absl::StatusOr<ConfirmedView> confirmed = ConfirmedView::Of(views);
  const std::vector<std::string> silent = Chosen(/*silent=*/true);
  for (std::size_t i = 0; i < silent.size() && !confirmed.ok(); ++i) {
    const Duration share = part.left() / static_cast<int>(silent.size() - i);
    silence.Update(Ask(silent[i], topic, Deadline(share), views));
    confirmed = ConfirmedView::Of(views);
  }
  if (confirmed.ok()) {
    connections_.BlockOthers(*confirmed);
  } else if (!silence.ok()) {
    return Fail(Error::kUnavailable, "%s; %s", confirmed.status().message(), silence.message());
  }
  return confirmed;
}

void Witnesses::Review(const std::string& topic, absl::FunctionRef<bool()> stopping) {
  Addresses listed = connections_.last_known().listed;
  Add(listed).IgnoreError();  // The next review tries again.
  // If there is still room, add a broker that was left out: it may be the others who are cut off.
  Add(connections_.last_known().ever_listed).IgnoreError();
  Views views;
  std::vector<std::string> all = Chosen(/*silent=*/false);
  for (std::string& address : Chosen(/*silent=*/true)) all.push_back(std::move(address));
  for (const std::string& address : all) {
    if (stopping()) return;
    Ask(address, topic, Deadline(kWaitInReview), views).IgnoreError();
  }
  if (const absl::StatusOr<ConfirmedView> confirmed = ConfirmedView::Of(views); confirmed.ok()) {
    const Addresses in_service = confirmed->in_service();
    connections_.BlockOthers(*confirmed);
    // If another broker has left the witnesses out, they may all be cut off together.
    listed = connections_.last_known().listed;
    std::erase_if(listed, [&](const std::string& one) { return !in_service.contains(one); });
  } else {
    connections_.UnblockAll();
    listed.merge(ListedByAny(views));
  }
  Replace(listed);
}

absl::Status Witnesses::Add(const Addresses& candidates) {
  const std::lock_guard lock(mutex_);
  return AddLocked(candidates);
}

absl::Status Witnesses::AddLocked(const Addresses& candidates) {
  if (chosen_.size() == kMost) return absl::OkStatus();
  Addresses others = candidates;
  std::erase_if(others, [&](const std::string& address) { return chosen_.contains(address); });
  for (const std::string& address : SomeOf(others, kMost - chosen_.size())) {
    ASSIGN_OR_RETURN(std::shared_ptr<const Client> client,
                     Client::Create(settings_, WitnessProperties(settings_),
                                    {.connections = &connections_, .only_broker = address}));
    chosen_[address] = {std::move(client)};
  }
  return absl::OkStatus();
}

// One for which there is no replacement stays, so that its return is noticed.
void Witnesses::Replace(const Addresses& candidates) {
  std::vector<Witness> leaving;  // Outlives the lock, since ending a client takes a while.
  Addresses fresh = candidates;
  const std::lock_guard lock(mutex_);
  std::erase_if(replaced_, [](const auto& entry) { return entry.second.passed(); });
  std::erase_if(fresh, [&](const std::string& address) {
    return chosen_.contains(address) || replaced_.contains(address);
  });
  for (auto found = chosen_.begin(); found != chosen_.end() && leaving.size() < fresh.size();) {
    if (!found->second.silent && candidates.contains(found->first)) {
      ++found;
      continue;
    }
    replaced_[found->first] = Deadline(kPauseAfterReplacement);
    leaving.push_back(found->second);
    found = chosen_.erase(found);
  }
  AddLocked(fresh).IgnoreError();  // The next caller that finds room tries again.
}

std::vector<std::string> Witnesses::Chosen(bool silent) const {
  const std::lock_guard lock(mutex_);
  std::vector<std::string> addresses;
  for (const auto& [address, witness] : chosen_) {
    if (witness.silent == silent) addresses.push_back(address);
  }
  return addresses;
}

absl::Status Witnesses::Ask(const std::string& address, const std::string& topic, Deadline wait,
                            Views& views) {
  std::shared_ptr<const Client> client;
  {
    const std::lock_guard lock(mutex_);
    const auto found = chosen_.find(address);
    if (found == chosen_.end()) return absl::OkStatus();  // It has just been replaced.
    client = found->second.client;
  }
  absl::StatusOr<View> view = client->ViewOf(topic, wait);
  if (view.ok() && view->cluster_id != connections_.last_known().cluster_id) {
    view = Fail(Error::kUnavailable, "the broker at %s belongs to another cluster, %s", address,
                Quoted(view->cluster_id));
  }
  const std::lock_guard lock(mutex_);
  if (const auto found = chosen_.find(address); found != chosen_.end()) {
    found->second.silent = !view.ok();
  }
  if (!view.ok()) return view.status();
  views[address] = *std::move(view);
  return absl::OkStatus();
}

}  // namespace oncelog::kafka
