// The Java client's properties as librdkafka's.
#ifndef ONCELOG_KAFKA_CONFIG_JAVA_SETTINGS_H_
#define ONCELOG_KAFKA_CONFIG_JAVA_SETTINGS_H_

#include "absl/status/status.h"
#include "oncelog/types.h"

namespace oncelog::kafka {

// Replaces Java's names and values. Where both are given, the one with librdkafka's name wins.
// Errors: kUnsupported for what librdkafka cannot follow; kInvalidArgument.
absl::Status TranslateFromJava(Properties& properties);

// For each of librdkafka's properties that the translation of these may set, the name given.
Properties JavaNamesIn(const Properties& properties);

}  // namespace oncelog::kafka

#endif  // ONCELOG_KAFKA_CONFIG_JAVA_SETTINGS_H_
