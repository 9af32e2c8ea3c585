#include "engine/upkeep/linger_timers.h"

#include <utility>

namespace oncelog::engine {

bool LingerTimers::Schedule(os::Instant time, std::weak_ptr<Task> task) {
  const os::Lock lock(mutex_);
  if (closed_) return false;
  if (tasks_.size() >= sweep_at_) {
    std::erase_if(tasks_, [](const auto& entry) { return entry.second.expired(); });
    sweep_at_ = 2 * tasks_.size() + 64;
  }
  tasks_.emplace(time, std::move(task));
  alarm_.WakeBy(time);
  return true;
}

os::Instant LingerTimers::Fire(os::Instant now) {
  const os::Lock lock(mutex_);
  for (std::size_t left = tasks_.size(); left > 0 && !tasks_.empty(); --left) {
    if (tasks_.begin()->first > now) break;
    auto entry = tasks_.extract(tasks_.begin());
    const bool done = os::Without(mutex_, [&] {
      const std::shared_ptr<Task> task = entry.mapped().lock();
      return !task || task->Fire();
    });
    entry.key() = now + std::chrono::milliseconds(1);
    if (!done && !closed_) tasks_.insert(std::move(entry));
  }
  return tasks_.empty() ? os::kNever : tasks_.begin()->first;
}

absl::Status LingerTimers::Close() {
  Tasks tasks;
  {
    const os::Lock lock(mutex_);
    closed_ = true;
    tasks.swap(tasks_);
  }
  absl::Status status;
  for (const auto& [time, weak] : tasks) {
    if (const std::shared_ptr<Task> task = weak.lock()) status.Update(task->FireAtClose());
  }
  return status;
}

}  // namespace oncelog::engine
