#include "harness/check/pace.h"

#include <algorithm>
#include <chrono>
#include <utility>

namespace oncelog::harness {

Pace::Pace(Machine& machine, bool stood_still, bool freezes)
    : machine_(machine), app_clock_(noted_time_, stood_still), freezes_(freezes) {}

Duration Pace::ExchangeElapsed(Duration elapsed) {
  NoteTime();
  const Duration before = app_clock_.Elapsed(noted_time_);
  app_clock_.SetElapsed(elapsed, noted_time_);
  return before;
}

void Pace::NoteTime() {
  const Timestamp before = std::exchange(noted_time_, machine_.clock().WallTime());
  const Duration waited = noted_time_ - before;
  if (!struck_.empty()) {
    app_clock_.NoteWait(waited, /*is_due_to_fault=*/true);
    if (waited > Duration::zero()) Freeze();
    return;
  }
  const Duration frozen = std::min(waited, frozen_for_);
  frozen_for_ -= frozen;
  froze_a_wait_ |= frozen > Duration::zero();
  app_clock_.NoteWait(frozen, /*is_due_to_fault=*/true);
  app_clock_.NoteWait(waited - frozen, /*is_due_to_fault=*/false);
}

void Pace::Freeze() {
  if (freezes_) frozen_for_ = std::chrono::minutes(1);
}

bool Pace::Thaw() {
  NoteTime();
  frozen_for_ = {};
  return std::exchange(froze_a_wait_, false);
}

void Pace::NoteFault() {
  NoteTime();
  Freeze();
  for (const TransactionInfo& open : machine_.OpenTransactions()) struck_.insert(open.id);
}

void Pace::FollowTransactions() {
  if (struck_.empty()) return;
  const std::set<TransactionId> before = std::exchange(struck_, {});
  for (const TransactionInfo& open : machine_.OpenTransactions()) {
    if (before.contains(open.id)) struck_.insert(open.id);
  }
  std::erase_if(orphans_, [&](TransactionId id) { return !struck_.contains(id); });
}

void Pace::NoteDeath(const std::set<TransactionId>& transactions) {
  NoteFault();
  for (const TransactionInfo& open : machine_.OpenTransactions()) {
    if (open.state == TransactionState::kOpen && transactions.contains(open.id)) {
      orphans_.insert(open.id);
    }
  }
}

void Pace::TimeOutOrphans() {
  for (const TransactionId id : std::exchange(orphans_, {})) machine_.Abort(id);
  FollowTransactions();
}

// Polls that do not wait take no time, so an app that spins would never see a timeout.
void Pace::NoteCall(Call call) {
  constexpr int kPollsBeforeTimePasses = 1000;
  polls_in_a_row_ = call == Call::kPoll ? polls_in_a_row_ + 1 : 0;
  if (polls_in_a_row_ > kPollsBeforeTimePasses) machine_.Advance(std::chrono::seconds(1));
  NoteTime();
}

// Nor would one that sleeps between its calls, in real time.
bool Pace::NoteSpin(bool beside_stalled) {
  if (!IsHeldUp(beside_stalled)) return false;
  machine_.Advance(std::chrono::seconds(5));
  NoteTime();
  FollowTransactions();
  return true;
}

// A stalled instance's timers cut each wait short, and so may the app. The transaction in the way
// must get to time out all the same, and those waits must not use up the app's limit.
bool Pace::NoteWait(bool beside_stalled) {
  constexpr Duration kStride(100);
  if (IsHeldUp(beside_stalled)) machine_.clock().Advance(kStride);
  NoteTime();
  FollowTransactions();
  if (beside_stalled && noted_time_ - counted_wait_ < kStride) return false;
  counted_wait_ = noted_time_;
  return true;
}

}  // namespace oncelog::harness
