// Follows a read-only log's writer for consumers that wait on a descriptor.
#ifndef ONCELOG_ENGINE_OPEN_LOOKOUT_H_
#define ONCELOG_ENGINE_OPEN_LOOKOUT_H_

#include <memory>

#include "engine/open/listener.h"
#include "engine/store.h"
#include "os/sync.h"

namespace oncelog::engine {

// A writer in another process rings a futex, on which no event loop can wait. So a thread waits
// there as a poll would, and its catching up fires the consumers' watches. Thread-safe.
class Lookout {
 public:
  // The thread runs until the last copy of its Duty is gone, or the log is closed.
  class Duty;

  Lookout(Store& store, Listener& listener) : store_(store), listener_(listener) {}

  // The result must not outlive this. Errors: kUnavailable.
  absl::StatusOr<std::shared_ptr<Duty>> Start();

 private:
  Store& store_;
  Listener& listener_;
  os::Mutex mutex_;
  std::weak_ptr<Duty> duty_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace oncelog::engine

#endif  // ONCELOG_ENGINE_OPEN_LOOKOUT_H_
