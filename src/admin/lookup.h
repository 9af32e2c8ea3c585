// Finding the topic, partitions, offsets and groups that an operator names. An error says what is
// missing, and which command lists what there is.
#ifndef ONCELOG_ADMIN_LOOKUP_H_
#define ONCELOG_ADMIN_LOOKUP_H_

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "admin/requests.h"
#include "oncelog/backend.h"
#include "oncelog/export.h"

namespace oncelog::admin {

// As Backend::OptionsOf(), with the tool's advice for an unknown topic.
ONCELOG_API absl::StatusOr<TopicOptions> OptionsOf(Backend& log, const std::string& topic);

// The one that `only` names, or else all the topic's partitions.
ONCELOG_API absl::StatusOr<std::vector<TopicPartition>> PartitionsOf(Backend& log,
                                                                     const std::string& topic,
                                                                     std::optional<int> only = {});

// The offset that `place` stands for, or the partition's start if `place` is empty.
// Errors: kOffsetOutOfRange, with the offsets that there are.
ONCELOG_API absl::StatusOr<Offset> OffsetAt(Backend& log, const TopicPartition& partition,
                                            const Place& place);

// The one that `only` names, or all if that is empty. Errors: absl::NotFoundError().
ONCELOG_API absl::StatusOr<std::vector<std::string>> GroupsOf(Backend& log,
                                                              const std::string& only);

}  // namespace oncelog::admin

#endif  // ONCELOG_ADMIN_LOOKUP_H_
