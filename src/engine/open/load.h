// Reads a log's state from its checkpoint and journal, for a writer or a follower. It changes no
// file.
#ifndef ONCELOG_ENGINE_OPEN_LOAD_H_
#define ONCELOG_ENGINE_OPEN_LOAD_H_

#include <memory>
#include <optional>
#include <vector>

#include "engine/write_access.h"
#include "storage/recovery/replay.h"

namespace oncelog::engine {

struct Loaded {
  Recovered log;
  std::unique_ptr<storage::Replay> replay;
  std::vector<format::CheckpointInfo> checkpoints;  // Less those found damaged.
};

// None if the directory holds no log.
absl::StatusOr<std::optional<format::Manifest>> FindManifest(const storage::Directory& directory);

// The error for that.
absl::Status NoLog(const Context& context);

// Applies frames to a log that no store has yet.
storage::Replay::Sink SinkInto(Recovered& log);

// Errors: kCorrupt; kIo; kUnsupported.
absl::StatusOr<Loaded> Load(Context& context, const format::Manifest& manifest);

}  // namespace oncelog::engine

#endif  // ONCELOG_ENGINE_OPEN_LOAD_H_
