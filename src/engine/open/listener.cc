#include "engine/open/listener.h"

#include <algorithm>
#include <utility>

#include "storage/journal/ringer.h"

namespace oncelog::engine {

void Listener::Wait(os::Signal& signal, os::Instant deadline) {
  const Follower::Reach reach = follower_.reach();
  deadline = std::min(deadline, context_.clock().Now() + kLookEvery);
  const os::Lock lock(mutex_);
  if (context_.closed) return;
  if (holder_ == nullptr) holder_ = &signal;
  if (holder_ == &signal) return Listen(signal, reach, deadline);
  const auto place = others_.insert(others_.end(), &signal);
  os::Without(mutex_, [&] { context_.clock().Wait(signal, deadline); });
  others_.erase(place);
}

void Listener::Listen(os::Signal& signal, Follower::Reach reach, os::Instant deadline) {
  os::Clock& clock = context_.clock();
  const os::Instant now = clock.Now();
  // If the witness was lost, the next writer makes another.
  const bool is_stale = witness_.is_silent() || now - mapped_at_ >= std::chrono::seconds(1);
  if (is_stale && context_.options.use_mmap) {
    witness_ = storage::WitnessBell(context_.files.directory);
    mapped_at_ = now;
    wrong_word_.reset();
  }
  if (std::exchange(end_, reach.end) != reach.end) moved_at_ = now;
  const os::Instant pause_ends = moved_at_ + storage::Ringer::kPause;
  if (now < pause_ends) deadline = std::min(deadline, pause_ends);

  // A word that is still wrong after another look is that of a damaged or replaced witness.
  const std::uint32_t word = storage::WitnessBell::WordFor(reach.witnessed);
  if (witness_.is_silent() || word == wrong_word_) {
    return os::Without(mutex_, [&] { clock.Wait(signal, deadline); });
  }
  const storage::WitnessBell kept = witness_;  // Stop() may come meanwhile.
  const bool slept =
      os::Without(mutex_, [&] { return clock.Listen(signal, kept.bell(), word, deadline); });
  if (!slept) wrong_word_ = word;
}

// Whoever is woken here may end without another wait, so each poll that leaves tries again.
void Listener::Leave(const os::Signal& signal) {
  if (context_.forked()) return;
  const os::Lock lock(mutex_);
  if (holder_ == &signal) holder_ = nullptr;
  if (holder_ == nullptr && !others_.empty()) others_.front()->Notify();
}

void Listener::Stop() {
  const os::Lock lock(mutex_);
  witness_ = {};
}

}  // namespace oncelog::engine
