#include "cliffs/cliffs.h"

namespace oncelog::bench {

void AddUpkeep(Section& /*section*/) {}

}  // namespace oncelog::bench
