#include "cliffs/cliffs.h"

namespace oncelog::bench {

void AddConsumers(Section& /*section*/) {}

}  // namespace oncelog::bench
