#include "engine/completions.h"

#include <algorithm>
#include <iterator>

#include "base/shortage.h"
#include "oncelog/limits.h"

namespace oncelog::engine {

absl::Status Completions::CheckRoom() {
  const storage::Journal& journal = *core_.journal;
  if (!journal.IsOverrun() && waiting_.size() < limits::kQueuedCalls) {
    ReserveSlot();
    return absl::OkStatus();
  }
  core_.alarm(Job::kSync).Wake();
  return Fail(Error::kUnavailable,
              "%d calls and %d bytes are waiting for the disk; retry when some have completed",
              waiting_.size(), journal.unsynced_bytes());
}

bool Completions::TakeDue() {
  due_.clear();
  next_due_ = 0;
  const Lock lock = core_.Acquire();
  if (waiting_.empty()) return false;
  durable_ = core_.journal->durable();
  if (!core_.journal->failure().ok()) failure_ = core_.UnknownOutcome();
  const auto end = std::partition_point(waiting_.begin(), waiting_.end(), [&](const auto& entry) {
    return entry.position <= durable_ || !failure_.ok();
  });
  // Of the two parts, the later is usually the shorter. Once that is synced too, or the log is
  // closed, it is empty and needs no memory.
  if (!HadMemoryFor([&] { due_.reserve(waiting_.end() - end); })) return false;
  std::move(end, waiting_.end(), std::back_inserter(due_));
  waiting_.erase(end, waiting_.end());
  std::swap(waiting_, due_);
  return !due_.empty();
}

void Completions::Run(bool wait) {
  std::unique_lock runner(runner_mutex_, std::try_to_lock);
  if (!runner && !wait) return;
  if (!runner) runner.lock();
  const CallbackScope scope;
  for (bool taken = false; next_due_ < due_.size() || (!std::exchange(taken, true) && TakeDue());) {
    Completion completion = std::move(due_[next_due_++]);
    const bool durable = completion.position <= durable_;
    const auto give = [&]<typename Result>(Answer<Result>& answer) {
      constexpr bool kOnlyRead = std::is_same_v<Result, absl::StatusOr<Sequence>>;
      if (!durable) answer.result = kOnlyRead ? Core::Unconfirmed(failure_) : failure_;
      answer.done(std::move(answer.result));
    };
    // The host's own lack of memory must not end this thread.
    HadMemoryFor([&] { std::visit(give, completion.answer); });
  }
}

}  // namespace oncelog::engine
