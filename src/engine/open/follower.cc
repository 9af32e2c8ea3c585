#include "engine/open/follower.h"

#include <algorithm>
#include <utility>

#include "engine/open/load.h"
#include "engine/read/reader.h"

namespace oncelog::engine {

class Follower::Replica final : public ReadAccess {
 public:
  explicit Replica(Context& context) : ReadAccess(context, /*awaits_sync=*/false) {}

  Position end() const override { return end_; }
  Position acknowledged() const override { return end_; }
  storage::View Snapshot(Position up_to) override { return catalog_->Snapshot(up_to); }

  // If it fails or runs out of memory, the state stays torn until it is replaced.
  template <typename Frame>
  bool Apply(const Frame& frame, Position end) {
    visibility_.BeforeReplay(frame, *state_);
    is_torn_ = true;
    if (!state_->Apply(frame)) return false;
    is_torn_ = false;
    end_ = end;
    if constexpr (std::is_same_v<Frame, format::Event>) NoteLayout(frame);
    return true;
  }
  void AdvanceTo(Position end) { end_ = end; }

  // `other` gets what is replaced, to destroy it without the lock.
  void Exchange(Recovered& other, Position end) {
    state_.swap(other.state);
    catalog_.swap(other.catalog);
    is_torn_ = false;
    end_ = end;
    ChangeLayout();
  }

 private:
  Position end_ = 0;
};

std::unique_ptr<ReadAccess> Follower::NewReplica(Context& context) {
  return std::make_unique<Replica>(context);
}

template <typename Body>
void Follower::WithReplica(const Body& body) {
  store_.Bookkeep([&](ReadAccess& log) { body(static_cast<Replica&>(log)); });
}

// The writer may remove or roll files between any two reads, so only damage that stays is damage.
absl::Status Follower::CatchUp() {
  constexpr int kAttempts = 8;
  if (context_.forked()) return context_.ClosedError();
  const os::Lock lock(mutex_);
  RETURN_IF_ERROR(context_.CheckOpen());
  absl::Status status = TryCatchUp();
  for (int attempt = 1; ErrorOf(status) == Error::kCorrupt || os::IsMissing(status); ++attempt) {
    replay_.reset();
    if (attempt == kAttempts) return KeepsChanging(context_);
    const absl::Status before = std::exchange(status, TryCatchUp());
    if (status == before) break;
  }
  return status;
}

Follower::Reach Follower::reach() {
  const os::Lock lock(mutex_);
  return {end_, replay_ != nullptr ? replay_->witnessed() : 0};
}

absl::Status Follower::TryCatchUp() {
  ASSIGN_OR_RETURN(std::string manifest_end, storage::ReadManifestEnd(context_.files.directory));
  if (replay_ != nullptr && !manifest_end.empty() && manifest_end == manifest_end_) return ReadOn();
  ASSIGN_OR_RETURN(const auto manifest, FindManifest(context_.files.directory));
  if (!manifest) return NoLog(context_);
  if (catalog_ == nullptr) context_.log_id = manifest->log_id;
  if (manifest->log_id != context_.log_id) {
    return Fail(Error::kClosed, "the log in %s was replaced by another; open it again",
                Quoted(context_.files.directory.path()));
  }
  const bool is_current =
      replay_ != nullptr && replay_->manifest().next_number == manifest->next_number;
  RETURN_IF_ERROR(is_current ? ReadOn() : LoadAnew(*manifest));
  manifest_end_ = std::move(manifest_end);
  return absl::OkStatus();
}

absl::Status Follower::ReadOn() {
  const auto apply = [this](const auto& frame, Position end) {
    bool follows = false;
    WithReplica([&](Replica& replica) { follows = replica.Apply(frame, end); });
    return follows;
  };
  storage::Replay& replay = *replay_;
  absl::Status status = OrOutOfMemory([&] { return replay.CatchUp({apply, apply}); });
  const Position end = replay.end();
  const bool has_moved = std::exchange(end_, end) != end;
  // It may have stopped in the middle of a frame, so the next call loads the log anew.
  if (status == OutOfMemory()) {
    replay_.reset();
  } else if (has_moved) {
    WithReplica([&](Replica& replica) { replica.AdvanceTo(end); });
  }
  return status;
}

absl::Status Follower::LoadAnew(const format::Manifest& manifest) {
  ASSIGN_OR_RETURN(Loaded loaded, Load(context_, manifest));
  // The end must not move back, even if the witness was read in the middle of a write.
  RETURN_IF_ERROR(loaded.replay->ReadUpTo(end_, SinkInto(loaded.log)));
  const Position end = end_ = loaded.replay->end();
  replay_ = std::move(loaded.replay);
  catalog_ = loaded.log.catalog.get();
  WithReplica([&](Replica& replica) { replica.Exchange(loaded.log, end); });
  return absl::OkStatus();
}

absl::Status Follower::Sync() {
  if (context_.forked()) return context_.ClosedError();
  const os::Lock lock(mutex_);
  RETURN_IF_ERROR(context_.CheckOpen());
  if (synced_ >= end_) return absl::OkStatus();
  storage::Directory& directory = context_.files.directory;
  ASSIGN_OR_RETURN(const Position witnessed, storage::Witness::Read(directory, context_.log_id));
  const Position listed = replay_ ? storage::Evidence(replay_->manifest()).durable() : 0;
  synced_ = std::max({synced_, witnessed, listed});
  if (synced_ >= end_) return absl::OkStatus();
  for (const storage::CatalogEntry& entry : catalog_->segments()) {
    const format::SegmentInfo& info = entry.info;
    const Position end = info.sealed() ? std::min(end_, info.base + info.length) : end_;
    if (info.generation != 0 || end <= std::max(synced_, info.base)) continue;
    const Position begin = std::max(synced_, info.base + storage::kFirstFrameAt);
    const absl::Status status =
        storage::SyncForWriter(directory, info, begin - info.base, end - info.base);
    if (!os::IsMissing(status)) RETURN_IF_ERROR(status);  // A segment that was cleaned was synced.
  }
  RETURN_IF_ERROR(directory.Sync());
  synced_ = end_;
  return absl::OkStatus();
}

void Follower::Stop() {
  const os::Lock lock(mutex_);
  replay_.reset();
}

}  // namespace oncelog::engine
