#include "engine/recovery.h"

#include <algorithm>

namespace oncelog::engine {
namespace {

struct Loaded {
  std::unique_ptr<state::State> state;
  std::unique_ptr<storage::Catalog> catalog;
  std::unique_ptr<storage::Replay> replay;
  std::vector<format::CheckpointInfo> checkpoints;  // Less those found damaged.
};

absl::Status NoLog(const Core& core) {
  return Fail(Error::kInvalidArgument, "there is no log in %s; check the path, or create one",
              Quoted(core.shelf.directory.path()));
}

// None if the directory holds no log.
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

// The newest checkpoint that is whole, or the empty state where no frame was ever cleaned away.
absl::Status LoadCheckpoint(Core& core, const format::Manifest& manifest, Loaded& loaded) {
  const storage::Directory& directory = core.shelf.directory;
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
    core.Tell(Severity::kWarning,
              absl::StrFormat("%s is damaged; trying to do without it", directory.PathOf(name)));
  }
  if (manifest.cleaned) {
    damage.Update(format::Corrupt(directory.PathOf(storage::kManifestName), 0, "no checkpoint"));
    return damage;
  }
  loaded.state = std::make_unique<state::State>();
  return absl::OkStatus();
}

absl::StatusOr<Loaded> Load(Core& core, const format::Manifest& manifest) {
  Loaded loaded;
  RETURN_IF_ERROR(LoadCheckpoint(core, manifest, loaded));
  loaded.catalog = std::make_unique<storage::Catalog>(core.shelf, core.mutex);
  state::State* const state = loaded.state.get();
  const auto on_batch = [state](const format::BatchHead& batch) { return state->Apply(batch); };
  const auto on_event = [state, &core](const format::Event& event) {
    const format::FrameType type = format::TypeOf(event);
    using enum format::FrameType;
    if (type == kPutTopic || type == kDeleteTopic) core.ChangeLayout();
    return state->Apply(event);
  };
  loaded.replay = std::make_unique<storage::Replay>(
      *loaded.catalog, manifest,
      loaded.checkpoints.empty() ? 0 : loaded.checkpoints.back().position,
      storage::Replay::Sink{on_batch, on_event});
  RETURN_IF_ERROR(loaded.replay->Run());
  return loaded;
}

absl::StatusOr<format::Manifest> FindOrCreateManifest(Core& core) {
  ASSIGN_OR_RETURN(auto found, FindManifest(core.shelf.directory));
  if (found) return *std::move(found);
  if (!core.options.create_if_missing) return NoLog(core);
  const format::Manifest manifest = {.log_id = core.clock().Random()};
  RETURN_IF_ERROR(storage::WriteManifest(core.shelf.directory, manifest));
  return manifest;
}

storage::Journal::Options JournalOptionsOf(const Core& core) {
  // Space comes back a segment at a time, so a bounded log needs several.
  const std::int64_t share =
      std::max<std::int64_t>(core.options.max_bytes.value_or(INT64_MAX) / 8, 64 << 10);
  return {core.awaits_sync,
          static_cast<std::uint64_t>(std::min(core.options.segment_bytes, share))};
}

}  // namespace

absl::Status RecoverForWriting(Core& core) {
  storage::Directory& directory = core.shelf.directory;
  if (core.options.create_if_missing) {
    RETURN_IF_ERROR(directory.files().CreateDirectory(directory.path()));
  }
  auto lock = directory.files().Lock(directory.path());
  RETURN_IF_ERROR(os::IsMissing(lock.status()) ? NoLog(core) : lock.status());
  ASSIGN_OR_RETURN(format::Manifest manifest, FindOrCreateManifest(core));
  ASSIGN_OR_RETURN(Loaded loaded, Load(core, manifest));
  ASSIGN_OR_RETURN(storage::Inheritance inheritance, loaded.replay->TakeOver());

  core.log_id = manifest.log_id;
  manifest.checkpoints = std::move(loaded.checkpoints);
  core.disk = std::make_unique<Disk>(directory, std::move(manifest));
  core.disk->directory_lock = *std::move(lock);
  core.state = std::move(loaded.state);
  core.catalog = std::move(loaded.catalog);
  core.journal = std::make_unique<storage::Journal>(*core.catalog, core.disk->reserve, core.clock(),
                                                    JournalOptionsOf(core), std::move(inheritance));
  const std::uint64_t dropped = loaded.replay->bytes_dropped();
  core.counters.bytes_dropped_in_recovery = static_cast<std::int64_t>(dropped);
  if (dropped > 0) {
    core.Tell(Severity::kWarning,
              absl::StrFormat("recovery dropped %d bytes that a crash had left torn", dropped));
  }
  return absl::OkStatus();
}

// The writer may remove or roll files between any two reads, so only damage that stays is damage.
absl::Status Follower::CatchUp() {
  constexpr int kAttempts = 8;
  absl::Status status = TryCatchUp();
  for (int attempt = 1; attempt < kAttempts; ++attempt) {
    if (ErrorOf(status) != Error::kCorrupt && !os::IsMissing(status)) break;
    replay_.reset();
    const absl::Status before = std::exchange(status, TryCatchUp());
    if (status == before) break;
  }
  return status;
}

absl::Status Follower::TryCatchUp() {
  ASSIGN_OR_RETURN(const auto manifest, FindManifest(core_.shelf.directory));
  if (!manifest) return NoLog(core_);
  if (core_.state != nullptr && manifest->log_id != core_.log_id) {
    return Fail(Error::kClosed, "the log in %s was replaced by another; open it again",
                Quoted(core_.shelf.directory.path()));
  }
  if (replay_ != nullptr && replay_->manifest().next_number == manifest->next_number) {
    const absl::Status status = replay_->CatchUp();
    core_.followed_end = replay_->end();
    return status;
  }
  ASSIGN_OR_RETURN(Loaded loaded, Load(core_, *manifest));
  core_.log_id = manifest->log_id;
  replay_ = std::move(loaded.replay);
  core_.state = std::move(loaded.state);
  core_.catalog = std::move(loaded.catalog);
  core_.followed_end = replay_->end();
  core_.ChangeLayout();
  return absl::OkStatus();
}

absl::Status Follower::Sync() {
  if (synced_ >= core_.followed_end) return absl::OkStatus();
  storage::Directory& directory = core_.shelf.directory;
  ASSIGN_OR_RETURN(const Position witnessed, storage::Witness::Read(directory, core_.log_id));
  synced_ = std::max(synced_, witnessed);
  if (synced_ >= core_.followed_end) return absl::OkStatus();
  for (const storage::Listed& listed : core_.catalog->segments()) {
    const format::SegmentInfo& info = listed.info;
    if (info.generation != 0 || (info.sealed() && info.base + info.length <= synced_)) continue;
    const auto file = directory.Open(storage::SegmentName(info), os::OpenMode::kRead);
    if (os::IsMissing(file.status())) continue;  // It was cleaned, and so synced.
    RETURN_IF_ERROR(file.status());
    RETURN_IF_ERROR((*file)->Sync());
  }
  RETURN_IF_ERROR(directory.Sync());
  synced_ = core_.followed_end;
  return absl::OkStatus();
}

}  // namespace oncelog::engine
