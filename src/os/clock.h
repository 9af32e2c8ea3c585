// Time and chance, injected so that a simulation can repeat them.
#ifndef ONCELOG_OS_CLOCK_H_
#define ONCELOG_OS_CLOCK_H_

#include <chrono>
#include <cstdint>
#include <memory>

#include "oncelog/export.h"
#include "oncelog/types.h"
#include "os/sync.h"

namespace oncelog::os {

// `from + wait`, for any wait that a user may pass.
inline Instant After(Instant from, Duration wait) {
  if (wait > std::chrono::years(100)) return kNever;
  return wait > Duration::zero() ? from + wait : from;
}

// `now - age`, for any age that a user may pass.
inline Timestamp Ago(Timestamp now, Duration age) {
  return age > std::chrono::years(10'000) ? Timestamp::min() : now - age;
}

// Thread-safe.
class Clock {
 public:
  virtual ~Clock() = default;

  // The time of day: cheap, a few milliseconds coarse, and free to step either way.
  virtual Timestamp WallTime() = 0;
  virtual Instant Now() = 0;

  // Waits for `signal` or `deadline`, and may return early. A simulated clock jumps ahead instead.
  virtual void Wait(Signal& signal, Instant deadline) = 0;
  // As Signal::Listen(). A clock for one thread need not hear the bell, which nobody could ring.
  virtual bool Listen(Signal& signal, Bell /*bell*/, std::uint32_t /*seen*/, Instant deadline) {
    Wait(signal, deadline);
    return true;
  }

  // For ids and salts that must differ between logs and files.
  virtual std::uint64_t Random() = 0;
};

ONCELOG_API std::shared_ptr<Clock> SystemClock();

}  // namespace oncelog::os

#endif  // ONCELOG_OS_CLOCK_H_
