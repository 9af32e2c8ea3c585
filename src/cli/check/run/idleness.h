// When a program that has gone quiet counts as idle. No I/O.
//
// Nothing shows for certain that it has done all it will. So the less its offsets, fetches and
// output say so, the longer it must have been quiet.

#ifndef ONCELOG_CLI_CHECK_RUN_IDLENESS_H_
#define ONCELOG_CLI_CHECK_RUN_IDLENESS_H_

#include "oncelog/types.h"

namespace oncelog::cli::check {

struct Signs {
  bool has_fetched_all = false;
  bool has_committed_all = false;
  bool has_records_in_hand = false;
  bool has_transaction_open = false;
  bool groups_are_settled = false;
  bool lacks_records = false;  // That the first clean run has.
  bool had_fault = false;      // Without one, those may only follow the portions.

  // If not, it is still starting, is in the middle of something, or has given up.
  bool seem_done() const {
    const bool is_behind = had_fault && lacks_records && !has_committed_all;
    return has_fetched_all && !has_transaction_open && !is_behind;
  }
};

inline Duration ShortestQuiet(Duration patience) { return patience / 4; }

inline Duration QuietNeeded(const Signs& signs, Duration patience) {
  if (!signs.seem_done()) return 6 * patience;
  const bool all_agree = signs.has_committed_all && !signs.has_records_in_hand &&
                         signs.groups_are_settled && !signs.lacks_records;
  return all_agree ? ShortestQuiet(patience) : patience;
}

}  // namespace oncelog::cli::check

#endif  // ONCELOG_CLI_CHECK_RUN_IDLENESS_H_
