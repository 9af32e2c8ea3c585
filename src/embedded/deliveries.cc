#include "embedded/deliveries.h"

#include <algorithm>
#include <utility>

#include "base/shortage.h"
#include "engine/completions.h"

namespace oncelog::embedded {

void Deliveries::Add(Ticket& ticket, std::size_t count, absl::StatusOr<Offset> first_offset,
                     engine::Position position) {
  if (ticket.empty()) return;
  Delivery& delivery = ticket.front();
  delivery.count = count;
  delivery.first_offset = std::move(first_offset);
  delivery.position = position;
  const std::lock_guard lock(mutex_);
  queue_.splice(queue_.end(), ticket);
}

void Deliveries::Reach(engine::Position position, const absl::Status& status) {
  const std::lock_guard lock(mutex_);
  reached_ = std::max(reached_, position);
  failure_.Update(status);
}

void Deliveries::RunDue(bool wait) ABSL_NO_THREAD_SAFETY_ANALYSIS {
  std::unique_lock lock(mutex_);
  if (runner_ == os::ThisThread()) return;  // Its caller goes on when this one returns.
  while (wait && runner_ != nullptr) idle_.Wait(mutex_);
  if (runner_ != nullptr) return;
  runner_ = os::ThisThread();
  const engine::CallbackScope scope;
  while (!queue_.empty() && (queue_.front().position <= reached_ || !failure_.ok())) {
    Delivery delivery = std::move(queue_.front());
    queue_.pop_front();
    if (delivery.position > reached_) delivery.first_offset = failure_;
    lock.unlock();
    for (std::size_t i = 0; i < delivery.count; ++i) {
      HadMemoryFor([&] { callback_(delivery.partition, delivery.first_offset); });
      if (delivery.first_offset.ok()) ++*delivery.first_offset;
    }
    lock.lock();
  }
  runner_ = {};
  idle_.NotifyAll();
}

}  // namespace oncelog::embedded
