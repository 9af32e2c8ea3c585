#include "stream/runner.h"

#include <algorithm>
#include <chrono>

#include "base/shortage.h"
#include "base/status.h"
#include "os/sync.h"

namespace oncelog::stream {
namespace {

// Kafka answers a commit before it writes the markers, so an input is often held back briefly. But
// a prepared transaction may never end.
constexpr int kHeldBackPolls = static_cast<int>(std::chrono::seconds(3) / kPollWait);
constexpr int kAbortsInARow = 50;
constexpr int kRepeatsWithoutPause = 8;
constexpr Duration kShortestPause{10};
constexpr int kLongestPauseInShortest = 256;

}  // namespace

bool IsOutage(const absl::Status& status) {
  const Error error = ErrorOf(status);
  return error == Error::kUnavailable || error == Error::kOutcomeUnknown;
}

absl::StatusOr<Progress> WhyIdle(Backend& backend, Consumer& consumer,
                                 absl::Span<const TopicPartition> held) {
  ASSIGN_OR_RETURN(const bool at_end, consumer.AtEnd());
  if (at_end) return Progress::kAtEnd;
  ASSIGN_OR_RETURN(const Offsets positions, consumer.Positions());
  for (const TopicPartition& partition : held) {
    const auto position = positions.find(partition);
    if (position == positions.end()) return Progress::kWaiting;
    ASSIGN_OR_RETURN(const Watermarks marks, backend.WatermarksOf(partition));
    if (position->second < marks.last_stable) return Progress::kWaiting;
  }
  return held.empty() ? Progress::kWaiting : Progress::kHeldBack;
}

absl::Status Runner::Run(Until until, Step step) {
  final_ = false;
  aborts_ = 0;
  absl::Status status = OrOutOfMemory([&] { return Loop(until, step); });
  stop_ = false;
  return status;
}

absl::Status Runner::Loop(Until until, Step step) {
  absl::Status outage;
  int outages = 0;
  int held_back = 0;
  Duration wait{};
  while (!stop_) {
    const absl::StatusOr<Progress> progress = step(wait);
    if (progress.ok()) {
      held_back = *progress == Progress::kHeldBack ? std::min(held_back + 1, kHeldBackPolls) : 0;
      const bool idle = *progress == Progress::kAtEnd || held_back == kHeldBackPolls;
      if (idle && until == Until::kIdle) return absl::OkStatus();
      wait = *progress == Progress::kWorked ? Duration::zero() : kPollWait;
      outage = absl::OkStatus();
      outages = 0;
    } else if (!final_ && IsOutage(progress.status())) {
      outage = progress.status();
      aborts_ = 0;
      Pause(outage, ++outages);
    } else if (final_ || ErrorOf(progress.status()) != Error::kTransactionAborted) {
      return progress.status();
    } else if (++aborts_ == kAbortsInARow) {
      return Fail(Error::kTransactionAborted,
                  "%d transactions in a row were aborted. The last: %s. If the work is only slow, "
                  "raise the timeouts",
                  aborts_, progress.status().message());
    } else if (on_retry_) {
      on_retry_(progress.status());
    }
  }
  return until == Until::kIdle ? outage : absl::OkStatus();
}

absl::Status Runner::Repeat(absl::FunctionRef<absl::Status()> call) {
  for (int failures = 1;; ++failures) {
    absl::Status status = call();
    if (!IsOutage(status) || (stop_ && failures > 1)) return status;
    Pause(status, failures);
  }
}

absl::Status Runner::Final(absl::Status failure) {
  final_ = true;
  return failure;
}

void Runner::Pause(const absl::Status& failure, int failures_in_a_row) {
  if (on_retry_) on_retry_(failure);
  // A lost answer is no sign of an outage until it keeps happening.
  const bool lost = ErrorOf(failure) == Error::kOutcomeUnknown;
  const int doublings = failures_in_a_row - 1 - (lost ? kRepeatsWithoutPause : 0);
  if (doublings < 0) return;
  // In slices, because a signal handler could not wake a condition variable.
  const int slices = std::min(1 << std::min(doublings, 30), kLongestPauseInShortest);
  for (int i = 0; i < slices && !stop_; ++i) os::SleepUntil(os::Now() + kShortestPause);
}

}  // namespace oncelog::stream
