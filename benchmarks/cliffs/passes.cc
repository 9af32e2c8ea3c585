#include "cliffs/passes.h"

#include <algorithm>
#include <chrono>
#include <ctime>
#include <limits>
#include <thread>

#include "stores/log_store.h"
#include "suite/measure.h"

namespace oncelog::bench {
namespace {

// The processor time of a call of Maintain() in which every periodic job is due.
double MaintainWhenDue(const Setting& setting, Log& log) {
  Must(log.Sync());
  Pause(setting, 1.01);
  const double start = Now();
  const double cost = CpuMicrosEach(1, [&] { Must(log.Maintain()); });
  Pause(setting, Now() - start - 1);  // The cleaner rests for as long as it has worked.
  return cost;
}

}  // namespace

LogOptions Unattended(const Setting& setting) {
  LogOptions options = OptionsFor(setting, false);
  options.background_threads = false;
  return options;
}

double CpuMicrosEach(std::int64_t steps, const std::function<void()>& work) {
  const std::clock_t start = std::clock();
  work();
  return 1e6 * Ratio(std::clock() - start, CLOCKS_PER_SEC) / static_cast<double>(steps);
}

void Pause(const Setting& setting, double seconds) {
  if (!setting.smoke) std::this_thread::sleep_for(std::chrono::duration<double>(seconds));
}

void Settle(const Setting& setting, Log& log) { MaintainWhenDue(setting, log); }

double CostOfPass(const Setting& setting, Log& log, const std::function<void()>& change) {
  double least = std::numeric_limits<double>::max();
  for (int pass = 0; pass < 3; ++pass) {
    change();
    least = std::min(least, MaintainWhenDue(setting, log));
  }
  return least;
}

}  // namespace oncelog::bench
