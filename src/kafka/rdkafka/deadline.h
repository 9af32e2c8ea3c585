// Bounded waiting.
#ifndef ONCELOG_KAFKA_RDKAFKA_DEADLINE_H_
#define ONCELOG_KAFKA_RDKAFKA_DEADLINE_H_

#include <algorithm>
#include <chrono>
#include <limits>
#include <thread>

#include "absl/status/statusor.h"
#include "oncelog/error.h"
#include "oncelog/types.h"

namespace oncelog::kafka {

class Deadline {
 public:
  // librdkafka counts milliseconds in an int, so the longest wait is about 24 days.
  static constexpr Duration kLongest{std::numeric_limits<int>::max()};

  explicit Deadline(Duration wait = {}) : at_(Clock::now() + std::clamp(wait, {}, kLongest)) {}

  bool passed() const { return Clock::now() >= at_; }
  Duration left() const { return std::max(std::chrono::ceil<Duration>(at_ - Clock::now()), {}); }
  int ms() const { return static_cast<int>(left().count()); }

  // This deadline, or an earlier one that is `wait` from now.
  Deadline Within(Duration wait) const { return Deadline(std::min(wait, left())); }

  void SleepAtMost(Duration wait) const { std::this_thread::sleep_for(std::min(wait, left())); }

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point at_;
};

inline absl::Status OutcomeOf(const absl::Status& status) { return status; }
template <typename T>
absl::Status OutcomeOf(const absl::StatusOr<T>& result) {
  return result.status();
}

// The first attempts at a request get little time, because a request to a dead broker waits for it
// even after another has taken over.
inline constexpr Duration kFirstAttemptTimeout = std::chrono::seconds(2);

// How long a call waits for a broker that it can do without.
inline constexpr Duration kWaitForSilentBroker(500);

// Repeats `attempt(deadline)` while it gives kUnavailable.
template <typename Attempt>
auto Retry(Deadline deadline, const Attempt& attempt) {
  Duration timeout = kFirstAttemptTimeout;
  Duration pause(5);
  while (true) {
    const Deadline part = deadline.Within(timeout);
    auto result = attempt(part);
    if (ErrorOf(OutcomeOf(result)) != Error::kUnavailable) return result;
    if (part.passed()) timeout *= 2;
    deadline.SleepAtMost(pause);
    if (deadline.passed()) return result;
    pause = std::min(2 * pause, Duration(250));
  }
}

}  // namespace oncelog::kafka

#endif  // ONCELOG_KAFKA_RDKAFKA_DEADLINE_H_
