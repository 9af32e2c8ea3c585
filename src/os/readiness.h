// What ends a consumer's wait from outside: a wake-up from another thread, and a descriptor for the
// host's event loop.
#ifndef ONCELOG_OS_READINESS_H_
#define ONCELOG_OS_READINESS_H_

#include <atomic>
#include <memory>

#include "absl/status/statusor.h"
#include "oncelog/export.h"
#include "oncelog/types.h"

namespace oncelog::os {

// Raise() and Wake() are for any thread, and the rest for its owner's. To miss nothing, the owner
// calls Lower(), then looks for work, and calls Raise() if there is any.
class ONCELOG_API Readiness {
 public:
  Readiness();
  ~Readiness();
  Readiness(const Readiness&) = delete;
  Readiness& operator=(const Readiness&) = delete;

  // Makes the descriptor at the first call. Until then, Raise() and Lower() cost nothing.
  // Errors: kUnavailable.
  absl::StatusOr<int> Open();
  bool is_open() const { return published_.load() != nullptr; }

  // Makes the descriptor readable. Each call is a new edge, for an edge-triggered loop.
  void Raise() const;
  // Makes it unreadable until the next Raise(), but for `at_most`, and not while it is woken.
  void Lower(Duration at_most = Duration::max()) const;

  // A wake-up is kept until the owner takes it.
  void Wake() {
    woken_ = true;
    Raise();
  }
  bool woken() const { return woken_; }
  void TakeWakeUp() {
    if (woken_) woken_.exchange(false);  // It must see what a waker did just before.
  }

 private:
  struct Descriptors;

  std::unique_ptr<const Descriptors> descriptors_;
  std::atomic<const Descriptors*> published_ = nullptr;  // The same, for other threads.
  std::atomic<bool> woken_ = false;
};

}  // namespace oncelog::os

#endif  // ONCELOG_OS_READINESS_H_
