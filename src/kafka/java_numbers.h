// The numbers for which the Java client allows more than librdkafka does.
#ifndef ONCELOG_KAFKA_JAVA_NUMBERS_H_
#define ONCELOG_KAFKA_JAVA_NUMBERS_H_

#include "absl/status/status.h"
#include "oncelog/types.h"

namespace oncelog::kafka {

// Gives each the nearest value that librdkafka allows. Call it before any property is renamed, so
// that an error has the name that the user wrote.
// Errors: kInvalidArgument for a value that neither client takes.
absl::Status FitNumbers(Properties& properties);

}  // namespace oncelog::kafka

#endif  // ONCELOG_KAFKA_JAVA_NUMBERS_H_
