#include "cliffs/cliffs.h"

namespace oncelog::bench {

void AddSeeks(Section& /*section*/) {}

}  // namespace oncelog::bench
