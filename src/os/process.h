// Threads and fork(), without exceptions.
#ifndef ONCELOG_OS_PROCESS_H_
#define ONCELOG_OS_PROCESS_H_

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>

#include "absl/status/statusor.h"
#include "oncelog/export.h"

namespace oncelog::os {

// Tells whether the caller is a forked child of the process that made this object.
class ONCELOG_API ForkDetector {
 public:
  ForkDetector();
  bool forked() const { return forks_->load(std::memory_order_relaxed) != forks_at_birth_; }

 private:
  const std::atomic<std::uint32_t>* forks_;
  std::uint32_t forks_at_birth_;
};

// Runs with signals blocked, so the host's handlers stay on its own threads. Destruction joins it.
class ONCELOG_API Thread {
 public:
  // `name` has at most 15 characters. Errors: kUnavailable if the system has no thread to give.
  static absl::StatusOr<std::unique_ptr<Thread>> Start(const char* name,
                                                       std::function<void()> body);
  virtual ~Thread() = default;
  virtual bool IsCurrent() const = 0;
};

// Sleeps while `word` is `seen`, and may return early. Unlike a condition variable it needs no
// mutex, so a crowd of waiters wakes without queueing for one.
ONCELOG_API void WaitWhileEqual(const std::atomic<std::uint32_t>& word, std::uint32_t seen);
// The same, for a millisecond at most.
ONCELOG_API void NapWhileEqual(const std::atomic<std::uint32_t>& word, std::uint32_t seen);
ONCELOG_API void WakeOne(const std::atomic<std::uint32_t>& word);
ONCELOG_API void WakeAll(const std::atomic<std::uint32_t>& word);

}  // namespace oncelog::os

#endif  // ONCELOG_OS_PROCESS_H_
