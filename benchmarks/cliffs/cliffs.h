// The rows of the section "cliffs": one job at one size and at ten times that. Each function is
// defined in the file of its name.
#ifndef ONCELOG_BENCHMARKS_CLIFFS_CLIFFS_H_
#define ONCELOG_BENCHMARKS_CLIFFS_CLIFFS_H_

#include <cstdint>
#include <functional>
#include <string>

#include "suite/section.h"

namespace oncelog::bench {

// What one step of a job costs among so many things. A cost that follows the step, and not what
// exists, is the same at both sizes; one that follows what exists is ten times as high.
struct Cliff {
  std::string name = {};   // Of its trials.
  std::string title = {};  // With a %s where the count goes.
  std::string unit = "us";
  std::int64_t count = 0;  // The larger of the two.
  // It is given the count, which is far smaller in a smoke run, and at least 2.
  std::function<double(const Setting&, std::int64_t)> cost = {};
  int rounds = 3;
};
void AddCliff(Section& section, const Cliff& cliff);

void AddConsumers(Section& section);
void AddSeeks(Section& section);
void AddUpkeep(Section& section);
void AddCounts(Section& section);

}  // namespace oncelog::bench

#endif  // ONCELOG_BENCHMARKS_CLIFFS_CLIFFS_H_
