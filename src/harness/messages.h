// Reading a topic whose partitions are already known.
#ifndef ONCELOG_HARNESS_MESSAGES_H_
#define ONCELOG_HARNESS_MESSAGES_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "oncelog/harness.h"

namespace oncelog::harness {

// As ReadAll().
absl::StatusOr<std::vector<Message>> ReadPartitions(Backend& backend, const std::string& topic,
                                                    int partitions);

}  // namespace oncelog::harness

#endif  // ONCELOG_HARNESS_MESSAGES_H_
