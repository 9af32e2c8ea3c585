#include "engine/callback_queue.h"

#include <utility>

#include "base/shortage.h"

namespace oncelog::engine {
namespace {

thread_local int callback_depth = 0;

}  // namespace

bool CallbackQueue::InCallback() { return callback_depth > 0; }

void CallbackQueue::Add(Ticket& ticket) {
  ONCELOG_INVARIANT(ticket.size() == 1);
  const os::Lock lock(mutex_);
  ++size_;
  added_.splice(added_.end(), ticket);
  if (!used_.empty()) ticket.splice(ticket.end(), used_, used_.begin());
}

void CallbackQueue::Run(bool wait) {
  const void* const self = os::ThisThread();
  const os::Lock lock(mutex_);
  while (wait && runner_ != nullptr && runner_ != self) runner_left_.Wait(mutex_);
  if (runner_ != nullptr && !(nests_ && runner_ == self)) {
    asked_again_ = true;
    return;
  }
  const void* const outer = std::exchange(runner_, self);
  do {
    taken_.splice(taken_.end(), added_);
    Ticket used;
    os::Without(mutex_, [&] { RunTaken(used); });
    used_.splice(used_.end(), used);
  } while (std::exchange(asked_again_, false));
  runner_ = outer;
  runner_left_.NotifyAll();
}

void CallbackQueue::RunTaken(Ticket& used) {
  while (!taken_.empty()) {
    Entry& entry = taken_.front();
    const bool failed = progress_.failed();  // First, since only then is the next answer final.
    const bool durable = progress_.HasReached({entry.position});
    if (!durable && !failed) return;
    used.splice(used.end(), taken_, taken_.begin());
    --size_;
    const auto give = [&](auto& answer) {
      auto done = std::exchange(answer.done, nullptr);
      if (durable) return done(std::move(answer.result));
      const absl::Status unknown = progress_.UnknownOutcome();
      done(entry.is_change ? unknown : Unconfirmed(unknown));
    };
    ++callback_depth;
    // The host's own lack of memory must not end this thread.
    HadMemoryFor([&] { std::visit(give, entry.answer); });
    --callback_depth;
  }
}

}  // namespace oncelog::engine
