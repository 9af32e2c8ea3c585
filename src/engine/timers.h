// Timers for producers that linger.
#ifndef ONCELOG_ENGINE_TIMERS_H_
#define ONCELOG_ENGINE_TIMERS_H_

#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <utility>

#include "absl/status/status.h"
#include "base/shortage.h"
#include "base/status.h"
#include "engine/alarm.h"
#include "engine/callback_scope.h"
#include "os/sync.h"

namespace oncelog::engine {

// Thread-safe.
class Timers {
 public:
  class Task {
   public:
    virtual ~Task() = default;
    // Both are called without any of the engine's locks. False asks for another call in a moment.
    virtual bool Fire() = 0;
    // In place of Fire() when the log closes. Its error becomes that of Close().
    virtual absl::Status FireAtClose() = 0;
  };

  explicit Timers(Alarm& alarm) : alarm_(alarm) {}

  // False once Close() has begun.
  bool Schedule(os::Instant time, std::weak_ptr<Task> task) {
    const std::lock_guard lock(mutex_);
    if (closed_) return false;
    if (tasks_.size() >= sweep_at_) {
      std::erase_if(tasks_, [](const auto& entry) { return entry.second.expired(); });
      sweep_at_ = 2 * tasks_.size() + 64;
    }
    tasks_.emplace(time, std::move(task));
    alarm_.WakeBy(time);
    return true;
  }

  // Has Close() fire the task whether or not it is scheduled then.
  void KeepForClose(std::weak_ptr<Task> task) {
    const std::lock_guard lock(mutex_);
    std::erase_if(kept_, [](const auto& kept) { return kept.expired(); });
    if (!HadMemoryFor([&] { kept_.insert(std::move(task)); })) lost_track_ = true;
  }

  // Fires those that are due by `now`. Returns when the next is due.
  os::Instant Fire(os::Instant now) {
    const std::unique_lock firing(firing_mutex_, std::try_to_lock);
    if (!firing) return now + std::chrono::milliseconds(1);
    std::unique_lock lock(mutex_);
    for (std::size_t left = tasks_.size(); left > 0 && !tasks_.empty(); --left) {
      if (tasks_.begin()->first > now) break;
      auto entry = tasks_.extract(tasks_.begin());
      std::shared_ptr<Task> task = entry.mapped().lock();
      lock.unlock();
      const bool done = !task || task->Fire();
      task.reset();
      lock.lock();
      entry.key() = now + std::chrono::milliseconds(1);
      if (!done) tasks_.insert(std::move(entry));
    }
    return tasks_.empty() ? os::kNever : tasks_.begin()->first;
  }

  // Fires all that were ever scheduled and are still to fire, and returns the first error.
  absl::Status Close() {
    // It waits for a task that another thread has taken, whose records would be refused.
    const std::lock_guard firing(firing_mutex_);
    std::unique_lock lock(mutex_);
    closed_ = true;
    const auto scheduled = std::exchange(tasks_, {});
    const auto kept = std::exchange(kept_, {});
    absl::Status status = lost_track_ ? Dropped(OutOfMemory()) : absl::OkStatus();
    lock.unlock();
    const auto fire = [&](const std::weak_ptr<Task>& weak) {
      if (const std::shared_ptr<Task> task = weak.lock()) status.Update(task->FireAtClose());
    };
    for (const auto& [time, task] : scheduled) fire(task);
    for (const std::weak_ptr<Task>& task : kept) fire(task);
    return status;
  }

 private:
  Alarm& alarm_;
  RecursiveMutex firing_mutex_;  // A task's callback may call Maintain().
  os::Mutex mutex_;
  std::multimap<os::Instant, std::weak_ptr<Task>> tasks_;
  std::set<std::weak_ptr<Task>, std::owner_less<>> kept_;
  std::size_t sweep_at_ = 0;
  bool lost_track_ = false;  // Of a task that has an error for Close().
  bool closed_ = false;
};

}  // namespace oncelog::engine

#endif  // ONCELOG_ENGINE_TIMERS_H_
