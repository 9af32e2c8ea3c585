// Raising partitions' starts. The cleaner frees the space later.
#ifndef ONCELOG_ENGINE_TRIMMING_H_
#define ONCELOG_ENGINE_TRIMMING_H_

#include "engine/core.h"

namespace oncelog::engine {

// As Backend::DeleteBefore().
absl::Status DeleteBefore(Core& core, const TopicPartition& partition, Offset offset);

// Deletes what each topic's retention, by time and by size, no longer covers.
absl::Status ApplyRetention(Core& core);

}  // namespace oncelog::engine

#endif  // ONCELOG_ENGINE_TRIMMING_H_
