#include "shapes/shapes.h"

namespace oncelog::bench {

void AddStalls(Section& /*section*/) {}

}  // namespace oncelog::bench
