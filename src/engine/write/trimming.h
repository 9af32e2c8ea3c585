// Raising partitions' starts. The cleaner frees the space later.
#ifndef ONCELOG_ENGINE_WRITE_TRIMMING_H_
#define ONCELOG_ENGINE_WRITE_TRIMMING_H_

#include <optional>

#include "engine/store.h"

namespace oncelog::engine {

// As Backend::DeleteBefore(). With `stream`, it refuses a partition that is another by now.
absl::Status DeleteBefore(Store& store, const TopicPartition& partition, Offset offset,
                          std::optional<StreamId> stream = {});

// Raises the start, as far as readers see the partition stable.
absl::Status Trim(WriteAccess& log, const state::Partition& partition, Offset start);

}  // namespace oncelog::engine

#endif  // ONCELOG_ENGINE_WRITE_TRIMMING_H_
