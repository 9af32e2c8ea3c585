// The names that Kafka's Java client and librdkafka know.
#ifndef ONCELOG_BASE_PROPERTIES_NAMES_H_
#define ONCELOG_BASE_PROPERTIES_NAMES_H_

#include <string_view>

#include "absl/status/status.h"
#include "oncelog/export.h"

namespace oncelog {

// OK for the name of any client property, whether or not it has an effect here, so that one map can
// serve a producer, a consumer and a connection. Else kInvalidArgument, with the likely spelling.
ONCELOG_API absl::Status CheckPropertyName(std::string_view name);

}  // namespace oncelog

#endif  // ONCELOG_BASE_PROPERTIES_NAMES_H_
