#include "engine/open/load.h"

#include <algorithm>
#include <string>
#include <utility>

#include "base/formatted.h"

namespace oncelog::engine {
namespace {

// The newest checkpoint that is whole, or the empty state where no frame was ever cleaned away.
absl::Status LoadCheckpoint(Context& context, const format::Manifest& manifest, Loaded& loaded) {
  const storage::Directory& directory = context.files.directory;
  absl::Status damage;
  for (loaded.checkpoints = manifest.checkpoints; !loaded.checkpoints.empty();
       loaded.checkpoints.pop_back()) {
    const absl::StatusOr<std::string> bytes = directory.ReadCheckpoint(loaded.checkpoints.back());
    if (bytes.ok()) loaded.log.state = state::State::Parse(*bytes);
    if (loaded.log.state != nullptr) return absl::OkStatus();
    const std::string name = storage::CheckpointName(loaded.checkpoints.back().number);
    damage =
        bytes.ok() ? format::Corrupt(directory.PathOf(name), 0, "malformed state") : bytes.status();
    if (ErrorOf(damage) != Error::kCorrupt) return damage;
    // A live writer has replaced it, and the follower starts again.
    if (context.options.read_only && storage::HasMovedOn(directory, manifest)) return damage;
    context.Report(Severity::kWarning,
                   Formatted("%s is damaged; trying to do without it", directory.PathOf(name)));
  }
  if (manifest.cleaned) {
    damage.Update(format::Corrupt(directory.PathOf(storage::kManifestName), 0, "no checkpoint"));
    return damage;
  }
  loaded.log.state = std::make_unique<state::State>();
  return absl::OkStatus();
}

// Loading a checkpoint takes time, in which a live writer may have cleaned many segments away. Any
// later manifest that still lists the checkpoint will do as well.
format::Manifest Freshened(const Context& context, const format::Manifest& manifest,
                           const Loaded& loaded) {
  if (!context.options.read_only || loaded.checkpoints.empty()) return manifest;
  absl::StatusOr<format::Manifest> now = storage::ReadManifest(context.files.directory);
  const bool fits = now.ok() && std::ranges::count(now->checkpoints, loaded.checkpoints.back()) > 0;
  return fits ? *std::move(now) : format::Manifest(manifest);
}

}  // namespace

absl::Status NoLog(const Context& context) {
  return Fail(Error::kInvalidArgument, "there is no log in %s; check the path, or create one",
              Quoted(context.files.directory.path()));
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

storage::Replay::Sink SinkInto(Recovered& log) {
  return {[&log](const format::BatchHead& batch, Position) { return log.state->Apply(batch); },
          [&log](const format::Event& event, Position) {
            log.any_two_phase |= log.state->IsTwoPhase(event);
            return log.state->Apply(event);
          }};
}

absl::StatusOr<Loaded> Load(Context& context, const format::Manifest& manifest) {
  Loaded loaded;
  RETURN_IF_ERROR(LoadCheckpoint(context, manifest, loaded));
  loaded.log.catalog = std::make_unique<storage::Catalog>(context.files);
  loaded.replay = std::make_unique<storage::Replay>(
      *loaded.log.catalog, Freshened(context, manifest, loaded),
      loaded.checkpoints.empty() ? 0 : loaded.checkpoints.back().position);
  RETURN_IF_ERROR(loaded.replay->Run(SinkInto(loaded.log)));
  return loaded;
}

}  // namespace oncelog::engine
