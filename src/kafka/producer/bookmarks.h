// Bookmarks are records in partition 0 of a compacted topic, with the name as key. A group's
// offsets would not do, because they expire.
#ifndef ONCELOG_KAFKA_PRODUCER_BOOKMARKS_H_
#define ONCELOG_KAFKA_PRODUCER_BOOKMARKS_H_

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "kafka/cluster/cluster.h"

namespace oncelog::kafka {

inline constexpr int kBookmarkPartition = 0;

absl::Status CheckBookmark(const Settings& settings, std::string_view name, std::string_view value);

// Creates the topic if it is missing, and refuses one that would lose bookmarks.
absl::Status EnsureBookmarkTopic(Cluster& cluster, Deadline deadline);

// Waits for the transactions that are open in the topic: Kafka answers a commit before it shows it.
absl::StatusOr<std::optional<std::string>> ReadBookmark(const std::shared_ptr<Cluster>& cluster,
                                                        std::string_view name);

}  // namespace oncelog::kafka

#endif  // ONCELOG_KAFKA_PRODUCER_BOOKMARKS_H_
