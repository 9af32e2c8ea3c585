#include "kafka/config/settings.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <functional>
#include <optional>
#include <string_view>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "base/checks.h"
#include "base/formatted.h"
#include "base/properties_names.h"
#include "base/status.h"
#include "kafka/config/java_settings.h"
#include "kafka/config/property_values.h"
#include "kafka/config/versions.h"
#include "kafka/rdkafka/handles.h"

namespace oncelog::kafka {
namespace {

// Those that ProducerOptions and ConsumerOptions express, those that the guarantees fix, those that
// would print or install a signal handler, and those of a consumer that librdkafka has retired.
constexpr const char* kNotPassedOn = R"(
acks auto.commit.interval.ms auto.offset.reset batch.size compression.codec compression.type
enable.auto.commit enable.idempotence group.id group.instance.id isolation.level linger.ms
max.block.ms max.poll.interval.ms max.poll.records message.send.max.retries queue.buffering.max.ms
request.required.acks retries transaction.timeout.ms transactional.id

allow.auto.create.topics delivery.report.only.error enable.auto.offset.store enable.partition.eof

debug enabled_events internal.termination.signal log.queue log_level statistics.interval.ms

auto.commit.enable offset.store.method offset.store.path offset.store.sync.interval.ms
)";

// Each with the only value that it may have. To ignore another would silently change what is
// stored, or where.
constexpr auto kOnlyValues = std::to_array<std::pair<const char*, const char*>>({
    {"config.providers", ""},
    {"group.protocol", "classic"},
    {"interceptor.classes", ""},
    {"partitioner", "murmur2_random"},
    {"partitioner.class", ""},
    {"partitioner.ignore.keys", "false"},
    {"queuing.strategy", "fifo"},
    {"security.providers", ""},
    {"transaction.two.phase.commit.enable", "false"},
});

Properties DefaultSettings() {
  return {
      {"allow.auto.create.topics", "false"},
      {"check.crcs", "true"},
      {"client.id", "oncelog"},
      {"enable.random.seed", "false"},  // srand() is the host's.
      {"fetch.error.backoff.ms", "100"},
      {"fetch.wait.max.ms", "100"},  // A seek waits for the fetch that is under way.
      {"heartbeat.interval.ms", "1000"},
      // Members set their own. Any client is refused if this is below "session.timeout.ms".
      {"max.poll.interval.ms", "86400000"},
      {"message.max.bytes", "1000000"},
      {"queue.buffering.max.kbytes", "65536"},
      {"reconnect.backoff.max.ms", "1000"},
      {"reconnect.backoff.ms", "100"},
      {"retry.backoff.ms", "20"},  // Paid whenever a transaction closely follows another.
      {"session.timeout.ms", "45000"},
      {"socket.nagle.disable", "true"},
      {"topic.metadata.refresh.interval.ms", "30000"},
  };
}

bool IsSecret(const std::string& name) {
  return std::ranges::any_of(std::array{"password", "secret", "passphrase", "jaas", "key.pem",
                                        "keystore.key", "oauthbearer.config", "user.info"},
                             [&](const char* word) { return absl::StrContains(name, word); });
}

// Trims the values, and finds those that a stray backslash has joined a secret's line to.
absl::Status TrimValues(Properties& properties) {
  for (auto& [name, value] : properties) {
    RETURN_IF_ERROR(CheckPropertyName(name));
    if (value.find('\0') != std::string::npos) return BadValue(name, "one without a zero byte");
    if (IsSecret(name)) continue;
    absl::StripAsciiWhitespace(&value);
    const std::size_t sign = value.rfind('=');
    if (sign != std::string::npos && IsSecret(value.substr(0, sign)) &&
        !absl::StrContains(value, "-----BEGIN")) {
      return BadValue(name, "one that does not run on into the next line: remove its backslash");
    }
  }
  return absl::OkStatus();
}

// The codec, if it is one that ProducerOptions cannot express.
std::optional<std::string> OtherCodec(const Properties& properties) {
  for (const char* name : {"compression.type", "compression.codec"}) {
    const auto found = properties.find(name);
    if (found == properties.end()) continue;
    std::string codec = absl::AsciiStrToLower(found->second);
    return codec == "gzip" || codec == "snappy" ? std::optional(std::move(codec)) : std::nullopt;
  }
  return std::nullopt;
}

absl::Status TakeUnchangeable(Properties& properties) {
  if (ValueOf(properties, "partitioner.class") ==
      "org.apache.kafka.clients.producer.internals.DefaultPartitioner") {
    properties.erase("partitioner.class");
  }
  for (const auto& [name, only] : kOnlyValues) {
    const std::optional<std::string> value = TakeProperty(properties, name);
    if (!value || absl::EqualsIgnoreCase(*value, only)) continue;
    return Fail(Error::kUnsupported, "oncelog cannot follow the property '%s'; remove it%s%s", name,
                *only == '\0' ? "" : ", or set it to ", only);
  }
  for (const auto name : absl::StrSplit(kNotPassedOn, absl::ByAnyChar(" \n"), absl::SkipEmpty())) {
    properties.erase(std::string(name));
  }
  return absl::OkStatus();
}

template <typename T>
absl::Status TakeNumber(Properties& properties, const char* name, int least, T& setting) {
  const std::optional<std::string> text = TakeProperty(properties, name);
  if (!text) return absl::OkStatus();
  int number = 0;
  if (!absl::SimpleAtoi(*text, &number) || number < least) {
    return BadValue(name, Formatted("a whole number of at least %d", least));
  }
  setting = T(number);
  return absl::OkStatus();
}

absl::Status TakeOurOwn(Properties& properties, Settings& settings) {
  RETURN_IF_ERROR(TakeNumber(properties, "default.api.timeout.ms", 1, settings.api_timeout));
  RETURN_IF_ERROR(TakeNumber(properties, "delivery.timeout.ms", 1, settings.delivery_timeout));
  RETURN_IF_ERROR(TakeNumber(properties, "replication.factor", -1, settings.replication_factor));
  if (settings.replication_factor == 0) return BadValue("replication.factor", "at least 1");
  if (auto topic = TakeProperty(properties, "oncelog.bookmark.topic")) {
    if (!CheckTopicName(*topic).ok()) return BadValue("oncelog.bookmark.topic", "a topic's name");
    settings.bookmark_topic = *std::move(topic);
  }
  return absl::OkStatus();
}

absl::Status CheckAddresses(const Properties& properties, const Properties& given_names) {
  const std::string servers = ValueOf(properties, "bootstrap.servers");
  if (servers.find_first_not_of(", ") == std::string::npos) {
    return Fail(Error::kInvalidArgument, "'bootstrap.servers' is missing; set it to HOST:PORT");
  }
  // Messages show the addresses, so these must not be a URL with a password.
  if (servers.find_first_of("@=\"'") == std::string::npos) return absl::OkStatus();
  const auto given = given_names.find("bootstrap.servers");
  return BadValue(given != given_names.end() ? given->second : "bootstrap.servers",
                  "HOST:PORT without quotes, or several with commas between them");
}

// Whether librdkafka has the property. It would put a bad value into its own message.
absl::StatusOr<bool> IsNative(const std::string& name, const std::string& value) {
  const Config config(rd_kafka_conf_new());
  std::array<char, 512> why{};
  const auto result =
      rd_kafka_conf_set(config.get(), name.c_str(), value.c_str(), why.data(), why.size());
  if (result == RD_KAFKA_CONF_INVALID) {
    // What follows these words is a fixed text that names the library, such as curl.
    constexpr std::string_view kLacking = "not supported in this build: ";
    const std::string_view refusal = why.data();
    const std::size_t at = refusal.find(kLacking);
    if (at != std::string_view::npos && value.find(kLacking) == std::string::npos) {
      return Fail(Error::kUnsupported,
                  "the property %s needs what this librdkafka %s was built without (%s); install "
                  "a build that has it",
                  Quoted(name), rd_kafka_version_str(), refusal.substr(at + kLacking.size()));
    }
    return BadValue(name, "one that librdkafka's CONFIGURATION.md lists and its build has");
  }
  if (result == RD_KAFKA_CONF_OK || !(name.starts_with("ssl.") || name.starts_with("sasl."))) {
    return result == RD_KAFKA_CONF_OK;
  }
  return Fail(Error::kUnsupported,
              "librdkafka %s has no security property %s; remove it, or use its counterpart or a "
              "later librdkafka",
              rd_kafka_version_str(), Quoted(name));
}

// Makes the property `name`, if it is set, no less than the property `least`.
void RaiseTo(Settings& settings, const char* name, const char* least) {
  if (settings.common.contains(name) && settings.Number(name) < settings.Number(least)) {
    settings.common[name] = settings.common[least];
  }
}

}  // namespace

absl::StatusOr<Settings> Settings::From(const Properties& properties) {
  Properties given = properties;
  Settings settings = {.common = DefaultSettings(), .given_names = JavaNamesIn(given)};
  RETURN_IF_ERROR(TrimValues(given));
  if (auto codec = OtherCodec(given)) settings.common["compression.type"] = *std::move(codec);
  RETURN_IF_ERROR(TakeUnchangeable(given));
  RETURN_IF_ERROR(TranslateFromJava(given));
  RETURN_IF_ERROR(TakeOurOwn(given, settings));
  RETURN_IF_ERROR(CheckAddresses(given, settings.given_names));
  for (const auto& [name, value] : given) {
    if (value.empty()) continue;
    if (IsSecret(name)) settings.secrets.push_back(value);
    ASSIGN_OR_RETURN(const bool is_native, IsNative(name, value));
    if (is_native) settings.common[name] = value;
  }
  RETURN_IF_ERROR(CheckLogin(settings.common));
  // librdkafka refuses a first pause that is longer than the longest, and a fetch that is smaller
  // than a record may be.
  RaiseTo(settings, "reconnect.backoff.max.ms", "reconnect.backoff.ms");
  RaiseTo(settings, "fetch.max.bytes", "message.max.bytes");
  std::ranges::sort(settings.secrets, std::greater(), &std::string::size);  // One may hold another.
  return settings;
}

std::string Settings::Redact(std::string_view text) const {
  std::string redacted(text);
  for (const std::string& secret : secrets) absl::StrReplaceAll({{secret, "[secret]"}}, &redacted);
  for (const auto& [native, given] : given_names) {
    absl::StrReplaceAll({{native, Formatted("%s (given as %s)", native, given)}}, &redacted);
  }
  std::ranges::replace_if(redacted, absl::ascii_iscntrl, ' ');
  return redacted;
}

int Settings::Number(const std::string& name) const {
  int number = 0;
  return absl::SimpleAtoi(ValueOf(common, name), &number) ? number : 0;
}

}  // namespace oncelog::kafka
