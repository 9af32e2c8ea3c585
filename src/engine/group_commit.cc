#include "engine/group_commit.h"

#include <utility>

namespace oncelog::engine {

void GroupCommit::Follow(os::BusyMutex& mutex, format::Position position) {
  Queue& queue = queues_[position <= covered_ ? current_ : 1 - current_];
  const std::uint32_t turn = queue.turn;
  ++queue.sleepers;
  mutex.unlock();
  queue.turn.WaitWhile(turn);
}

void GroupCommit::Lead(os::BusyMutex& mutex) {
  busy_ = true;
  covered_ = UINT64_MAX;
  const int& joined = queues_[current_].sleepers;
  for (int seen = -1; joined < expected_ && joined != seen;) {
    seen = joined;
    os::Without(mutex, os::Yield);
  }
}

void GroupCommit::Finish(os::BusyMutex& mutex, bool everyone) {
  Queue& done = queues_[current_];
  current_ = 1 - current_;
  Queue& next = queues_[current_];
  busy_ = false;
  const int covered = std::exchange(done.sleepers, 0);
  const int waiting = next.sleepers;
  expected_ = covered + waiting;
  ++done.turn;
  ++next.turn;
  mutex.unlock();
  if (covered > 0) done.turn.WakeAll();
  if (waiting > 0) everyone ? next.turn.WakeAll() : next.turn.WakeOne();
}

}  // namespace oncelog::engine
