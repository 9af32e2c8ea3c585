#include "cliffs/cliffs.h"

namespace oncelog::bench {

void AddCounts(Section& /*section*/) {}

}  // namespace oncelog::bench
