#include "engine/open/recovery.h"

#include <algorithm>

#include "base/formatted.h"
#include "engine/open/load.h"

namespace oncelog::engine {
namespace {

absl::StatusOr<format::Manifest> FindOrCreateManifest(Context& context) {
  ASSIGN_OR_RETURN(auto found, FindManifest(context.files.directory));
  if (found) return *std::move(found);
  if (!context.options.create_if_missing) return NoLog(context);
  const format::Manifest manifest = {.log_id = context.clock().Random()};
  RETURN_IF_ERROR(storage::WriteManifest(context.files.directory, manifest));
  return manifest;
}

storage::Journal::Options JournalOptionsOf(const Context& context) {
  // Space comes back a segment at a time, so a bounded log needs several.
  const std::int64_t share =
      std::max<std::int64_t>(context.options.max_bytes.value_or(INT64_MAX) / 8, 64 << 10);
  // Most of the process's descriptors are the host's.
  const std::uint64_t descriptors = context.environment.files->DescriptorLimit() / 16;
  return {context.options.durability,
          static_cast<std::uint64_t>(std::min(context.options.segment_bytes, share)),
          std::clamp<std::uint64_t>(descriptors, 2, 64)};
}

}  // namespace

absl::StatusOr<std::unique_ptr<WriteAccess>> RecoverForWriting(Context& context) {
  storage::Directory& directory = context.files.directory;
  if (context.options.durability == Durability::kPowerLoss) directory.PaceBulkWrites();
  if (context.options.create_if_missing) RETURN_IF_ERROR(directory.Make());
  auto lock = directory.Lock();
  RETURN_IF_ERROR(os::IsMissing(lock.status()) ? NoLog(context) : lock.status());
  ASSIGN_OR_RETURN(format::Manifest manifest, FindOrCreateManifest(context));
  ASSIGN_OR_RETURN(Loaded loaded, Load(context, manifest));
  const storage::Journal::Options options = JournalOptionsOf(context);
  ASSIGN_OR_RETURN(loaded.log.tail, loaded.replay->TakeOver(options.most_unsynced_segments));

  context.log_id = manifest.log_id;
  manifest.checkpoints = std::move(loaded.checkpoints);
  context.writer =
      std::make_unique<WriterFiles>(directory, std::move(manifest), context.options.use_mmap);
  context.writer->directory_lock = *std::move(lock);
  const std::uint64_t dropped = loaded.log.bytes_dropped = loaded.replay->bytes_dropped();
  if (dropped > 0) {
    context.Report(Severity::kWarning,
                   Formatted("recovery dropped %d bytes that a crash had left torn", dropped));
  }
  return std::make_unique<WriteAccess>(context, std::move(loaded.log), options);
}

}  // namespace oncelog::engine
