#include "kafka/connections.h"

#include <sys/socket.h>

#include <utility>

namespace oncelog::kafka {

bool Connections::Admit(int socket, const std::string& address) {
  const std::lock_guard lock(mutex_);
  tried_.insert(address);
  if (shunned_.contains(address)) return false;
  sockets_[socket] = address;
  return true;
}

void Connections::Forget(int socket) {
  const std::lock_guard lock(mutex_);
  sockets_.erase(socket);
}

Addresses Connections::TakeInUse() {
  const std::lock_guard lock(mutex_);
  for (const auto& [socket, address] : sockets_) tried_.insert(address);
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
  for (const auto& [socket, address] : sockets_) {
    if (!in_service.contains(address)) shutdown(socket, SHUT_RDWR);  // Its owner closes it.
  }
}

}  // namespace oncelog::kafka
