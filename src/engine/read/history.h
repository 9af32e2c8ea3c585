// Telling whether an offset that was kept elsewhere still means what it did. As Backend's calls.
#ifndef ONCELOG_ENGINE_READ_HISTORY_H_
#define ONCELOG_ENGINE_READ_HISTORY_H_

#include <optional>
#include <string>
#include <string_view>

#include "engine/store.h"

namespace oncelog::engine {

absl::StatusOr<std::string> HistoryAt(Store& store, const TopicPartition& partition, Offset offset);
absl::StatusOr<Continuity> CheckHistory(Store& store, const TopicPartition& partition,
                                        Offset offset, std::string_view token);
absl::StatusOr<std::optional<Offset>> DivergedAt(Store& store, const TopicPartition& partition,
                                                 Offset offset, std::string_view token);

// The first half of DeleteBeforeIfSame(): refuses a history that differs. While a log is open, a
// partition's past changes only by its being replaced, so the answer holds as long as the partition
// has the stream that is returned. None for an empty token.
absl::StatusOr<std::optional<StreamId>> CheckSame(Store& store, const TopicPartition& partition,
                                                  Offset offset, std::string_view token);

}  // namespace oncelog::engine

#endif  // ONCELOG_ENGINE_READ_HISTORY_H_
