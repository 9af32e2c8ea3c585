// A broker's refusal of a record for what it holds. The whole batch of that record goes with it.
#ifndef ONCELOG_KAFKA_RECORD_REFUSALS_H_
#define ONCELOG_KAFKA_RECORD_REFUSALS_H_

#include "absl/status/status.h"
#include "kafka/handles.h"

namespace oncelog::kafka {

// kInvalidArgument with the cure, if the error of `message` says that a record of its batch is not
// valid; OK for any other error. `before_1970`: whether that batch may hold such a timestamp.
absl::Status InvalidRecordOf(const rd_kafka_message_t& message, bool before_1970);

}  // namespace oncelog::kafka

#endif  // ONCELOG_KAFKA_RECORD_REFUSALS_H_
