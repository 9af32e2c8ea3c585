// Topics' settings under Kafka's names. Three take effect: cleanup.policy, max.message.bytes and
// message.timestamp.type. The others are only remembered, retention too: Kafka applies that minutes
// later, and the log would at once delete the records of a test that makes up its timestamps.
#ifndef ONCELOG_BROKER_SERVICES_TOPIC_SETTINGS_H_
#define ONCELOG_BROKER_SERVICES_TOPIC_SETTINGS_H_

#include <cstdint>
#include <map>
#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "oncelog/log.h"

namespace oncelog::broker {

class TopicSettings {
 public:
  struct Settings {
    std::string identity = {};  // As Log::IdentityOf().
    Properties own = {};        // Those that clients have set.
    std::int64_t max_batch_bytes = 0;
    bool log_append_time = false;
  };

  // Errors: kInvalidArgument for an unknown name or a bad value.
  static absl::Status Check(const Properties& own);
  static bool AsksForCompaction(const Properties& own);

  explicit TopicSettings(Log& log) : log_(log) {}

  // A topic that was replaced, also through the log, has none of its own. The result lasts until
  // the next call. Errors, here and below: kUnknownTopic.
  absl::StatusOr<const Settings*> Of(const std::string& topic);

  // Every setting: the topic's own, else what its options in the log imply, else Kafka's default.
  absl::StatusOr<Properties> Effective(const std::string& topic);

  // `own` must have passed Check().
  absl::Status Replace(const std::string& topic, Properties own);

 private:
  Log& log_;
  std::map<std::string, Settings> topics_;
};

}  // namespace oncelog::broker

#endif  // ONCELOG_BROKER_SERVICES_TOPIC_SETTINGS_H_
