// What each of Kafka's and librdkafka's error codes means to our callers.
#ifndef ONCELOG_KAFKA_RDKAFKA_ERRORS_H_
#define ONCELOG_KAFKA_RDKAFKA_ERRORS_H_

#include "absl/status/status.h"
#include "kafka/rdkafka/handles.h"
#include "oncelog/error.h"

namespace oncelog::kafka {

struct Meaning {
  Error error;
  const char* cure;
};

// A code that is not known gives kIo.
Meaning MeaningOf(Code code);

// For a code that has finished its client for good. Its remedy is kRestart or kFixInput.
Meaning MeaningOfFatal(Code code);

// kInvalidArgument with the cure, if the error of `message` says that a record of its batch is not
// valid; OK for any other error. `before_1970`: whether that batch may hold such a timestamp.
absl::Status InvalidRecordOf(const rd_kafka_message_t& message, bool before_1970);

}  // namespace oncelog::kafka

#endif  // ONCELOG_KAFKA_RDKAFKA_ERRORS_H_
