#include "shapes/shapes.h"

namespace oncelog::bench {

void AddWakeUp(Section& /*section*/) {}

}  // namespace oncelog::bench
