// The properties given to Connect(), checked and put into librdkafka's terms.
#ifndef ONCELOG_KAFKA_CONFIG_SETTINGS_H_
#define ONCELOG_KAFKA_CONFIG_SETTINGS_H_

#include <chrono>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "oncelog/types.h"

namespace oncelog::kafka {

struct Settings {
  // No error holds a property's value.
  static absl::StatusOr<Settings> From(const Properties& properties);

  // `text`, which came from librdkafka or a broker, without any secret, and with the name that
  // the user wrote beside each property that has another in librdkafka.
  std::string Redact(std::string_view text) const;

  // One of `common` that has a default, in milliseconds or bytes.
  int Number(const std::string& name) const;

  Properties common = {};  // What every client is given.
  Duration api_timeout = std::chrono::seconds(30);
  Duration delivery_timeout = {};  // Zero: a producer's call_timeout.
  std::string bookmark_topic = "_oncelog_bookmarks";
  int replication_factor = -1;  // The cluster's default.
  std::vector<std::string> secrets = {};
  Properties given_names = {};  // By librdkafka's name, where that is another.
};

}  // namespace oncelog::kafka

#endif  // ONCELOG_KAFKA_CONFIG_SETTINGS_H_
