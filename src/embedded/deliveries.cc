#include "embedded/deliveries.h"

#include <algorithm>
#include <utility>

namespace oncelog::embedded {

void Deliveries::Add(const TopicPartition& partition, std::size_t count,
                     absl::StatusOr<Offset> first_offset, engine::Position position) {
  if (!callback_) return;
  const std::lock_guard lock(mutex_);
  queue_.push_back({partition, count, std::move(first_offset), position});
}

void Deliveries::Reach(engine::Position position, const absl::Status& status) {
  const std::lock_guard lock(mutex_);
  if (status.ok()) {
    reached_ = std::max(reached_, position);
    return;
  }
  for (Delivery& delivery : queue_) {
    if (delivery.position <= reached_) continue;
    delivery.first_offset = status;
    delivery.position = 0;
  }
}

void Deliveries::RunDue(bool wait) {
  std::unique_lock lock(mutex_);
  if (runner_ == std::this_thread::get_id()) return;  // Its caller goes on when this one returns.
  if (wait) idle_.wait(lock, [&] { return runner_ == std::thread::id(); });
  if (runner_ != std::thread::id()) return;
  runner_ = std::this_thread::get_id();
  while (!queue_.empty() && queue_.front().position <= reached_) {
    Delivery delivery = std::move(queue_.front());
    queue_.pop_front();
    lock.unlock();
    for (std::size_t i = 0; i < delivery.count; ++i) {
      callback_(delivery.partition, delivery.first_offset);
      if (delivery.first_offset.ok()) ++*delivery.first_offset;
    }
    lock.lock();
  }
  runner_ = {};
  idle_.notify_all();
}

}  // namespace oncelog::embedded
