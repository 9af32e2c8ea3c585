#include "engine/upkeep/backup.h"

#include <algorithm>
#include <optional>

#include "engine/read/reader.h"
#include "engine/upkeep/saved_state.h"
#include "storage/recovery/new_log.h"
#include "storage/segments/segment_file.h"

namespace oncelog::engine {
namespace {

// Its index is left for the copy to rebuild when it needs it.
absl::Status CopySegment(const Context& context, const format::SegmentInfo& info,
                         const storage::Directory& target) {
  ASSIGN_OR_RETURN(const auto file, target.Open(storage::SegmentName(info), os::OpenMode::kCreate));
  const auto keep_going = [&] { return context.CheckOpen(); };
  ASSIGN_OR_RETURN(const auto source,
                   storage::SegmentFile::OpenListed(context.files.directory, info));
  RETURN_IF_ERROR(storage::CopyFrames(context.files.directory, info, *source.file,
                                      {info.base, info.generation, info.salt}, 0, *file,
                                      keep_going));
  return file->Sync();
}

absl::Status CopyLog(Store& store, storage::Directory& target, storage::View& view) {
  const Context& context = store.context();
  Position end = 0;
  std::optional<std::string> state;
  const auto capture = [&](ReadAccess& log, bool of_any_size) {
    view = log.Snapshot(end = log.end());
    state = of_any_size ? log.state().Serialize() : SerializeIfSmall(log);
    return absl::OkStatus();
  };
  RETURN_IF_ERROR(store.Query(capture, false).Await());
  if (!state) state = RebuildState(context, view, end);
  if (!state) {
    view = {};  // Not under the lock.
    RETURN_IF_ERROR(store.Query(capture, true).Await());
  }

  format::Manifest manifest = {.log_id = context.clock().Random(), .cleaned = true};
  for (std::size_t ordinal = 0; ordinal < view.size(); ++ordinal) {
    const format::SegmentInfo& info = manifest.segments.emplace_back(view.InfoOf(ordinal));
    manifest.next_number = std::max(manifest.next_number, info.generation + 1);
    RETURN_IF_ERROR(CopySegment(context, info, target));
  }
  return storage::FinishNewLog(target, std::move(manifest), end, *state, context.clock());
}

}  // namespace

absl::Status Backup(Store& store, Cleaner& cleaner, const std::string& path) {
  const Context& context = store.context();
  RETURN_IF_ERROR(context.CheckOpen());
  const Environment& outside = context.environment;
  storage::Directory target(outside.backup_files ? outside.backup_files : outside.files, path);
  for (int attempt = 1;; ++attempt) {
    storage::View view;
    absl::Status status = storage::FillNewDirectory(target, "back up", [&] {
      return cleaner.WhilePaused([&] { return CopyLog(store, target, view); });
    });
    // Another process's cleaner does not wait for a read-only log.
    if (!context.options.read_only || ErrorOf(status) != Error::kCorrupt) return status;
    RETURN_IF_ERROR(CheckRetry(store, view, status, attempt));
  }
}

}  // namespace oncelog::engine
