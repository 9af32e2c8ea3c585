#include "broker/services/topic_settings.h"

#include <algorithm>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "base/status.h"
#include "base/topic_config.h"

namespace oncelog::broker {
namespace {

// Those of Kafka 4.1.
Properties DefaultSettings() {
  const std::string never = std::to_string(INT64_MAX);
  return {
      {"cleanup.policy", "delete"},
      {"compression.gzip.level", "-1"},
      {"compression.lz4.level", "9"},
      {"compression.type", "producer"},
      {"compression.zstd.level", "3"},
      {"delete.retention.ms", "86400000"},
      {"file.delete.delay.ms", "60000"},
      {"flush.messages", never},
      {"flush.ms", never},
      {"follower.replication.throttled.replicas", ""},
      {"index.interval.bytes", "4096"},
      {"leader.replication.throttled.replicas", ""},
      {"local.retention.bytes", "-2"},
      {"local.retention.ms", "-2"},
      {"max.compaction.lag.ms", never},
      {"max.message.bytes", "1048588"},
      {"message.timestamp.after.max.ms", "3600000"},
      {"message.timestamp.before.max.ms", never},
      {"message.timestamp.type", "CreateTime"},
      {"min.cleanable.dirty.ratio", "0.5"},
      {"min.compaction.lag.ms", "0"},
      {"min.insync.replicas", "1"},
      {"preallocate", "false"},
      {"remote.log.copy.disable", "false"},
      {"remote.log.delete.on.disable", "false"},
      {"remote.storage.enable", "false"},
      {"retention.bytes", "-1"},
      {"retention.ms", "604800000"},
      {"segment.bytes", "1073741824"},
      {"segment.index.bytes", "10485760"},
      {"segment.jitter.ms", "0"},
      {"segment.ms", "604800000"},
      {"unclean.leader.election.enable", "false"},
  };
}

bool IsCleanupPolicy(const std::string& value) {
  const std::vector<std::string> words = absl::StrSplit(value, ',');
  return std::ranges::all_of(words, [](const std::string& word) {
    const auto bare = absl::StripAsciiWhitespace(word);
    return bare == "compact" || bare == "delete";
  });
}

// What the setting takes, if `value` is not that. `usual` is its default.
const char* ExpectedInstead(const std::string& name, const std::string& value,
                            const std::string& usual) {
  constexpr std::size_t kMostBytes = 4096;
  if (value.size() > kMostBytes) return "a shorter value";
  std::int64_t number = 0;
  if (absl::SimpleAtoi(usual, &number) && !absl::SimpleAtoi(value, &number)) {
    return "a whole number";
  }
  if (name == "cleanup.policy" && !IsCleanupPolicy(value)) return "compact, delete or both";
  if (name == "message.timestamp.type" && value != usual && value != "LogAppendTime") {
    return "CreateTime or LogAppendTime";
  }
  return nullptr;
}

TopicSettings::Settings SettingsFrom(std::string identity, Properties own) {
  Properties all = own;
  all.merge(DefaultSettings());
  std::int64_t most = 0;
  const bool is_number = absl::SimpleAtoi(all["max.message.bytes"], &most);
  return {std::move(identity), std::move(own), is_number ? most : 0,
          all["message.timestamp.type"] == "LogAppendTime"};
}

}  // namespace

absl::Status TopicSettings::Check(const Properties& own) {
  const Properties defaults = DefaultSettings();
  for (const auto& [name, value] : own) {
    const auto usual = defaults.find(name);
    if (usual == defaults.end()) {
      return Fail(Error::kInvalidArgument, "a topic has no setting %s; check its spelling",
                  Quoted(name));
    }
    if (const char* expected = ExpectedInstead(name, value, usual->second)) {
      return Fail(Error::kInvalidArgument, "%s cannot be %s; give %s", name, Quoted(value),
                  expected);
    }
  }
  return absl::OkStatus();
}

bool TopicSettings::AsksForCompaction(const Properties& own) {
  const auto policy = own.find("cleanup.policy");
  return policy != own.end() && absl::StrContains(policy->second, "compact");
}

absl::StatusOr<const TopicSettings::Settings*> TopicSettings::Of(const std::string& topic) {
  ASSIGN_OR_RETURN(std::string identity, log_.IdentityOf(topic));
  Settings& settings = topics_[topic];
  if (settings.identity != identity) settings = SettingsFrom(std::move(identity), {});
  return &settings;
}

absl::StatusOr<Properties> TopicSettings::Effective(const std::string& topic) {
  ASSIGN_OR_RETURN(const TopicOptions options, log_.OptionsOf(topic));
  ASSIGN_OR_RETURN(const Settings* settings, Of(topic));
  Properties all = settings->own;
  all.merge(ToTopicConfig(options));
  all.merge(DefaultSettings());
  return all;
}

absl::Status TopicSettings::Replace(const std::string& topic, Properties own) {
  ASSIGN_OR_RETURN(std::string identity, log_.IdentityOf(topic));
  topics_[topic] = SettingsFrom(std::move(identity), std::move(own));
  return absl::OkStatus();
}

}  // namespace oncelog::broker
