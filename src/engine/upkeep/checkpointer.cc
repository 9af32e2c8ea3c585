#include "engine/upkeep/checkpointer.h"

#include <algorithm>
#include <optional>

namespace oncelog::engine {

Checkpointer::Capture Checkpointer::Take(WriteAccess& log) {
  mutex_.AssertHeld();
  Capture capture = {log.everything(), log.state().Serialize()};
  last_size_ = capture.state.size();
  log.ExpectCheckpointsOf(last_size_);
  return capture;
}

absl::StatusOr<Checkpointer::Capture> Checkpointer::TakeAndFlush() {
  std::optional<Capture> capture;
  store_.Bookkeep([&](ReadAccess& log) {
    if (!context_.progress.failed()) capture = Take(*log.writable());
  });
  if (!capture) return context_.progress.failure();
  RETURN_IF_ERROR(store_.Wait(capture->end));
  waiting_.clear();
  return *std::move(capture);
}

absl::Status Checkpointer::Save(const Capture& capture) {
  return context_.writer->manifest.AddCheckpoint(capture.end.synced, capture.state,
                                                 context_.clock().Random());
}

absl::StatusOr<bool> Checkpointer::SaveIfDue() {
  // A large state is saved less often, so that checkpoints stay a small part of what is written.
  constexpr std::uint64_t kJournalBytesPerByte = 32;
  const os::Lock lock(mutex_);
  const Position last =
      waiting_.empty() ? context_.writer->manifest.NewestCheckpoint() : waiting_.back().end.synced;
  RETURN_IF_ERROR(store_.Upkeep([&](WriteAccess& log) {
    mutex_.AssertHeld();
    const std::uint64_t due =
        std::max(log.journal().segment_bytes() * 3 / 4, kJournalBytesPerByte * last_size_);
    if (log.end() - last >= due) waiting_.push_back(Take(log));
  }));
  std::optional<Capture> ready;
  while (!waiting_.empty() && context_.progress.HasReached(waiting_.front().end)) {
    ready = std::move(waiting_.front());
    waiting_.pop_front();
  }
  if (ready) RETURN_IF_ERROR(Save(*ready));
  return !waiting_.empty();
}

absl::Status Checkpointer::SaveNow() {
  const os::Lock lock(mutex_);
  ASSIGN_OR_RETURN(const Capture capture, TakeAndFlush());
  return Save(capture);
}

absl::Status Checkpointer::Cover(Position position) {
  const os::Lock lock(mutex_);
  storage::ManifestFile& manifest = context_.writer->manifest;
  if (manifest.CleanableEnd() >= position) return absl::OkStatus();
  ASSIGN_OR_RETURN(const Capture capture, TakeAndFlush());
  RETURN_IF_ERROR(Save(capture));
  // Recovery may fall back on the older of two checkpoints, so both must be past the position.
  return manifest.CleanableEnd() >= position ? absl::OkStatus() : Save(capture);
}

}  // namespace oncelog::engine
