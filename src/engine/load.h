// Reads a log's state from its checkpoint and journal, for a writer or a follower. It changes no
// file.
#ifndef ONCELOG_SRC_ENGINE_LOAD_H_
#define ONCELOG_SRC_ENGINE_LOAD_H_

#include <memory>
#include <optional>
#include <vector>

#include "engine/core.h"
#include "storage/recovery/replay.h"

namespace oncelog::engine {

struct Loaded {
  std::unique_ptr<state::State> state;
  std::unique_ptr<storage::Catalog> catalog;
  std::unique_ptr<storage::Replay> replay;
  std::vector<format::CheckpointInfo> checkpoints;  // Less those found damaged.
};

// None if the directory holds no log.
absl::StatusOr<std::optional<format::Manifest>> FindManifest(const storage::Directory& directory);

// The error for that.
absl::Status NoLog(const Core& core);

storage::Replay::Sink SinkInto(Core& core, state::State& state);

// Errors: kCorrupt; kIo; kUnsupported.
absl::StatusOr<Loaded> Load(Core& core, const format::Manifest& manifest);

}  // namespace oncelog::engine

#endif  // ONCELOG_SRC_ENGINE_LOAD_H_
