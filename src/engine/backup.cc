#include "engine/backup.h"

#include <vector>

#include "storage/recovery/new_log.h"
#include "storage/segments/segment_file.h"

namespace oncelog::engine {
namespace {

// Its index is left for the copy to rebuild when it needs it.
absl::Status CopySegment(const Core& core, const format::SegmentInfo& info,
                         const storage::Directory& target) {
  ASSIGN_OR_RETURN(const auto file, target.Open(storage::SegmentName(info), os::OpenMode::kCreate));
  const auto keep_going = [&] { return core.CheckOpen(); };
  ASSIGN_OR_RETURN(const auto source, storage::SegmentFile::OpenListed(core.files.directory, info));
  RETURN_IF_ERROR(storage::CopyFrames(core.files.directory, info, *source.file,
                                      {info.base, info.generation, info.salt}, 0, *file,
                                      keep_going));
  return file->Sync();
}

absl::Status CopyLog(Core& core, storage::Directory& target, storage::View& view) {
  Lock lock;
  RETURN_IF_ERROR(core.Enter(lock, Access::kRead));
  const std::string state = core.state->Serialize();
  const Position end = core.end();
  view = core.Snapshot(end);
  RETURN_IF_ERROR(core.Confirm(lock));

  format::Manifest manifest = {.log_id = core.clock().Random(), .cleaned = true};
  for (std::size_t ordinal = 0; ordinal < view.size(); ++ordinal) {
    const format::SegmentInfo& info = manifest.segments.emplace_back(view.InfoOf(ordinal));
    manifest.next_number = std::max(manifest.next_number, info.generation + 1);
    RETURN_IF_ERROR(CopySegment(core, info, target));
  }
  return storage::FinishNewLog(target, std::move(manifest), end, state, core.clock());
}

}  // namespace

absl::Status Backup(Core& core, Cleaner& cleaner, const std::string& path) {
  RETURN_IF_ERROR(core.CheckOpen());
  const Environment& outside = core.environment;
  storage::Directory target(outside.backup_files ? outside.backup_files : outside.files, path);
  for (int attempt = 1;; ++attempt) {
    storage::View view;
    absl::Status status = storage::FillNewDirectory(target, "back up", [&] {
      const auto no_cleaning = cleaner.Hold();
      return CopyLog(core, target, view);
    });
    // Another process's cleaner does not wait for a read-only log.
    if (!core.options.read_only || ErrorOf(status) != Error::kCorrupt) return status;
    RETURN_IF_ERROR(core.CheckRetry(view, status, attempt));
  }
}

}  // namespace oncelog::engine
