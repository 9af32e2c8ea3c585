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
  if (shunned_.contains(address)) {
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
  if (found != sockets_.end()) knowledge_.ever_listed.insert(found->second.address);
}

void Connections::NoteAnswer(std::string_view topic, const View& view) {
  Addresses listed = view.addresses();
  const std::lock_guard lock(mutex_);
  if (view.refusal.ok() || knowledge_.topic.empty()) knowledge_.topic = topic;
  knowledge_.cluster_id = view.cluster_id;
  for (const std::string& address : shunned_) {
    if (listed.contains(address)) misled_ = true;
  }
  if (listed == knowledge_.listed) return;
  knowledge_.ever_listed.insert(listed.begin(), listed.end());
  knowledge_.listed = std::move(listed);
}

Connections::Knowledge Connections::knowledge() const {
  const std::lock_guard lock(mutex_);
  return knowledge_;
}

void Connections::Believe(const Testimony& testimony) {
  const Addresses in_service = testimony.in_service();
  const std::lock_guard lock(mutex_);
  knowledge_.witnesses = testimony.witnesses();
  if (in_service != in_service_) {  // If not, another answer may be the later news.
    knowledge_.ever_listed.insert(in_service.begin(), in_service.end());
    knowledge_.listed = in_service;
    in_service_ = in_service;
  }
  std::erase_if(shunned_, [&](const std::string& address) { return in_service.contains(address); });
  for (const std::string& address : knowledge_.ever_listed) {
    if (!in_service.contains(address) && shunned_.insert(address).second) misled_ = true;
  }
  for (const auto& [socket, connection] : sockets_) {
    const std::string& address = connection.address;
    if (misled_ ? !in_service.contains(address) : shunned_.contains(address)) End(socket);
  }
  misled_ = false;
}

void Connections::BelieveNobody() {
  const std::lock_guard lock(mutex_);
  knowledge_.witnesses.clear();
  shunned_.clear();
  misled_ = false;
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
