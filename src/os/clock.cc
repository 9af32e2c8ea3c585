#include "os/clock.h"

#include <sys/random.h>
#include <unistd.h>

#include <atomic>
#include <ctime>

namespace oncelog::os {
namespace {

class PosixClock final : public Clock {
 public:
  Timestamp WallTime() override {
    timespec now = {};
    clock_gettime(CLOCK_REALTIME_COARSE, &now);
    return Timestamp(Duration(std::int64_t{now.tv_sec} * 1000 + now.tv_nsec / 1'000'000));
  }

  Instant Now() override { return os::Now(); }
  void Wait(Signal& signal, Instant deadline) override { signal.Wait(deadline); }
  bool Listen(Signal& signal, Bell bell, std::uint32_t seen, Instant deadline) override {
    return signal.Listen(bell, seen, deadline);
  }

  std::uint64_t Random() override {
    std::uint64_t value = 0;
    if (getrandom(&value, sizeof value, GRND_NONBLOCK) == sizeof value) return value;
    // Early in boot, or in a sandbox. The values need only differ.
    static std::atomic<std::uint64_t> calls = 0;
    const auto now = std::chrono::system_clock::now().time_since_epoch().count();
    const auto process = static_cast<std::uint64_t>(getpid());
    return static_cast<std::uint64_t>(now) ^ ((++calls + (process << 32)) * 0x9e3779b97f4a7c15);
  }
};

}  // namespace

std::shared_ptr<Clock> SystemClock() { return std::make_shared<PosixClock>(); }

}  // namespace oncelog::os
