// The rows of the section "shapes": the work that services really do, and logs built for speed.
// Each function is defined in the file of its name.
#ifndef ONCELOG_BENCHMARKS_SHAPES_SHAPES_H_
#define ONCELOG_BENCHMARKS_SHAPES_SHAPES_H_

#include "suite/section.h"

namespace oncelog::bench {

void AddReads(Section& section);
void AddColdReads(Section& section);
void AddHeaders(Section& section);
void AddWakeUp(Section& section);
void AddStalls(Section& section);

}  // namespace oncelog::bench

#endif  // ONCELOG_BENCHMARKS_SHAPES_SHAPES_H_
