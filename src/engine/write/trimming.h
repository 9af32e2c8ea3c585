// Raising partitions' starts. The cleaner frees the space later.
#ifndef ONCELOG_ENGINE_WRITE_TRIMMING_H_
#define ONCELOG_ENGINE_WRITE_TRIMMING_H_

#include <optional>

#include "engine/store.h"

namespace oncelog::engine {

// As Backend::DeleteBefore(). With `stream`, it refuses a partition that is another by now.
absl::Status DeleteBefore(Store& store, const TopicPartition& partition, Offset offset,
                          std::optional<StreamId> stream = {});

// Deletes what each topic's retention, by time and by size, no longer covers.
absl::Status ApplyRetention(Store& store);

}  // namespace oncelog::engine

#endif  // ONCELOG_ENGINE_WRITE_TRIMMING_H_
