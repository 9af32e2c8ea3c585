#include "engine/upkeep/checkpointer.h"

#include <algorithm>
#include <optional>

#include "engine/upkeep/saved_state.h"

namespace oncelog::engine {

void Checkpointer::NoteSize(WriteAccess& log, const std::string& state) {
  mutex_.AssertHeld();
  last_size_ = state.size();
  log.ExpectCheckpointsOf(last_size_);
}

Checkpointer::Capture Checkpointer::Take(WriteAccess& log, Size size) {
  Capture capture = {log.everything(),
                     size == Size::kAny ? log.state().Serialize() : SerializeIfSmall(log)};
  if (capture.state) NoteSize(log, *capture.state);
  return capture;
}

absl::StatusOr<Checkpointer::Capture> Checkpointer::TakeAndFlush(Size size) {
  std::optional<Capture> capture;
  store_.Bookkeep([&](ReadAccess& log) {
    if (!context_.progress.failed()) capture = Take(*log.writable(), size);
  });
  if (!capture) return context_.progress.failure();
  RETURN_IF_ERROR(store_.Wait(capture->end));
  waiting_.clear();
  return *std::move(capture);
}

// Nothing after the newest checkpoint is cleaned, and the mutex keeps that one the newest.
absl::Status Checkpointer::Complete(Capture& capture) {
  if (capture.state) return absl::OkStatus();
  {
    const Position end = capture.end.synced;
    ASSIGN_OR_RETURN(const storage::View view,
                     store_.Upkeep([&](WriteAccess& log) { return log.Snapshot(end); }));
    capture.state = RebuildState(context_, view, end);
  }
  if (capture.state) return store_.Upkeep([&](WriteAccess& log) { NoteSize(log, *capture.state); });
  RETURN_IF_ERROR(context_.CheckOpen());
  ASSIGN_OR_RETURN(capture, TakeAndFlush(Size::kAny));
  return absl::OkStatus();
}

absl::Status Checkpointer::Save(const Capture& capture) {
  return context_.writer->manifest.AddCheckpoint(capture.end.synced, *capture.state,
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
    if (log.end() - last >= due) waiting_.push_back(Take(log, Size::kSmall));
  }));
  std::optional<Capture> ready;
  while (!waiting_.empty() && context_.progress.HasReached(waiting_.front().end)) {
    ready = std::move(waiting_.front());
    waiting_.pop_front();
  }
  if (!ready) return !waiting_.empty();
  RETURN_IF_ERROR(Complete(*ready));
  RETURN_IF_ERROR(Save(*ready));
  return !waiting_.empty();
}

absl::Status Checkpointer::SaveNow() {
  const os::Lock lock(mutex_);
  // Once the log is closed, the lock holds nobody up.
  ASSIGN_OR_RETURN(Capture capture, TakeAndFlush(context_.closed ? Size::kAny : Size::kSmall));
  RETURN_IF_ERROR(Complete(capture));
  return Save(capture);
}

absl::Status Checkpointer::Cover(Position position) {
  const os::Lock lock(mutex_);
  storage::ManifestFile& manifest = context_.writer->manifest;
  if (manifest.CleanableEnd() >= position) return absl::OkStatus();
  ASSIGN_OR_RETURN(Capture capture, TakeAndFlush(Size::kSmall));
  RETURN_IF_ERROR(Complete(capture));
  RETURN_IF_ERROR(Save(capture));
  // Recovery may fall back on the older of two checkpoints, so both must be past the position.
  return manifest.CleanableEnd() >= position ? absl::OkStatus() : Save(capture);
}

}  // namespace oncelog::engine
