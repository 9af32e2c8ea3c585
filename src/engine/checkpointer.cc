#include "engine/checkpointer.h"

#include <algorithm>
#include <optional>

namespace oncelog::engine {

Checkpointer::Capture Checkpointer::Take() {
  Capture capture = {core_.journal->end(), core_.journal->sealed_end(), core_.state->Serialize()};
  last_size_ = capture.state.size();
  core_.journal->ExpectCheckpointsOf(last_size_);
  return capture;
}

absl::StatusOr<Checkpointer::Capture> Checkpointer::TakeAndSettle() {
  Lock lock = core_.Acquire();
  RETURN_IF_ERROR(core_.journal->failure());
  Capture capture = Take();
  RETURN_IF_ERROR(core_.Settle(lock));
  waiting_.clear();
  return capture;
}

absl::Status Checkpointer::Save(const Capture& capture) {
  return core_.disk->manifest.AddCheckpoint(capture.position, capture.state,
                                            core_.clock().Random());
}

absl::StatusOr<bool> Checkpointer::Tend() {
  // A large state is saved less often, so that checkpoints stay a small part of what is written.
  constexpr std::uint64_t kJournalBytesPerByte = 32;
  const std::lock_guard guard(mutex_);
  const Position last =
      waiting_.empty() ? core_.disk->manifest.NewestCheckpoint() : waiting_.back().position;
  Lock lock;
  RETURN_IF_ERROR(core_.Enter(lock, Access::kWrite));
  const storage::Journal& journal = *core_.journal;
  const std::uint64_t due =
      std::max(journal.segment_bytes() * 3 / 4, kJournalBytesPerByte * last_size_);
  if (journal.end() - last >= due) waiting_.push_back(Take());
  std::optional<Capture> ready;
  while (!waiting_.empty() && waiting_.front().position <= journal.durable() &&
         waiting_.front().sealed_end <= journal.flushed_seal()) {
    ready = std::move(waiting_.front());
    waiting_.pop_front();
  }
  lock.unlock();
  if (ready) RETURN_IF_ERROR(Save(*ready));
  return !waiting_.empty();
}

absl::Status Checkpointer::SaveNow() {
  const std::lock_guard guard(mutex_);
  ASSIGN_OR_RETURN(const Capture capture, TakeAndSettle());
  return Save(capture);
}

absl::Status Checkpointer::Cover(Position position) {
  const std::lock_guard guard(mutex_);
  if (core_.disk->manifest.CleanableEnd() >= position) return absl::OkStatus();
  ASSIGN_OR_RETURN(const Capture capture, TakeAndSettle());
  RETURN_IF_ERROR(Save(capture));
  return core_.disk->manifest.CleanableEnd() >= position ? absl::OkStatus() : Save(capture);
}

}  // namespace oncelog::engine
