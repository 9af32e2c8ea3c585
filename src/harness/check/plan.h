// What befalls one run: its faults, when the world acts, and how the app's tasks interleave.
#ifndef ONCELOG_HARNESS_CHECK_PLAN_H_
#define ONCELOG_HARNESS_CHECK_PLAN_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "oncelog/harness.h"

namespace oncelog::harness {

// What a fault's place is counted in, from 1 and across restarts.
enum class Counter : std::uint8_t {
  kCalls,    // Those that a Call names.
  kDisk,     // Its operations.
  kMoments,  // The returns of all the app's calls of the log, and its crash points.
};
inline constexpr int kCounters = 3;
Counter CounterOf(Fault fault);

struct Injection {
  Fault fault = Fault::kKill;
  int at = 1;
  // `at` counts from where the plan's previous fault struck, and this one strikes at its first
  // chance from there on.
  bool follows = false;
};

struct Plan {
  std::vector<Injection> faults = {};

  // The first of Scenario::meanwhile that does not come before the app starts, from 1; 0 if all do.
  // Each of the rest comes at the next of `cues`, which are moments, or else when the app ends.
  int late_from = 0;
  std::vector<int> cues = {};

  int order = 0;  // These two make a TaskOrder.
  int handover = 0;

  bool one_by_one = false;  // Each poll gives one record. It is no fault, and is never spelled.

  bool is_clean() const;
  Plan With(Injection injection) const;
};

// As "kKill@12,kTimeOut@30", "kKill@12,kTimeOut+2" if it follows,
// "late@1,step@7,order@2,handover@5,kKill@12", or "clean".
std::string Spell(const Plan& plan);
std::optional<Plan> ParsePlan(const std::string& text);

}  // namespace oncelog::harness

#endif  // ONCELOG_HARNESS_CHECK_PLAN_H_
