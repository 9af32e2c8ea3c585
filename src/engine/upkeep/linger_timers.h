// Timers for the batches that producers hold back, and the list of producers for Close().
#ifndef ONCELOG_ENGINE_UPKEEP_LINGER_TIMERS_H_
#define ONCELOG_ENGINE_UPKEEP_LINGER_TIMERS_H_

#include <map>
#include <memory>

#include "absl/status/status.h"
#include "engine/alarm.h"
#include "os/sync.h"

namespace oncelog::engine {

// Thread-safe.
class LingerTimers {
 public:
  // Its calls are made without any of the engine's locks, and perhaps by two threads at once.
  class Task {
   public:
    virtual ~Task() = default;
    // False asks for another call in a moment.
    virtual bool Fire() = 0;
    // In place of Fire() when the log closes. Its error becomes that of Close().
    virtual absl::Status FireAtClose() = 0;
  };

  explicit LingerTimers(Alarm& alarm) : alarm_(alarm) {}

  // False once Close() has begun. Close() may miss a timer that another thread is just firing, so a
  // task that must hear of it also needs one for os::kNever.
  bool Schedule(os::Instant time, std::weak_ptr<Task> task);

  // Fires those that are due by `now`. Returns when the next is due.
  os::Instant Fire(os::Instant now);

  // Fires all the rest, and returns the first error.
  absl::Status Close();

 private:
  using Tasks = std::multimap<os::Instant, std::weak_ptr<Task>>;

  Alarm& alarm_;
  os::Mutex mutex_;
  Tasks tasks_ ABSL_GUARDED_BY(mutex_);
  std::size_t sweep_at_ ABSL_GUARDED_BY(mutex_) = 0;
  bool closed_ ABSL_GUARDED_BY(mutex_) = false;
};

}  // namespace oncelog::engine

#endif  // ONCELOG_ENGINE_UPKEEP_LINGER_TIMERS_H_
