// What is measured. Each section is defined in the file of its name.
#ifndef ONCELOG_BENCHMARKS_SECTIONS_H_
#define ONCELOG_BENCHMARKS_SECTIONS_H_

#include <vector>

#include "suite/section.h"

namespace oncelog::bench {

Section CoreSection();
Section FurtherSection();
Section ShapesSection();
Section CliffsSection();
Section ReportsSection();
Section ScaleSection();
Section StateSection();
Section ChronicleSection();
Section KafkaSection();
Section BrokerSection();

// In the order in which they run. "harness" has no trials: harness.cc uses BENCHMARK().
inline std::vector<Section> AllSections() {
  return {CoreSection(),    FurtherSection(), ShapesSection(),    CliffsSection(),
          ReportsSection(), ScaleSection(),   StateSection(),     ChronicleSection(),
          KafkaSection(),   BrokerSection(),  {.name = "harness"}};
}

}  // namespace oncelog::bench

#endif  // ONCELOG_BENCHMARKS_SECTIONS_H_
