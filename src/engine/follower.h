// Keeps a read-only log up with its writer.
#ifndef ONCELOG_SRC_ENGINE_FOLLOWER_H_
#define ONCELOG_SRC_ENGINE_FOLLOWER_H_

#include <memory>

#include "engine/core.h"
#include "storage/recovery/replay.h"

namespace oncelog::engine {

// Needs the log's lock.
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

#endif  // ONCELOG_SRC_ENGINE_FOLLOWER_H_
