// What a log reports about itself.
#ifndef ONCELOG_ENGINE_STATS_H_
#define ONCELOG_ENGINE_STATS_H_

#include "engine/core.h"
#include "engine/transactions.h"

namespace oncelog::engine {

absl::StatusOr<LogStats> GatherStats(Core& core, const Transactions& transactions);

}  // namespace oncelog::engine

#endif  // ONCELOG_ENGINE_STATS_H_
