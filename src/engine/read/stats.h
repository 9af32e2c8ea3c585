// What a log reports about itself.
#ifndef ONCELOG_ENGINE_READ_STATS_H_
#define ONCELOG_ENGINE_READ_STATS_H_

#include "engine/store.h"

namespace oncelog::engine {

absl::StatusOr<LogStats> GatherStats(Store& store);

}  // namespace oncelog::engine

#endif  // ONCELOG_ENGINE_READ_STATS_H_
