// The order in which the library takes its locks.
#ifndef ONCELOG_OS_LOCK_ORDER_H_
#define ONCELOG_OS_LOCK_ORDER_H_

#include <cstdint>

namespace oncelog::os {

// A thread may wait for a mutex only while all that it holds come earlier in this list. The
// scheduler of the threaded simulation checks that. The host's callbacks may run under those before
// kProducer, and its logger under those before kStore.
enum class LockRank : std::uint8_t {
  kClosing,   // One Close() at a time.
  kAdmin,     // Whoever serves the admin socket.
  kProducer,  // One producer's phase and batches.
  kUpkeep,    // The job that saves checkpoints and indexes.
  kCleaner,   // A pass of cleaning, or a backup that keeps one from starting.
  kCheckpoint,
  kFollower,   // A read-only log that catches up.
  kPreparing,  // The job that gets space ready ahead of the journal.
  kGrowth,     // A writer that makes the journal's files longer.
  kStore,      // The state and the journal.
  kCatalog,    // The list of segments, and the index that is still growing.
  kManifest,
  kIndexFile,
  kSegment,
  kFileSize,
  kWitness,
  kReserve,
  kDirectory,
  kMemoryFiles,
  kWakeup,  // A consumer's Wakeup(), against its destruction.
  kLeaf,    // Nothing else is taken under one of these.
};

}  // namespace oncelog::os

#endif  // ONCELOG_OS_LOCK_ORDER_H_
