// How time passes in a run, and which transactions an app may be waiting out.
#ifndef ONCELOG_HARNESS_CHECK_PACE_H_
#define ONCELOG_HARNESS_CHECK_PACE_H_

#include <set>

#include "harness/check/app_clock.h"
#include "harness/machine.h"

namespace oncelog::harness {

class Pace {
 public:
  // From the app's first start on. `stood_still` is as for AppClock. With `freezes`, the app's
  // clock stops from a fault to the end of that life, or until the app has waited for a minute.
  Pace(Machine& machine, bool stood_still, bool freezes);

  Timestamp TimeForApp(Timestamp now) { return app_clock_.Read(now); }
  bool stood_still() const { return app_clock_.stood_still(); }
  // Sets how far the app has seen time move, and returns what that was.
  Duration ExchangeElapsed(Duration elapsed);

  // The transactions that are open now are struck: until they end, a wait may be the fault's doing.
  void NoteFault();
  // As a life ends. Returns whether the app's clock stood still for a wait that may have been its
  // own.
  bool Thaw();
  // After anything that may have ended a transaction.
  void FollowTransactions();

  // Those of an instance's `transactions` that are open, and will time out, become orphans.
  void NoteDeath(const std::set<TransactionId>& transactions);
  bool has_orphans() const { return !orphans_.empty(); }
  void TimeOutOrphans();

  // In these, `beside_stalled` says that another instance is stalled, perhaps in a transaction.

  // Before each call that a Call names.
  void NoteCall(Call call);
  // The app has long done nothing but ask. Returns whether time passed for that.
  bool NoteSpin(bool beside_stalled);
  // A call of the log has waited. Returns whether that counts towards the app's limit.
  bool NoteWait(bool beside_stalled);

 private:
  bool IsHeldUp(bool beside_stalled) const {
    return has_orphans() || (beside_stalled && !struck_.empty());
  }
  void NoteTime();
  void Freeze();

  Machine& machine_;
  Timestamp noted_time_ = machine_.clock().WallTime();
  Timestamp counted_wait_ = {};
  AppClock app_clock_;
  const bool freezes_;
  Duration frozen_for_ = {};
  bool froze_a_wait_ = false;
  int polls_in_a_row_ = 0;
  std::set<TransactionId> struck_;
  std::set<TransactionId> orphans_;  // Some of those.
};

}  // namespace oncelog::harness

#endif  // ONCELOG_HARNESS_CHECK_PACE_H_
