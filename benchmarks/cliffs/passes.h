// Instruments for what a log does by itself.
#ifndef ONCELOG_BENCHMARKS_CLIFFS_PASSES_H_
#define ONCELOG_BENCHMARKS_CLIFFS_PASSES_H_

#include <cstdint>
#include <functional>

#include "oncelog/log.h"
#include "suite/section.h"

namespace oncelog::bench {

// Under kProcessKill and without threads, so that all the work is the caller's.
LogOptions Unattended(const Setting& setting);

// The microseconds of processor time that the process uses while `work` runs, for each of `steps`.
double CpuMicrosEach(std::int64_t steps, const std::function<void()>& work);

// Lets `seconds` pass, but none in a smoke run.
void Pause(const Setting& setting, double seconds);

// Calls Maintain() until the log has caught up with what was written.
void Settle(const Setting& setting, Log& log);

// The least processor time, in microseconds, of three calls of Maintain() in which every periodic
// job is due. `change` comes before each.
double CostOfPass(const Setting& setting, Log& log, const std::function<void()>& change = [] {});

}  // namespace oncelog::bench

#endif  // ONCELOG_BENCHMARKS_CLIFFS_PASSES_H_
