// How far the journal is durable, for threads that do not hold the store's lock.
#ifndef ONCELOG_ENGINE_SYNC_PROGRESS_H_
#define ONCELOG_ENGINE_SYNC_PROGRESS_H_

#include <atomic>

#include "base/status.h"
#include "format/files.h"
#include "os/sync.h"

namespace oncelog::engine {

using format::Position;

// A point for flushes to reach.
struct Barrier {
  Position synced = 0;  // All before it is safe from a power cut.
  Position sealed = 0;  // The ManifestFile has the length of each segment that ends by here.
};

// kIo in place of kOutcomeUnknown, for a caller who only read or has been told already.
inline absl::Status Unconfirmed(const absl::Status& unknown) {
  return MakeError(Error::kIo, MessageOf(unknown));
}

// Any thread may read it. It changes under the store's lock, and never after a failure.
class SyncProgress {
 public:
  bool HasReached(Barrier barrier) const {
    os::Interleave();
    return synced_ >= barrier.synced && sealed_ >= barrier.sealed;
  }

  // Whether a write or a sync has failed, or the log has closed.
  bool failed() const { return failed_; }
  absl::Status failure() const { return failed() ? failure_ : absl::OkStatus(); }
  // For a change that the failure has overtaken.
  absl::Status UnknownOutcome() const {
    return oncelog::Fail(
        Error::kOutcomeUnknown,
        "this may or may not have been stored; reopen the log and repeat the call (%s)",
        MessageOf(failure()));
  }

  void Advance(Barrier reached) {
    ONCELOG_INVARIANT(!failed() && reached.synced >= synced_ && reached.sealed >= sealed_);
    synced_ = reached.synced;
    sealed_ = reached.sealed;
  }
  void Fail(const absl::Status& failure) {
    if (failed()) return;
    failure_ = failure;
    failed_ = true;
  }

 private:
  std::atomic<Position> synced_ = 0;
  std::atomic<Position> sealed_ = 0;
  std::atomic<bool> failed_ = false;
  absl::Status failure_;  // Written once, before `failed_`.
};

}  // namespace oncelog::engine

#endif  // ONCELOG_ENGINE_SYNC_PROGRESS_H_
