#include "shapes/shapes.h"

namespace oncelog::bench {

void AddReads(Section& /*section*/) {}

}  // namespace oncelog::bench
