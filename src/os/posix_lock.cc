#include <fcntl.h>
#include <pthread.h>
#include <sys/file.h>

#include <vector>

#include "base/status.h"
#include "os/errors.h"
#include "os/posix.h"
#include "os/sync.h"

namespace oncelog::os {
namespace {

// A flock lasts while any copy of its descriptor does, so a child of fork() closes its copies:
// otherwise it would keep the log locked after its parent died.
struct HeldLocks {
  Mutex mutex{LockRank::kLeaf};
  std::vector<Descriptor*> descriptors ABSL_GUARDED_BY(mutex);

  static HeldLocks& Get() {
    static auto* const locks = new HeldLocks;  // Never destroyed: a static Log may outlive it.
    return *locks;
  }

  // The mutex is held across a fork(), by these three.
  static void BeforeFork() ABSL_NO_THREAD_SAFETY_ANALYSIS { Get().mutex.lock(); }
  static void InParent() ABSL_NO_THREAD_SAFETY_ANALYSIS { Get().mutex.unlock(); }
  static void CloseInChild() ABSL_NO_THREAD_SAFETY_ANALYSIS {
    for (Descriptor* descriptor : Get().descriptors) descriptor->Close();
    Get().mutex.unlock();
  }
};

class PosixLock final : public FileLock {
 public:
  PosixLock(HeldLocks& locks, Descriptor directory)
      : locks_(locks), directory_(std::move(directory)) {
    locks_.mutex.AssertHeld();
    locks_.descriptors.push_back(&directory_);
  }

  ~PosixLock() override {
    const Lock guard(locks_.mutex);
    std::erase(locks_.descriptors, &directory_);
    // Closing is not enough while a child that was just spawned still has a copy.
    if (directory_.number() >= 0) flock(directory_.number(), LOCK_UN);
    directory_.Close();
  }

 private:
  HeldLocks& locks_;
  Descriptor directory_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<FileLock>> LockDirectory(const Anchor& anchor,
                                                        const std::string& directory) {
  HeldLocks& locks = HeldLocks::Get();
  static const int failure =
      pthread_atfork(HeldLocks::BeforeFork, HeldLocks::InParent, HeldLocks::CloseInChild);
  if (failure != 0) return FileError("lock", directory, failure);

  const Lock guard(locks.mutex);
  ASSIGN_OR_RETURN(Descriptor descriptor, anchor.Open(directory, O_RDONLY | O_DIRECTORY));
  if (Uninterrupted([&] { return flock(descriptor.number(), LOCK_EX | LOCK_NB); }) != 0) {
    return errno == EWOULDBLOCK ? LockedError(directory) : FileError("lock", directory, errno);
  }
  return std::make_unique<PosixLock>(locks, std::move(descriptor));
}

}  // namespace oncelog::os
