// Saves the state now and then, so that recovery replays little and old frames can be cleaned.
#ifndef ONCELOG_ENGINE_UPKEEP_CHECKPOINTER_H_
#define ONCELOG_ENGINE_UPKEEP_CHECKPOINTER_H_

#include <cstdint>
#include <deque>
#include <optional>
#include <string>

#include "engine/store.h"
#include "os/sync.h"

namespace oncelog::engine {

// For a writable log. Thread-safe.
class Checkpointer {
 public:
  explicit Checkpointer(Store& store) : store_(store) {}

  // Captures the state if enough has been written, and saves the newest capture that the journal
  // has caught up with. It forces a sync only where a large state cannot be rebuilt from the files.
  // Returns whether any capture still waits.
  absl::StatusOr<bool> SaveIfDue();

  // Syncs, and saves the state as it is now. It works while the log closes.
  absl::Status SaveNow();

  // Makes all before `position`, which has been written, cleanable.
  absl::Status Cover(Position position);

 private:
  struct Capture {
    Barrier end = {};                       // It may be saved once flushes have reached this.
    std::optional<std::string> state = {};  // A large one is left for Complete().
  };
  enum class Size : std::uint8_t { kSmall, kAny };  // Of a state to serialise under the lock.

  Capture Take(WriteAccess& log, Size size);
  absl::StatusOr<Capture> TakeAndFlush(Size size) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  // Gives a capture that flushes have reached its state. Failing that, it takes a later one.
  absl::Status Complete(Capture& capture) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void NoteSize(WriteAccess& log, const std::string& state);
  absl::Status Save(const Capture& capture);

  Store& store_;
  Context& context_ = store_.context();
  os::Mutex mutex_{os::LockRank::kCheckpoint};
  std::deque<Capture> waiting_ ABSL_GUARDED_BY(mutex_);
  std::uint64_t last_size_ ABSL_GUARDED_BY(mutex_) = 0;
};

}  // namespace oncelog::engine

#endif  // ONCELOG_ENGINE_UPKEEP_CHECKPOINTER_H_
