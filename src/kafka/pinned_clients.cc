#include "kafka/pinned_clients.h"

#include <algorithm>
#include <cstddef>
#include <vector>

#include "base/status.h"

namespace oncelog::kafka {
namespace {

// librdkafka gives each client a thread for every broker that it hears of.
constexpr std::size_t kMostPinnedClients = 32;
constexpr std::chrono::minutes kPinnedClientIdleLimit(1);

Properties PinnedProperties(const Settings& settings, Isolation isolation) {
  Properties own = {
      {"isolation.level",
       isolation == Isolation::kReadCommitted ? "read_committed" : "read_uncommitted"},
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

absl::StatusOr<std::shared_ptr<const Client>> PinnedClients::For(const std::string& address,
                                                                 Isolation isolation) {
  std::shared_ptr<const Client> dropped;  // Outlives the lock, since ending a client takes a while.
  const std::lock_guard lock(mutex_);
  auto found = clients_.find({address, isolation});
  if (found == clients_.end()) {
    ASSIGN_OR_RETURN(std::shared_ptr<const Client> client,
                     Client::Create(settings_, PinnedProperties(settings_, isolation),
                                    {.connections = &connections_, .only_broker = address}));
    if (clients_.size() == kMostPinnedClients) {
      const auto oldest =
          std::ranges::min_element(clients_, {}, [](const auto& kept) { return kept.second.used; });
      dropped = std::move(clients_.extract(oldest).mapped().client);
    }
    found = clients_.emplace(std::pair(address, isolation), Entry{std::move(client), {}}).first;
  }
  found->second.used = Clock::now();
  return found->second.client;
}

void PinnedClients::DropIdle() {
  std::vector<std::shared_ptr<const Client>> dropped;
  const std::lock_guard lock(mutex_);
  std::erase_if(clients_, [&](const auto& kept) {
    const bool idle = Clock::now() - kept.second.used > kPinnedClientIdleLimit;
    if (idle) dropped.push_back(kept.second.client);
    return idle;
  });
}

}  // namespace oncelog::kafka
