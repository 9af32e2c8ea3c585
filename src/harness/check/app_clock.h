// The time of day that an app reads in a check. No I/O.
#ifndef ONCELOG_HARNESS_CHECK_APP_CLOCK_H_
#define ONCELOG_HARNESS_CHECK_APP_CLOCK_H_

#include <algorithm>
#include <chrono>

#include "oncelog/types.h"

namespace oncelog::harness {

// A fault makes an app wait, and an app that then read a later time would write other records than
// in the clean run, and be right to. So this clock is the engine's, less the waits that faults
// cause.
class AppClock {
 public:
  // `stood_still`: whether the clean run read no time but `start`. The app then has no wait of
  // its own that matters, so even those are left out, until it insists for a minute.
  AppClock(Timestamp start, bool stood_still)
      : start_(start), patience_(stood_still ? std::chrono::minutes(1) : Duration()) {}

  void NoteWait(Duration time, bool is_due_to_fault) {
    const Duration ignored = is_due_to_fault ? time : std::min(time, patience_);
    if (!is_due_to_fault) patience_ -= ignored;
    behind_ += ignored;
  }

  // How far the app has seen time move, when the engine's clock shows `engines`.
  Duration Elapsed(Timestamp engines) const { return engines - behind_ - start_; }
  void SetElapsed(Duration elapsed, Timestamp engines) { behind_ = engines - start_ - elapsed; }

  Timestamp Read(Timestamp engines) {
    const Timestamp now = engines - behind_;
    has_moved_ |= now != start_;
    return now;
  }

  // Whether each Read() gave the time at which the run started.
  bool stood_still() const { return !has_moved_; }

 private:
  Timestamp start_;
  Duration patience_;
  Duration behind_ = {};
  bool has_moved_ = false;
};

}  // namespace oncelog::harness

#endif  // ONCELOG_HARNESS_CHECK_APP_CLOCK_H_
