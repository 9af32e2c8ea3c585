#include "engine/load.h"

#include <algorithm>
#include <string>
#include <utility>

#include "base/formatted.h"

namespace oncelog::engine {
namespace {

// The newest checkpoint that is whole, or the empty state where no frame was ever cleaned away.
absl::Status LoadCheckpoint(Core& core, const format::Manifest& manifest, Loaded& loaded) {
  const storage::Directory& directory = core.files.directory;
  absl::Status damage;
  for (loaded.checkpoints = manifest.checkpoints; !loaded.checkpoints.empty();
       loaded.checkpoints.pop_back()) {
    const absl::StatusOr<std::string> bytes = directory.ReadCheckpoint(loaded.checkpoints.back());
    if (bytes.ok()) loaded.state = state::State::Parse(*bytes);
    if (loaded.state != nullptr) return absl::OkStatus();
    const std::string name = storage::CheckpointName(loaded.checkpoints.back().number);
    damage =
        bytes.ok() ? format::Corrupt(directory.PathOf(name), 0, "malformed state") : bytes.status();
    if (ErrorOf(damage) != Error::kCorrupt) return damage;
    // A live writer has replaced it, and the follower starts again.
    if (core.options.read_only && storage::HasMovedOn(directory, manifest)) return damage;
    core.Tell(Severity::kWarning,
              Formatted("%s is damaged; trying to do without it", directory.PathOf(name)));
  }
  if (manifest.cleaned) {
    damage.Update(format::Corrupt(directory.PathOf(storage::kManifestName), 0, "no checkpoint"));
    return damage;
  }
  loaded.state = std::make_unique<state::State>();
  return absl::OkStatus();
}

// Loading a checkpoint takes time, in which a live writer may have cleaned many segments away. Any
// later manifest that still lists the checkpoint will do as well.
format::Manifest Freshened(const Core& core, const format::Manifest& manifest,
                           const Loaded& loaded) {
  if (!core.options.read_only || loaded.checkpoints.empty()) return manifest;
  absl::StatusOr<format::Manifest> now = storage::ReadManifest(core.files.directory);
  const bool fits = now.ok() && std::ranges::count(now->checkpoints, loaded.checkpoints.back()) > 0;
  return fits ? *std::move(now) : format::Manifest(manifest);
}

}  // namespace

absl::Status NoLog(const Core& core) {
  return Fail(Error::kInvalidArgument, "there is no log in %s; check the path, or create one",
              Quoted(core.files.directory.path()));
}

absl::StatusOr<std::optional<format::Manifest>> FindManifest(const storage::Directory& directory) {
  absl::StatusOr<format::Manifest> manifest = storage::ReadManifest(directory);
  if (manifest.ok()) return *std::move(manifest);
  if (!os::IsMissing(manifest.status())) return manifest.status();
  const auto files = directory.List();
  if (os::IsMissing(files.status())) return std::nullopt;
  RETURN_IF_ERROR(files.status());
  if (files->empty()) return std::nullopt;
  return directory.Required(manifest.status(), storage::kManifestName);
}

storage::Replay::Sink SinkInto(Core& core, state::State& state) {
  const auto on_batch = [&state](const format::BatchHead& batch, Position /*end*/) {
    return state.Apply(batch);
  };
  const auto on_event = [&state, &core](const format::Event& event, Position /*end*/) {
    const format::FrameType type = format::TypeOf(event);
    using enum format::FrameType;
    if (type == kPutTopic || type == kDeleteTopic) core.ChangeLayout();
    if (state.IsTwoPhase(event)) core.two_phase_end = UINT64_MAX;  // Recovery finds the end.
    return state.Apply(event);
  };
  return {on_batch, on_event};
}

absl::StatusOr<Loaded> Load(Core& core, const format::Manifest& manifest) {
  Loaded loaded;
  RETURN_IF_ERROR(LoadCheckpoint(core, manifest, loaded));
  loaded.catalog = std::make_unique<storage::Catalog>(core.files);
  loaded.replay = std::make_unique<storage::Replay>(
      *loaded.catalog, Freshened(core, manifest, loaded),
      loaded.checkpoints.empty() ? 0 : loaded.checkpoints.back().position);
  RETURN_IF_ERROR(loaded.replay->Run(SinkInto(core, *loaded.state)));
  return loaded;
}

}  // namespace oncelog::engine
