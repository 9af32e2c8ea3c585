// The loop that Processor and Mirror share: when to go on, wait, retry and stop.
#ifndef ONCELOG_STREAM_RUNNER_H_
#define ONCELOG_STREAM_RUNNER_H_

#include <atomic>
#include <functional>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "oncelog/backend.h"
#include "oncelog/consumer.h"
#include "oncelog/types.h"

namespace oncelog::stream {

// How long one poll waits, and so how long Stop() may take.
inline constexpr Duration kPollWait{100};

enum class Progress {
  kWorked,
  kWaiting,   // For partitions, or for offsets that are pending.
  kHeldBack,  // All that can be read is done, and an open transaction hides the rest.
  kAtEnd,
};

// Why a poll of `consumer`, which holds `held`, gave nothing.
absl::StatusOr<Progress> WhyIdle(Backend& backend, Consumer& consumer,
                                 absl::Span<const TopicPartition> held);

// Not thread-safe, except for Stop().
class Runner {
 public:
  enum class Until { kStopped, kIdle };
  using Step = absl::FunctionRef<absl::StatusOr<Progress>(Duration wait)>;

  explicit Runner(std::function<void(const absl::Status&)> on_retry)
      : on_retry_(std::move(on_retry)) {}

  // Calls `step` again and again, also after a failure that may pass.
  absl::Status Run(Until until, Step step);

  // Repeats `call` while its answer is lost or the backend is out of reach, or until Stop().
  absl::Status Repeat(absl::FunctionRef<absl::Status()> call);

  // Marks the failure that the step is about to return as one that ends the run, whatever its kind.
  absl::Status Final(absl::Status failure);
  bool is_final() const { return final_; }

  // Only so many aborts may come between two of these.
  void NoteCommitted() { aborts_ = 0; }

  void Stop() { stop_ = true; }
  bool stopping() const { return stop_; }

 private:
  absl::Status Loop(Until until, Step step);
  void Pause(const absl::Status& failure, int failures_in_a_row);

  std::function<void(const absl::Status&)> on_retry_;
  std::atomic<bool> stop_ = false;
  bool final_ = false;
  int aborts_ = 0;  // Since the last commit or outage.
};

// Whether the call may succeed later as it is: its answer was lost, or the backend is out of reach.
bool IsOutage(const absl::Status& status);

}  // namespace oncelog::stream

#endif  // ONCELOG_STREAM_RUNNER_H_
