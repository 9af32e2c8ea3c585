// Which faults strike a run, and where.
#ifndef ONCELOG_HARNESS_PLAN_H_
#define ONCELOG_HARNESS_PLAN_H_

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "harness/dice.h"
#include "oncelog/harness.h"

namespace oncelog::harness {

struct Injection {
  Fault fault = Fault::kKill;
  int at = 1;  // Counts the run's calls from 1, across restarts; for a disk fault, its operations.
};
using Plan = std::vector<Injection>;

inline bool StrikesDisk(Fault fault) {
  return fault == Fault::kDiskError || fault == Fault::kPowerCutInDisk;
}

// As "kKill@12,kTimeOut@30", or "clean".
std::string Spell(const Plan& plan);
std::optional<Plan> ParsePlan(const std::string& text);

// What the clean run shows of where faults can strike.
struct Points {
  struct Point {
    Call call = Call::kPoll;
    bool transaction_open = false;
  };
  std::vector<Point> calls = {};
  std::optional<int> calls_before_init = {};  // The first InitTransactions(), if there is one.
  std::set<TopicPartition> sources = {};  // The setup left records in them, and the app adds none.
  int disk_operations = 0;
  bool has_transactions = false;
  bool has_groups = false;
  bool time_stood_still = false;  // As far as the app read it.
};

// Each fault that is not skipped, at each point where it can have an effect.
std::vector<Injection> SingleFaults(const Points& points, const std::vector<Fault>& skip);

// Two to five of `singles`, which is not empty, some moved to strike the recovery from another.
Plan Combine(const std::vector<Injection>& singles, Dice& dice);

}  // namespace oncelog::harness

#endif  // ONCELOG_HARNESS_PLAN_H_
