// Lets many callers share one sync. Whoever finds no flush under way leads the next; the others
// sleep, and those whom it covers wake without taking the lock.
#ifndef ONCELOG_ENGINE_GROUP_COMMIT_H_
#define ONCELOG_ENGINE_GROUP_COMMIT_H_

#include <array>
#include <cstdint>

#include "format/files.h"
#include "os/sync.h"

namespace oncelog::engine {

// Every call needs the store's lock, which is `mutex`.
class GroupCommit {
 public:
  bool busy() const { return busy_; }

  // Sleeps until a flush may have reached `position`, or a leader is needed.
  void Follow(os::BusyMutex& mutex, format::Position position) ABSL_UNLOCK_FUNCTION(mutex);

  // Becomes the leader. If the last flush had company, it lets go of the lock for a moment so that
  // the same callers can join this one.
  void Lead(os::BusyMutex& mutex) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex);
  void Covers(format::Position end) { covered_ = end; }

  // Wakes the followers; with `everyone`, those of the next flush too.
  void Finish(os::BusyMutex& mutex, bool everyone) ABSL_UNLOCK_FUNCTION(mutex);

 private:
  struct Queue {
    os::Futex turn;
    int sleepers = 0;
  };

  bool busy_ = false;
  format::Position covered_ = 0;
  std::array<Queue, 2> queues_;  // For this flush and the next, by turns.
  std::size_t current_ = 0;
  int expected_ = 0;  // Followers.
};

}  // namespace oncelog::engine

#endif  // ONCELOG_ENGINE_GROUP_COMMIT_H_
