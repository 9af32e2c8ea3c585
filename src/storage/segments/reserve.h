// A file that only takes up space, so that a log on a full disk can still abort, delete and clean.
#ifndef ONCELOG_STORAGE_SEGMENTS_RESERVE_H_
#define ONCELOG_STORAGE_SEGMENTS_RESERVE_H_

#include <atomic>
#include <cstdint>

#include "absl/functional/function_ref.h"
#include "os/sync.h"
#include "storage/segments/directory.h"

namespace oncelog::storage {

// Thread-safe.
class Reserve {
 public:
  explicit Reserve(Directory& directory)
      : directory_(directory), size_(directory.SizeOf(kReserveName).value_or(0)) {}

  // 0 until Hold() has succeeded, and again once it is spent.
  std::uint64_t size() const {
    os::Interleave();
    return size_.load(std::memory_order_relaxed);
  }

  // Grows to at least `bytes`. Errors: kDiskFull, also while it is being spent; kIo.
  absl::Status Hold(std::uint64_t bytes);

  // Runs `work`; if that gives kDiskFull, gives the space up and runs it again.
  absl::Status SpendOn(absl::FunctionRef<absl::Status()> work);
  // Gives the space up and runs `work`. Returns `disk_full` if the file cannot be removed.
  absl::Status Spend(const absl::Status& disk_full, absl::FunctionRef<absl::Status()> work);

 private:
  Directory& directory_;
  os::Mutex mutex_{os::LockRank::kReserve};
  std::atomic<std::uint64_t> size_;  // Changed only under the mutex.
  int spenders_ ABSL_GUARDED_BY(mutex_) = 0;
};

}  // namespace oncelog::storage

#endif  // ONCELOG_STORAGE_SEGMENTS_RESERVE_H_
