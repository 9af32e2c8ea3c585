#include "shapes/shapes.h"

#include "sections.h"

namespace oncelog::bench {

Section ShapesSection() {
  Section section{.name = "shapes"};
  AddReads(section);
  AddColdReads(section);
  AddHeaders(section);
  AddWakeUp(section);
  AddStalls(section);
  return section;
}

}  // namespace oncelog::bench
