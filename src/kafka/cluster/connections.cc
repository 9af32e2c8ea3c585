#include "kafka/cluster/connections.h"

#include <sys/socket.h>

#include <bit>
#include <utility>
#include <vector>

namespace oncelog::kafka {
namespace {

constexpr unsigned kMostRoundsBetweenWakeups = 16;

// Its client notices, and closes it.
void End(int socket) { shutdown(socket, SHUT_RDWR); }

}  // namespace

bool Connections::Admit(int socket, const std::string& address, const void* client) {
  const std::lock_guard lock(mutex_);
  if (blocked_.contains(address)) {
    misled_ = true;
    return false;
  }
  sockets_[socket] = {address, client};
  return true;
}

void Connections::Forget(int socket) {
  const std::lock_guard lock(mutex_);
  sockets_.erase(socket);
}

void Connections::NoteListed(int socket) {
  const std::lock_guard lock(mutex_);
  const auto found = sockets_.find(socket);
  if (found != sockets_.end()) last_known_.ever_listed.insert(found->second.address);
}

void Connections::NoteAnswer(std::string_view topic, const View& view) {
  Addresses listed = view.addresses();
  const std::lock_guard lock(mutex_);
  if (view.refusal.ok() || last_known_.topic.empty()) last_known_.topic = topic;
  last_known_.cluster_id = view.cluster_id;
  for (const std::string& address : blocked_) {
    if (listed.contains(address)) misled_ = true;
  }
  if (listed == last_known_.listed) return;
  last_known_.ever_listed.insert(listed.begin(), listed.end());
  last_known_.listed = std::move(listed);
}

Connections::LastKnown Connections::last_known() const {
  const std::lock_guard lock(mutex_);
  return last_known_;
}

void Connections::BlockOthers(const ConfirmedView& confirmed) {
  const Addresses in_service = confirmed.in_service();
  const std::lock_guard lock(mutex_);
  last_known_.witnesses = confirmed.witnesses();
  if (in_service != in_service_) {  // If not, another answer may be the later news.
    last_known_.ever_listed.insert(in_service.begin(), in_service.end());
    last_known_.listed = in_service;
    in_service_ = in_service;
  }
  std::erase_if(blocked_, [&](const std::string& address) { return in_service.contains(address); });
  for (const std::string& address : last_known_.ever_listed) {
    if (!in_service.contains(address) && blocked_.insert(address).second) misled_ = true;
  }
  for (const auto& [socket, connection] : sockets_) {
    const std::string& address = connection.address;
    if (misled_ ? !in_service.contains(address) : blocked_.contains(address)) End(socket);
  }
  misled_ = false;
}

void Connections::UnblockAll() {
  const std::lock_guard lock(mutex_);
  last_known_.witnesses.clear();
  blocked_.clear();
  misled_ = false;
}

void Connections::SetWaiting(const void* client, bool waiting) {
  const std::lock_guard lock(mutex_);
  waiting_.erase(client);
  if (waiting) waiting_[client] = 0;
}

void Connections::WakeWaiters() {
  const std::lock_guard lock(mutex_);
  for (auto& [client, rounds] : waiting_) {
    if (++rounds == 1 || !(std::has_single_bit(rounds) || rounds % kMostRoundsBetweenWakeups == 0))
      continue;
    std::vector<int> own;
    for (const auto& [socket, connection] : sockets_) {
      if (connection.client == client) own.push_back(socket);
    }
    // Each in turn, since the call may need the very one that is ended.
    if (!own.empty()) End(own[wakeups_++ % own.size()]);
  }
}

}  // namespace oncelog::kafka
