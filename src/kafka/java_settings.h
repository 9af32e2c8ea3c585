// The Java client's properties as librdkafka's.
#ifndef ONCELOG_KAFKA_JAVA_SETTINGS_H_
#define ONCELOG_KAFKA_JAVA_SETTINGS_H_

#include <optional>
#include <string>

#include "absl/status/status.h"
#include "oncelog/types.h"

namespace oncelog::kafka {

// Replaces Java's names and values. Where both are given, the one with librdkafka's name wins.
// Errors: kUnsupported for what librdkafka cannot follow; kInvalidArgument.
absl::Status TranslateFromJava(Properties& properties);

// Removes the property, and returns its value if it had one.
std::optional<std::string> TakeProperty(Properties& properties, const std::string& name);

// The error for a bad value, which it does not show.
absl::Status BadValue(const std::string& name, const char* wanted);

}  // namespace oncelog::kafka

#endif  // ONCELOG_KAFKA_JAVA_SETTINGS_H_
