// When a writer under kProcessKill wakes the read-only openers. Its frames can be read at once, and
// a system call for each would cost more than the append.
#ifndef ONCELOG_STORAGE_JOURNAL_RINGER_H_
#define ONCELOG_STORAGE_JOURNAL_RINGER_H_

#include <algorithm>
#include <chrono>
#include <cstdint>

#include "oncelog/log.h"
#include "storage/journal/witness.h"

namespace oncelog::storage {

// A reader can write nothing, so the writer learns of it only from a ring that wakes it.
//
//   Of the last 100 rings   It rings for
//   none woke anybody       the first frame in each tick of the wall clock, which is 1 to 10 ms
//   one did                 each of a tick's first 1,000 frames, unless it rang within kPause
//
// Needs the store's lock.
class Ringer {
 public:
  // A reader that has found new frames must look again after so long, for those that had no ring.
  static constexpr std::chrono::microseconds kPause{100};

  // Under kPowerLoss it does nothing: frames are read once they are synced, and the witness rings.
  Ringer(const Witness& witness, Durability durability)
      : witness_(witness), most_frames_(durability == Durability::kProcessKill ? 1 : 0) {}

  // Call it after each frame that may give a poll records. `now` is the wall time in that frame.
  void NoteFrame(Timestamp now) {
    frames_ = now == tick_ ? frames_ + 1 : 1;
    tick_ = now;
    if (frames_ <= most_frames_) [[unlikely]]
      RingUnlessPausing();
  }

 private:
  static constexpr int kPatience = 100;
  // Each of these reads the fine clock, which would slow a writer at full speed.
  static constexpr std::uint64_t kMostFramesForListeners = 1000;

  [[gnu::noinline]] void RingUnlessPausing() {
    const os::Instant now = os::Now();
    if (now < paused_until_) return;
    paused_until_ = now + kPause;
    patience_ = witness_.Ring() > 0 ? kPatience : std::max(patience_ - 1, 0);
    most_frames_ = patience_ > 0 ? kMostFramesForListeners : 1;
  }

  const Witness& witness_;
  Timestamp tick_ = {};
  std::uint64_t frames_ = 0;  // In that tick.
  std::uint64_t most_frames_;
  int patience_ = 0;  // So many more rings may go unheard.
  os::Instant paused_until_ = {};
};

}  // namespace oncelog::storage

#endif  // ONCELOG_STORAGE_JOURNAL_RINGER_H_
