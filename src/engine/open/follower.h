// Keeps a read-only log up with its writer.
#ifndef ONCELOG_ENGINE_OPEN_FOLLOWER_H_
#define ONCELOG_ENGINE_OPEN_FOLLOWER_H_

#include <memory>
#include <string>

#include "engine/store.h"
#include "storage/recovery/replay.h"

namespace oncelog::engine {

// Thread-safe. It reads files without the store's lock, and takes that only to apply a frame.
class Follower {
 public:
  // What the store of a read-only log owns. It is empty until the first CatchUp().
  static std::unique_ptr<ReadAccess> NewReplica(Context& context);

  explicit Follower(Store& store) : store_(store) {}

  // Its cost follows what the writer has added, unless that has saved a checkpoint or cleaned:
  // then it loads the log anew.
  absl::Status CatchUp();

  // What the last CatchUp() found.
  struct Reach {
    Position end = 0;
    Position witnessed = 0;
  };
  Reach reach();

  // Syncs the writer's files, so that all that has been read is safe from a power cut.
  absl::Status Sync();

  // Once the store refuses all: waits for the calls that are under way.
  void Stop();

 private:
  class Replica;
  template <typename Body>
  void WithReplica(const Body& body);

  absl::Status TryCatchUp() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::Status ReadOn() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::Status LoadAnew(const format::Manifest& manifest) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  Store& store_;
  Context& context_ = store_.context();
  os::Mutex mutex_{os::LockRank::kFollower};
  std::unique_ptr<storage::Replay> replay_ ABSL_GUARDED_BY(mutex_);
  const storage::Catalog* catalog_ ABSL_GUARDED_BY(mutex_) = nullptr;  // The replica's.
  Position end_ ABSL_GUARDED_BY(mutex_) = 0;                           // The replica's, or later.
  std::string manifest_end_ ABSL_GUARDED_BY(mutex_);  // Of a manifest that `replay_` agrees with.
  Position synced_ ABSL_GUARDED_BY(mutex_) = 0;
};

}  // namespace oncelog::engine

#endif  // ONCELOG_ENGINE_OPEN_FOLLOWER_H_
