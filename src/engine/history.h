// Telling whether an offset that was kept elsewhere still means what it did. As Backend's calls.
#ifndef ONCELOG_ENGINE_HISTORY_H_
#define ONCELOG_ENGINE_HISTORY_H_

#include <optional>
#include <string>
#include <string_view>

#include "engine/core.h"

namespace oncelog::engine {

absl::StatusOr<std::string> HistoryAt(Core& core, const TopicPartition& partition, Offset offset);
absl::StatusOr<Continuity> CheckHistory(Core& core, const TopicPartition& partition, Offset offset,
                                        std::string_view token);
absl::StatusOr<std::optional<Offset>> DivergedAt(Core& core, const TopicPartition& partition,
                                                 Offset offset, std::string_view token);
absl::Status DeleteBeforeIfSame(Core& core, const TopicPartition& partition, Offset offset,
                                std::string_view token);

}  // namespace oncelog::engine

#endif  // ONCELOG_ENGINE_HISTORY_H_
