// Saves the state now and then, so that recovery replays little and old frames can be cleaned.
#ifndef ONCELOG_ENGINE_UPKEEP_CHECKPOINTER_H_
#define ONCELOG_ENGINE_UPKEEP_CHECKPOINTER_H_

#include <cstdint>
#include <deque>
#include <string>

#include "engine/store.h"
#include "os/sync.h"

namespace oncelog::engine {

// For a writable log. Thread-safe.
class Checkpointer {
 public:
  explicit Checkpointer(Store& store) : store_(store) {}

  // Captures the state if enough has been written, and saves the newest capture that the journal
  // has caught up with. It never forces a sync. Returns whether any still waits.
  absl::StatusOr<bool> SaveIfDue();

  // Syncs, and saves the state as it is now. It works while the log closes.
  absl::Status SaveNow();

  // Makes all before `position`, which has been written, cleanable.
  absl::Status Cover(Position position);

 private:
  struct Capture {
    Barrier end = {};  // It may be saved once flushes have reached this.
    std::string state = {};
  };
  Capture Take(WriteAccess& log);
  absl::StatusOr<Capture> TakeAndFlush() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::Status Save(const Capture& capture);

  Store& store_;
  Context& context_ = store_.context();
  os::Mutex mutex_{os::LockRank::kCheckpoint};
  std::deque<Capture> waiting_ ABSL_GUARDED_BY(mutex_);
  std::uint64_t last_size_ ABSL_GUARDED_BY(mutex_) = 0;
};

}  // namespace oncelog::engine

#endif  // ONCELOG_ENGINE_UPKEEP_CHECKPOINTER_H_
