// Kafka's names are UTF-8, and librdkafka's end at a zero byte; ours may be any bytes.
#ifndef ONCELOG_KAFKA_CONFIG_TEXT_H_
#define ONCELOG_KAFKA_CONFIG_TEXT_H_

#include <string>
#include <string_view>

#include "absl/status/status.h"

namespace oncelog::kafka {

// Whether `bytes` is well-formed UTF-8 without a zero byte.
bool IsText(std::string_view bytes);

void AppendUtf8(char32_t character, std::string& out);

// CheckName(), which also refuses a name that would reach the cluster changed, and so might collide
// with another.
absl::Status CheckId(std::string_view name, std::string_view kind);

}  // namespace oncelog::kafka

#endif  // ONCELOG_KAFKA_CONFIG_TEXT_H_
