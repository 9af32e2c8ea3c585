// Making Messages, for the harness itself.
#ifndef ONCELOG_HARNESS_MESSAGES_H_
#define ONCELOG_HARNESS_MESSAGES_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "oncelog/harness.h"

namespace oncelog::harness {

ONCELOG_API Message CopyOf(const Record& record);

// As ReadAll(), for a topic whose partitions are already known.
absl::StatusOr<std::vector<Message>> ReadPartitions(Backend& backend, const std::string& topic,
                                                    int partitions);

}  // namespace oncelog::harness

#endif  // ONCELOG_HARNESS_MESSAGES_H_
