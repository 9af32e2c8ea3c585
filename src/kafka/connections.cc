#include "kafka/connections.h"

#include <sys/socket.h>

#include <bit>
#include <utility>
#include <vector>

namespace oncelog::kafka {
namespace {

constexpr unsigned kMostRoundsUnprodded = 16;

// Its client notices, and closes it.
void End(int socket) { shutdown(socket, SHUT_RDWR); }

}  // namespace

bool Connections::Admit(int socket, const std::string& address, const void* client) {
  const std::lock_guard lock(mutex_);
  tried_.insert(address);
  if (shunned_.contains(address)) return false;
  sockets_[socket] = {address, client};
  return true;
}

void Connections::Forget(int socket) {
  const std::lock_guard lock(mutex_);
  sockets_.erase(socket);
}

Addresses Connections::TakeInUse() {
  const std::lock_guard lock(mutex_);
  for (const auto& [socket, connection] : sockets_) tried_.insert(connection.address);
  return std::exchange(tried_, {});
}

void Connections::NoteAnswer(std::string_view topic, const View& view) {
  Addresses listed = view.addresses();
  const std::lock_guard lock(mutex_);
  if (view.refusal.ok() || knowledge_.topic.empty()) knowledge_.topic = topic;
  if (listed == knowledge_.listed) return;
  knowledge_.ever_listed.insert(listed.begin(), listed.end());
  knowledge_.listed = std::move(listed);
}

Connections::Knowledge Connections::knowledge() const {
  const std::lock_guard lock(mutex_);
  return knowledge_;
}

void Connections::Shun(const Addresses& shunned, const Addresses& in_service) {
  const std::lock_guard lock(mutex_);
  shunned_ = shunned;
  if (shunned_.empty()) return;
  knowledge_.listed = in_service;
  for (const auto& [socket, connection] : sockets_) {
    if (!in_service.contains(connection.address)) End(socket);
  }
}

void Connections::SetWaiting(const void* client, bool waiting) {
  const std::lock_guard lock(mutex_);
  waiting_.erase(client);
  if (waiting) waiting_[client] = 0;
}

void Connections::Prod() {
  const std::lock_guard lock(mutex_);
  for (auto& [client, rounds] : waiting_) {
    if (++rounds == 1 || !(std::has_single_bit(rounds) || rounds % kMostRoundsUnprodded == 0))
      continue;
    std::vector<int> own;
    for (const auto& [socket, connection] : sockets_) {
      if (connection.client == client) own.push_back(socket);
    }
    // Each in turn, since the call may need the very one that is ended.
    if (!own.empty()) End(own[prods_++ % own.size()]);
  }
}

}  // namespace oncelog::kafka
