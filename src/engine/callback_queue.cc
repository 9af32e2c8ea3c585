#include "engine/callback_queue.h"

#include <utility>

#include "base/shortage.h"

namespace oncelog::engine {
namespace {

thread_local int callback_depth = 0;

}  // namespace

bool CallbackQueue::InCallback() { return callback_depth > 0; }

void CallbackQueue::Add(Strand& strand, Ticket& ticket) {
  ONCELOG_INVARIANT(ticket.size() == 1);
  const os::Lock lock(mutex_);
  ++strand.size_;
  strand.added_.splice(strand.added_.end(), ticket);
  busy_.splice(busy_.end(), strand.idle_node_);
  if (!used_.empty()) ticket.splice(ticket.end(), used_, used_.begin());
}

void CallbackQueue::Run(Strand& strand, bool wait) {
  const os::Lock lock(mutex_);
  while (wait && strand.runner_ != nullptr && strand.runner_ != os::ThisThread()) {
    runner_left_.Wait(mutex_);
  }
  if (strand.idle_node_.empty()) Drain(strand);
}

void CallbackQueue::RunAll() {
  const os::Lock lock(mutex_);
  // The list changes while callbacks run, so it is rotated and not iterated.
  for (std::size_t left = busy_.size(); left > 0 && !busy_.empty(); --left) {
    busy_.splice(busy_.end(), busy_, busy_.begin());
    Drain(*busy_.back());
  }
}

void CallbackQueue::Drain(Strand& strand) {
  const void* const outer = strand.runner_;
  if (outer != nullptr && !(strand.nests_ && outer == os::ThisThread())) {
    strand.asked_again_ = true;
    return;
  }
  strand.runner_ = os::ThisThread();
  do {
    strand.asked_again_ = false;
    strand.taken_.splice(strand.taken_.end(), strand.added_);
    Ticket used;
    os::Without(mutex_, [&] { RunTaken(strand, used); });
    used_.splice(used_.end(), used);
  } while (strand.asked_again_);
  if (outer != nullptr) return;
  strand.runner_ = nullptr;
  if (strand.size_ == 0) strand.idle_node_.splice(strand.idle_node_.end(), busy_, strand.node_);
  runner_left_.NotifyAll();
}

void CallbackQueue::RunTaken(Strand& strand, Ticket& used) {
  while (!strand.taken_.empty()) {
    Entry& entry = strand.taken_.front();
    const bool failed = progress_.failed();  // First, since only then is the next answer final.
    const bool durable = progress_.HasReached({entry.position});
    if (!durable && !failed) return;
    used.splice(used.end(), strand.taken_, strand.taken_.begin());
    --strand.size_;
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
