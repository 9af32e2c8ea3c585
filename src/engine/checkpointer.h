// Saves the state now and then, so that recovery replays little and old frames can be cleaned.
#ifndef ONCELOG_ENGINE_CHECKPOINTER_H_
#define ONCELOG_ENGINE_CHECKPOINTER_H_

#include <cstdint>
#include <deque>
#include <mutex>
#include <string>

#include "engine/core.h"
#include "os/sync.h"

namespace oncelog::engine {

// For a writable log. Thread-safe; called without the log's lock.
class Checkpointer {
 public:
  explicit Checkpointer(Core& core) : core_(core) {}

  // Captures the state if enough has been written, and saves the newest capture that the journal
  // has caught up with. It never forces a sync. Returns whether any still waits.
  absl::StatusOr<bool> Tend();

  // Syncs, and saves the state as it is now.
  absl::Status SaveNow();

  // Makes all before `position`, which has been written, cleanable.
  absl::Status Cover(Position position);

 private:
  struct Capture {
    Position position = 0;
    Position sealed_end = 0;
    std::string state = {};
  };
  Capture Take();
  absl::StatusOr<Capture> TakeAndSettle();
  absl::Status Save(const Capture& capture);

  Core& core_;
  os::Mutex mutex_;
  std::deque<Capture> waiting_;
  std::uint64_t last_size_ = 0;
};

}  // namespace oncelog::engine

#endif  // ONCELOG_ENGINE_CHECKPOINTER_H_
