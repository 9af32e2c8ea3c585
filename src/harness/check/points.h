// What a run shows of where faults can strike.
#ifndef ONCELOG_HARNESS_CHECK_POINTS_H_
#define ONCELOG_HARNESS_CHECK_POINTS_H_

#include <cstddef>
#include <optional>
#include <set>
#include <vector>

#include "oncelog/harness.h"

namespace oncelog::harness {

struct Points {
  struct CallPoint {
    Call call = Call::kPoll;
    bool transaction_open = false;  // Known only from a run without faults.
    std::size_t polled = 0;         // The records that a consumer got.
    bool behind_orphan = false;     // A dead instance's transaction was open.
    bool after_handover = false;
    bool opens_host_call = false;  // Unlike a Producer's own retry, say.
    int instance = 0;
  };
  struct Moment {
    bool is_crash_point = false;
    std::size_t steps_to_come = 0;  // Of Scenario::meanwhile.
    bool after_handover = false;
  };

  // One for each point of the three counters.
  std::vector<CallPoint> calls = {};
  std::vector<Moment> moments = {};
  int disk_operations = 0;

  int choices = 0;                            // Among the app's tasks.
  std::optional<int> calls_before_init = {};  // The first InitTransactions(), if there is one.
  bool has_transactions = false;
  bool has_groups = false;
  bool time_stood_still = false;  // As far as the app read it.
  std::set<TopicPartition> written = {};
  std::set<TopicPartition> read = {};
};

}  // namespace oncelog::harness

#endif  // ONCELOG_HARNESS_CHECK_POINTS_H_
