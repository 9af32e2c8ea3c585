// How the polls of a read-only log wait for its writer.
#ifndef ONCELOG_ENGINE_OPEN_LISTENER_H_
#define ONCELOG_ENGINE_OPEN_LISTENER_H_

#include <cstdint>
#include <list>
#include <optional>

#include "engine/open/follower.h"
#include "storage/journal/witness.h"

namespace oncelog::engine {

// One of the waiting polls sleeps on the witness's bell. When it catches up, that wakes those of
// the others for whom there is something. So a ring wakes one thread, however many wait.
//
// No record depends on a ring: the writer may be of release 1.0 or on another machine, or may ring
// just before the sleep. Every wait therefore ends after kLookEvery. Thread-safe.
class Listener {
 public:
  static constexpr Duration kLookEvery{10};

  // The waits of one poll. The first poll to wait has the bell until it ends, and then hands it on.
  class Turn {
   public:
    Turn(Listener& listener, os::Signal& signal) : listener_(listener), signal_(signal) {}
    ~Turn() {
      if (has_waited_) listener_.Leave(signal_);
    }
    Turn(const Turn&) = delete;
    Turn& operator=(const Turn&) = delete;

    // Waits for the signal, the writer or `deadline`, and may return early. The caller must catch
    // up before each call.
    void Wait(os::Instant deadline) {
      has_waited_ = true;
      listener_.Wait(signal_, deadline);
    }

   private:
    Listener& listener_;
    os::Signal& signal_;
    bool has_waited_ = false;
  };

  Listener(Context& context, Follower& follower) : context_(context), follower_(follower) {}

  // Once the store refuses all: lets go of the witness.
  void Stop();

 private:
  void Wait(os::Signal& signal, os::Instant deadline);
  void Listen(os::Signal& signal, Follower::Reach reach, os::Instant deadline)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Leave(const os::Signal& signal);

  Context& context_;
  Follower& follower_;
  os::Mutex mutex_{os::LockRank::kFollower};
  // Each poll is known by its signal.
  const os::Signal* holder_ ABSL_GUARDED_BY(mutex_) = nullptr;
  std::list<os::Signal*> others_ ABSL_GUARDED_BY(mutex_);  // Those that are asleep.

  storage::WitnessBell witness_ ABSL_GUARDED_BY(mutex_);
  os::Instant mapped_at_ ABSL_GUARDED_BY(mutex_) = {};
  std::optional<std::uint32_t> wrong_word_ ABSL_GUARDED_BY(mutex_);  // It could not sleep on this.
  Position end_ ABSL_GUARDED_BY(mutex_) = 0;
  os::Instant moved_at_ ABSL_GUARDED_BY(mutex_) = {};  // When it saw that end for the first time.
};

}  // namespace oncelog::engine

#endif  // ONCELOG_ENGINE_OPEN_LISTENER_H_
