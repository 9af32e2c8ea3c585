// Kafka's names are UTF-8, and librdkafka's end at a zero byte; ours may be any bytes.
#ifndef ONCELOG_KAFKA_CONFIG_TEXT_H_
#define ONCELOG_KAFKA_CONFIG_TEXT_H_

#include <string_view>

#include "absl/status/status.h"
#include "absl/strings/ascii.h"
#include "base/checks.h"
#include "base/encoding.h"
#include "base/status.h"

namespace oncelog::kafka {

// Whether `bytes` is well-formed UTF-8 without a zero byte.
inline bool IsText(std::string_view bytes) {
  return Utf8Prefix(bytes).size() == bytes.size() && bytes.find('\0') == std::string_view::npos;
}

// CheckName(), which also refuses a name that would reach the cluster changed, and so might collide
// with another.
inline absl::Status CheckId(std::string_view name, std::string_view kind) {
  RETURN_IF_ERROR(CheckName(name, kind));
  // librdkafka drops the blanks before a setting's value.
  if (IsText(name) && !absl::ascii_isspace(name.front())) return absl::OkStatus();
  return Fail(Error::kUnsupported,
              "Kafka cannot keep the %s %s; use UTF-8 without a zero byte or a leading blank", kind,
              Quoted(name));
}

}  // namespace oncelog::kafka

#endif  // ONCELOG_KAFKA_CONFIG_TEXT_H_
