#include "engine/follower.h"

#include <algorithm>
#include <utility>

#include "base/shortage.h"
#include "engine/load.h"

namespace oncelog::engine {

// The writer may remove or roll files between any two reads, so only damage that stays is damage.
absl::Status Follower::CatchUp() {
  constexpr int kAttempts = 8;
  absl::Status status = TryCatchUp();
  for (int attempt = 1; ErrorOf(status) == Error::kCorrupt || os::IsMissing(status); ++attempt) {
    replay_.reset();
    if (attempt == kAttempts) return core_.KeepsChanging();
    const absl::Status before = std::exchange(status, TryCatchUp());
    if (status == before) break;
  }
  return status;
}

absl::Status Follower::TryCatchUp() {
  ASSIGN_OR_RETURN(const auto manifest, FindManifest(core_.files.directory));
  if (!manifest) return NoLog(core_);
  if (core_.state != nullptr && manifest->log_id != core_.log_id) {
    return Fail(Error::kClosed, "the log in %s was replaced by another; open it again",
                Quoted(core_.files.directory.path()));
  }
  if (replay_ != nullptr && replay_->manifest().next_number == manifest->next_number) {
    absl::Status status;
    if (!HadMemoryFor([&] { status = replay_->CatchUp(SinkInto(core_, *core_.state)); })) {
      // It may have stopped in the middle of a frame, so the next call loads the log anew.
      core_.state_is_torn = true;
      replay_.reset();
      return OutOfMemory();
    }
    core_.followed_end = replay_->end();
    return status;
  }
  ASSIGN_OR_RETURN(Loaded loaded, Load(core_, *manifest));
  // The end must not move back, even if the witness was read in the middle of a write.
  RETURN_IF_ERROR(loaded.replay->Reach(core_.followed_end, SinkInto(core_, *loaded.state)));
  core_.log_id = manifest->log_id;
  replay_ = std::move(loaded.replay);
  core_.state = std::move(loaded.state);
  core_.state_is_torn = false;
  core_.catalog = std::move(loaded.catalog);
  core_.followed_end = replay_->end();
  core_.ChangeLayout();
  return absl::OkStatus();
}

absl::Status Follower::Sync() {
  if (synced_ >= core_.followed_end) return absl::OkStatus();
  storage::Directory& directory = core_.files.directory;
  ASSIGN_OR_RETURN(const Position witnessed, storage::Witness::Read(directory, core_.log_id));
  synced_ = std::max(synced_, witnessed);
  if (synced_ >= core_.followed_end) return absl::OkStatus();
  for (const storage::CatalogEntry& listed : core_.catalog->segments()) {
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
