// Timers for producers that linger.
#ifndef ONCELOG_ENGINE_TIMERS_H_
#define ONCELOG_ENGINE_TIMERS_H_

#include <map>
#include <memory>
#include <mutex>

#include "engine/alarm.h"

namespace oncelog::engine {

// Thread-safe.
class Timers {
 public:
  class Task {
   public:
    virtual ~Task() = default;
    // Called without any of the engine's locks. With `closing` there will be no later chance.
    virtual void Fire(bool closing) = 0;
  };

  explicit Timers(Alarm& alarm) : alarm_(alarm) {}

  void Schedule(os::Instant time, std::weak_ptr<Task> task) {
    const std::lock_guard lock(mutex_);
    if (tasks_.size() >= sweep_at_) {
      std::erase_if(tasks_, [](const auto& entry) { return entry.second.expired(); });
      sweep_at_ = 2 * tasks_.size() + 64;
    }
    tasks_.emplace(time, std::move(task));
    alarm_.WakeBy(time);
  }

  // Fires those that are due by `now`, or all for os::kNever. Returns when the next is due.
  os::Instant Fire(os::Instant now) {
    // Closing must wait for a task that another thread has taken, or its records would be refused.
    std::unique_lock firing(firing_mutex_, std::try_to_lock);
    if (!firing && now != os::kNever) return now + std::chrono::milliseconds(1);
    if (!firing) firing.lock();
    std::unique_lock lock(mutex_);
    for (std::size_t left = tasks_.size(); left > 0 && !tasks_.empty(); --left) {
      if (tasks_.begin()->first > now) break;
      std::shared_ptr<Task> task = tasks_.extract(tasks_.begin()).mapped().lock();
      lock.unlock();
      if (task) task->Fire(now == os::kNever);
      task.reset();
      lock.lock();
    }
    return tasks_.empty() ? os::kNever : tasks_.begin()->first;
  }

 private:
  Alarm& alarm_;
  std::recursive_mutex firing_mutex_;  // A task's callback may call Maintain().
  std::mutex mutex_;
  std::multimap<os::Instant, std::weak_ptr<Task>> tasks_;
  std::size_t sweep_at_ = 0;
};

}  // namespace oncelog::engine

#endif  // ONCELOG_ENGINE_TIMERS_H_
