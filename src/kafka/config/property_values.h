// Taking a property's value, and refusing one without showing it: it may be a secret.
#ifndef ONCELOG_KAFKA_CONFIG_PROPERTY_VALUES_H_
#define ONCELOG_KAFKA_CONFIG_PROPERTY_VALUES_H_

#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "base/status.h"
#include "oncelog/types.h"

namespace oncelog::kafka {

// Empty if it is not set.
inline std::string ValueOf(const Properties& properties, const std::string& name) {
  const auto found = properties.find(name);
  return found == properties.end() ? "" : found->second;
}

// Removes the property, and returns its value if it had one.
inline std::optional<std::string> TakeProperty(Properties& properties, const std::string& name) {
  auto node = properties.extract(name);
  if (node.empty() || node.mapped().empty()) return std::nullopt;
  return std::move(node.mapped());
}

inline absl::Status BadValue(std::string_view name, std::string_view wanted) {
  return Fail(Error::kInvalidArgument, "the property %s has a bad value; give %s", Quoted(name),
              wanted);
}

}  // namespace oncelog::kafka

#endif  // ONCELOG_KAFKA_CONFIG_PROPERTY_VALUES_H_
