#include "engine/recovery.h"

#include <algorithm>

#include "base/formatted.h"
#include "engine/load.h"

namespace oncelog::engine {
namespace {

absl::StatusOr<format::Manifest> FindOrCreateManifest(Core& core) {
  ASSIGN_OR_RETURN(auto found, FindManifest(core.files.directory));
  if (found) return *std::move(found);
  if (!core.options.create_if_missing) return NoLog(core);
  const format::Manifest manifest = {.log_id = core.clock().Random()};
  RETURN_IF_ERROR(storage::WriteManifest(core.files.directory, manifest));
  return manifest;
}

storage::Journal::Options JournalOptionsOf(const Core& core) {
  // Space comes back a segment at a time, so a bounded log needs several.
  const std::int64_t share =
      std::max<std::int64_t>(core.options.max_bytes.value_or(INT64_MAX) / 8, 64 << 10);
  // Most of the process's descriptors are the host's.
  const std::uint64_t descriptors = core.environment.files->DescriptorLimit() / 16;
  return {core.options.durability,
          static_cast<std::uint64_t>(std::min(core.options.segment_bytes, share)),
          std::clamp<std::uint64_t>(descriptors, 2, 64)};
}

}  // namespace

absl::Status RecoverForWriting(Core& core) {
  storage::Directory& directory = core.files.directory;
  if (core.options.create_if_missing) RETURN_IF_ERROR(directory.Make());
  auto lock = directory.Lock();
  RETURN_IF_ERROR(os::IsMissing(lock.status()) ? NoLog(core) : lock.status());
  ASSIGN_OR_RETURN(format::Manifest manifest, FindOrCreateManifest(core));
  ASSIGN_OR_RETURN(Loaded loaded, Load(core, manifest));
  const storage::Journal::Options options = JournalOptionsOf(core);
  ASSIGN_OR_RETURN(storage::RecoveredTail recovered,
                   loaded.replay->TakeOver(options.most_unsynced_segments));

  core.log_id = manifest.log_id;
  manifest.checkpoints = std::move(loaded.checkpoints);
  core.disk = std::make_unique<Disk>(directory, std::move(manifest));
  core.disk->directory_lock = *std::move(lock);
  core.state = std::move(loaded.state);
  core.catalog = std::move(loaded.catalog);
  core.journal = std::make_unique<storage::Journal>(*core.catalog, core.disk->reserve, core.clock(),
                                                    options, std::move(recovered));
  core.two_phase_end = std::min(core.two_phase_end, core.end());
  const std::uint64_t dropped = loaded.replay->bytes_dropped();
  core.counters.bytes_dropped_in_recovery = static_cast<std::int64_t>(dropped);
  if (dropped > 0) {
    core.Tell(Severity::kWarning,
              Formatted("recovery dropped %d bytes that a crash had left torn", dropped));
  }
  return absl::OkStatus();
}

}  // namespace oncelog::engine
