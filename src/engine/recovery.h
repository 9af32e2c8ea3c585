// From a directory to a Core that is ready for use.
#ifndef ONCELOG_ENGINE_RECOVERY_H_
#define ONCELOG_ENGINE_RECOVERY_H_

#include <memory>

#include "engine/core.h"
#include "storage/replay.h"

namespace oncelog::engine {

// Locks, creates or recovers the log, and gives `core` its state, catalog and journal.
absl::Status RecoverForWriting(Core& core);

// Keeps a read-only core up with its writer. Needs the log's lock.
class Follower {
 public:
  explicit Follower(Core& core) : core_(core) {}

  // The first call loads the log.
  absl::Status CatchUp();

  // Syncs the writer's files, so that all that has been read is safe from a power cut.
  absl::Status Sync();

  void Stop() { replay_.reset(); }

 private:
  absl::Status TryCatchUp();

  Core& core_;
  std::unique_ptr<storage::Replay> replay_;
  Position synced_ = 0;
};

}  // namespace oncelog::engine

#endif  // ONCELOG_ENGINE_RECOVERY_H_
