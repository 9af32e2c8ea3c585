// Fault::kAbortedInput: records that no reader of committed data may show.
#ifndef ONCELOG_HARNESS_ABORTED_INPUT_H_
#define ONCELOG_HARNESS_ABORTED_INPUT_H_

#include <set>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "oncelog/export.h"
#include "oncelog/log.h"

namespace oncelog::harness {

// The partitions that hold anything.
ONCELOG_API absl::StatusOr<std::set<TopicPartition>> FilledPartitions(Log& log);

// Appends copies of each partition's records in a transaction, and aborts that.
ONCELOG_API absl::Status AbortCopies(Log& log, const std::set<TopicPartition>& partitions);

}  // namespace oncelog::harness

#endif  // ONCELOG_HARNESS_ABORTED_INPUT_H_
