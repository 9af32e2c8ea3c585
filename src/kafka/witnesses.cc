#include "kafka/witnesses.h"

#include <chrono>
#include <utility>

#include "base/status.h"

namespace oncelog::kafka {
namespace {

constexpr Duration kWaitInReview = std::chrono::seconds(1);
constexpr Duration kDismissal = std::chrono::minutes(1);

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

absl::StatusOr<Testimony> Witnesses::Hear(const std::string& topic, Deadline part) {
  Views views;
  absl::Status silence;
  // The first list may be that of a broker that is cut off, so each answer can add a witness.
  Addresses asked;
  for (Addresses listed = connections_.knowledge().listed;; listed = ListedByAny(views)) {
    RETURN_IF_ERROR(Seat(listed));
    const std::size_t before = asked.size();
    for (const std::string& address : Seated(/*silent=*/false)) {
      if (!asked.insert(address).second) continue;
      silence.Update(Ask(address, topic, part.Within(kWaitForSilentBroker), views));
    }
    if (asked.size() == before) break;
  }

  absl::StatusOr<Testimony> testimony = Testimony::Of(views);
  const std::vector<std::string> silent = Seated(/*silent=*/true);
  for (std::size_t i = 0; i < silent.size() && !testimony.ok(); ++i) {
    const Duration share = part.left() / static_cast<int>(silent.size() - i);
    silence.Update(Ask(silent[i], topic, Deadline(share), views));
    testimony = Testimony::Of(views);
  }
  if (testimony.ok()) {
    connections_.Believe(*testimony);
  } else if (!silence.ok()) {
    return Fail(Error::kUnavailable, "%s; %s", testimony.status().message(), silence.message());
  }
  return testimony;
}

void Witnesses::Review(const std::string& topic, absl::FunctionRef<bool()> stopping) {
  Addresses listed = connections_.knowledge().listed;
  Seat(listed).IgnoreError();  // The next review tries again.
  // A seat that is still free goes to one that was left out: it may be the others who are cut off.
  Seat(connections_.knowledge().ever_listed).IgnoreError();
  Views views;
  std::vector<std::string> all = Seated(/*silent=*/false);
  for (std::string& address : Seated(/*silent=*/true)) all.push_back(std::move(address));
  for (const std::string& address : all) {
    if (stopping()) return;
    Ask(address, topic, Deadline(kWaitInReview), views).IgnoreError();
  }
  if (const absl::StatusOr<Testimony> testimony = Testimony::Of(views); testimony.ok()) {
    const Addresses in_service = testimony->in_service();
    connections_.Believe(*testimony);
    // If another broker has left the witnesses out, they may all be cut off together.
    listed = connections_.knowledge().listed;
    std::erase_if(listed, [&](const std::string& one) { return !in_service.contains(one); });
  } else {
    connections_.BelieveNobody();
    listed.merge(ListedByAny(views));
  }
  Replace(listed);
}

absl::Status Witnesses::Seat(const Addresses& candidates) {
  const std::lock_guard lock(mutex_);
  return SeatLocked(candidates);
}

absl::Status Witnesses::SeatLocked(const Addresses& candidates) {
  if (seated_.size() == kMost) return absl::OkStatus();
  Addresses others = candidates;
  std::erase_if(others, [&](const std::string& address) { return seated_.contains(address); });
  for (const std::string& address : SomeOf(others, kMost - seated_.size())) {
    ASSIGN_OR_RETURN(std::shared_ptr<const Client> client,
                     Client::Create(settings_, WitnessProperties(settings_),
                                    {.connections = &connections_, .only_broker = address}));
    seated_[address] = {std::move(client)};
  }
  return absl::OkStatus();
}

// One for which there is no replacement stays, so that its return is noticed.
void Witnesses::Replace(const Addresses& candidates) {
  std::vector<Witness> leaving;  // Outlives the lock, since ending a client takes a while.
  Addresses fresh = candidates;
  const std::lock_guard lock(mutex_);
  std::erase_if(dismissed_, [](const auto& entry) { return entry.second.passed(); });
  std::erase_if(fresh, [&](const std::string& address) {
    return seated_.contains(address) || dismissed_.contains(address);
  });
  for (auto seat = seated_.begin(); seat != seated_.end() && leaving.size() < fresh.size();) {
    if (!seat->second.silent && candidates.contains(seat->first)) {
      ++seat;
      continue;
    }
    dismissed_[seat->first] = Deadline(kDismissal);
    leaving.push_back(seat->second);
    seat = seated_.erase(seat);
  }
  SeatLocked(fresh).IgnoreError();  // Whoever finds a seat free tries again.
}

std::vector<std::string> Witnesses::Seated(bool silent) const {
  const std::lock_guard lock(mutex_);
  std::vector<std::string> addresses;
  for (const auto& [address, witness] : seated_) {
    if (witness.silent == silent) addresses.push_back(address);
  }
  return addresses;
}

absl::Status Witnesses::Ask(const std::string& address, const std::string& topic, Deadline wait,
                            Views& views) {
  std::shared_ptr<const Client> client;
  {
    const std::lock_guard lock(mutex_);
    const auto seat = seated_.find(address);
    if (seat == seated_.end()) return absl::OkStatus();  // It has just been replaced.
    client = seat->second.client;
  }
  absl::StatusOr<View> view = client->ViewOf(topic, wait);
  if (view.ok() && view->cluster_id != connections_.knowledge().cluster_id) {
    view = Fail(Error::kUnavailable, "the broker at %s belongs to another cluster, %s", address,
                Quoted(view->cluster_id));
  }
  const std::lock_guard lock(mutex_);
  if (const auto seat = seated_.find(address); seat != seated_.end()) {
    seat->second.silent = !view.ok();
  }
  if (!view.ok()) return view.status();
  views[address] = *std::move(view);
  return absl::OkStatus();
}

}  // namespace oncelog::kafka
