#include "kafka/config/java_settings.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "base/formatted.h"
#include "base/status.h"
#include "kafka/config/property_values.h"

namespace oncelog::kafka {
namespace {

using NamePair = std::pair<const char*, const char*>;

// Java's name first. The last three are librdkafka's own second names.
constexpr auto kRenamed = std::to_array<NamePair>({
    {"fetch.max.wait.ms", "fetch.wait.max.ms"},
    {"max.request.size", "message.max.bytes"},
    {"metadata.max.age.ms", "topic.metadata.refresh.interval.ms"},
    {"receive.buffer.bytes", "socket.receive.buffer.bytes"},
    {"send.buffer.bytes", "socket.send.buffer.bytes"},
    {"message.timeout.ms", "delivery.timeout.ms"},
    {"metadata.broker.list", "bootstrap.servers"},
    {"sasl.mechanisms", "sasl.mechanism"},
});

constexpr auto kRenamedPem = std::to_array<NamePair>({
    {"ssl.keystore.certificate.chain", "ssl.certificate.pem"},
    {"ssl.keystore.key", "ssl.key.pem"},
    {"ssl.truststore.certificates", "ssl.ca.pem"},
});

constexpr std::int64_t kAnyNumber = std::numeric_limits<std::int64_t>::min();
constexpr std::int64_t kLargestInt = std::numeric_limits<int>::max();
constexpr std::int64_t kHourInMs = 3'600'000;

// A number for which the Java client allows more than librdkafka does.
struct NumberRange {
  const char* name;
  std::int64_t accepted;  // The least that either client takes.
  std::int64_t least;     // These two are librdkafka's.
  std::int64_t most;
};

// Java's -1, for "no limit" or "leave it to the system", is librdkafka's 0.
constexpr auto kNumberRanges = std::to_array<NumberRange>({
    {"buffer.memory", 0, 1024, 1024 * kLargestInt},
    {"connections.max.idle.ms", kAnyNumber, 0, kLargestInt},
    {"default.api.timeout.ms", 0, 1, kLargestInt},
    {"delivery.timeout.ms", 0, 0, kLargestInt},
    {"fetch.max.bytes", 0, 0, kLargestInt - 512},
    {"fetch.max.wait.ms", 0, 0, 300'000},
    {"fetch.min.bytes", 0, 1, 100'000'000},
    {"heartbeat.interval.ms", 0, 1, kHourInMs},
    {"max.in.flight.requests.per.connection", 1, 1, 1'000'000},
    {"max.partition.fetch.bytes", 0, 1, 1'000'000'000},
    {"max.request.size", 0, 1000, 1'000'000'000},
    {"message.timeout.ms", 0, 0, kLargestInt},
    {"metadata.max.age.ms", 0, 100, kHourInMs},  // librdkafka would take 0 for "never".
    {"metadata.recovery.rebootstrap.trigger.ms", 0, 0, kLargestInt},
    {"receive.buffer.bytes", -1, 0, 100'000'000},
    {"reconnect.backoff.max.ms", 0, 0, kHourInMs},
    {"reconnect.backoff.ms", 0, 0, kHourInMs},
    {"request.timeout.ms", 0, 1, 900'000},
    {"retry.backoff.max.ms", 0, 1, 300'000},
    {"retry.backoff.ms", 0, 1, 300'000},
    {"sasl.kerberos.min.time.before.relogin", 0, 0, 24 * kHourInMs},
    {"sasl.oauthbearer.assertion.claim.exp.seconds", 0, 1, kLargestInt},
    {"send.buffer.bytes", -1, 0, 100'000'000},
    {"session.timeout.ms", 0, 1, kHourInMs},
    {"socket.connection.setup.timeout.ms", 0, 1000, kLargestInt},
    {"socket.receive.buffer.bytes", -1, 0, 100'000'000},
    {"socket.send.buffer.bytes", -1, 0, 100'000'000},
});

// Gives each the nearest value that librdkafka allows. It runs before any property is renamed, so
// that an error has the name that the user wrote.
absl::Status FitNumbers(Properties& properties) {
  for (const auto& [name, accepted, least, most] : kNumberRanges) {
    const auto found = properties.find(name);
    if (found == properties.end() || found->second.empty()) continue;
    std::int64_t number = 0;
    if (!absl::SimpleAtoi(found->second, &number) || number < accepted) {
      const std::string bound =
          accepted == kAnyNumber ? "" : Formatted(" of at least %d", accepted);
      return BadValue(name, "a whole number" + bound + ", without quotes or a unit");
    }
    found->second = std::to_string(std::clamp(number, least, most));
  }
  return absl::OkStatus();
}

absl::Status CannotFollow(std::string_view what, std::string_view cure) {
  return Fail(Error::kUnsupported, "librdkafka cannot follow %s; %s", what, cure);
}

// A properties file joins continued lines, but OpenSSL wants PEM's line breaks.
std::string WithLineBreaks(const std::string& pem) {
  const std::vector<std::string> parts = absl::StrSplit(pem, "-----");
  std::string lines;
  for (std::size_t i = 1; i + 2 < parts.size(); i += 4) {
    std::string body = parts[i + 1];
    std::erase_if(body, absl::ascii_isspace);
    lines += "-----" + parts[i] + "-----\n";
    for (std::size_t at = 0; at < body.size(); at += 64) lines += body.substr(at, 64) + '\n';
    lines += "-----" + parts[i + 2] + "-----\n";
  }
  return lines.empty() ? pem : lines;
}

absl::Status TranslateStores(Properties& properties) {
  for (const auto& [java, native] : kRenamedPem) {
    if (const auto pem = TakeProperty(properties, java)) {
      properties.emplace(native, WithLineBreaks(*pem));
    }
  }
  const auto take_type = [&](const char* name) {
    return absl::AsciiStrToUpper(TakeProperty(properties, name).value_or(""));
  };
  const std::string trust_type = take_type("ssl.truststore.type");
  properties.erase("ssl.truststore.password");
  if (const auto path = TakeProperty(properties, "ssl.truststore.location")) {
    if (trust_type != "PEM" && !properties.contains("ssl.ca.location")) {
      return CannotFollow("a JKS or PKCS12 'ssl.truststore.location'",
                          "export it with 'keytool -exportcert -rfc', and name that file in "
                          "'ssl.ca.location'");
    }
    properties.emplace("ssl.ca.location", *path);
  }
  const std::string key_type = take_type("ssl.keystore.type");
  const auto path = TakeProperty(properties, "ssl.keystore.location");
  if (!path) return absl::OkStatus();
  if (key_type == "JKS" || (key_type.empty() && absl::EndsWithIgnoreCase(*path, ".jks"))) {
    return CannotFollow("a JKS 'ssl.keystore.location'",
                        "convert it with 'keytool -importkeystore -deststoretype PKCS12'");
  }
  if (key_type == "PEM") properties.emplace("ssl.certificate.location", *path);
  properties.emplace(key_type == "PEM" ? "ssl.key.location" : "ssl.keystore.location", *path);
  return absl::OkStatus();
}

absl::Status TranslateTls(Properties& properties) {
  const auto check = properties.find("ssl.endpoint.identification.algorithm");
  if (check != properties.end() && check->second.empty()) check->second = "none";
  properties.erase("ssl.protocol");  // Only Java's first offer.
  const auto versions = TakeProperty(properties, "ssl.enabled.protocols");
  if (versions && !absl::StrContains(*versions, "TLSv1.2")) {
    return CannotFollow("'ssl.enabled.protocols' without TLSv1.2",
                        "set the least version on the brokers or in OpenSSL's configuration");
  }
  return TranslateStores(properties);
}

// The words, quoted strings and '=' signs of a JAAS entry. Nothing if a quote is left open.
std::optional<std::vector<std::string>> JaasTokens(std::string_view text) {
  constexpr std::string_view kEnds = " \t\r\n;=\"'";
  std::vector<std::string> tokens;
  for (std::size_t at = 0; at < text.size();) {
    const char first = text[at];
    if (first == '"' || first == '\'') {
      std::string& token = tokens.emplace_back();
      for (++at; at < text.size() && text[at] != first; ++at) {
        if (text[at] == '\\' && at + 1 < text.size()) ++at;
        token.push_back(text[at]);
      }
      if (at++ == text.size()) return std::nullopt;
      continue;
    }
    const std::size_t end = std::min(text.find_first_of(kEnds, at), text.size());
    if (first == '=') tokens.emplace_back("=");
    if (end > at) tokens.emplace_back(text.substr(at, end - at));
    at = std::max(end, at + 1);
  }
  return tokens;
}

absl::Status TranslateLogin(Properties& properties) {
  const auto mechanism = properties.find("sasl.mechanism");
  if (mechanism != properties.end()) absl::AsciiStrToUpper(&mechanism->second);
  // No client reads these for another mechanism, so it does not matter if librdkafka lacks them.
  if (mechanism == properties.end() || mechanism->second != "OAUTHBEARER") {
    std::erase_if(properties,
                  [](const auto& given) { return given.first.starts_with("sasl.oauthbearer."); });
  }
  const auto entry = TakeProperty(properties, "sasl.jaas.config");
  if (!entry) return absl::OkStatus();
  const std::vector<std::string> tokens = JaasTokens(*entry).value_or(std::vector<std::string>());
  if (!tokens.empty() && !tokens[0].ends_with(".PlainLoginModule") &&
      !tokens[0].ends_with(".ScramLoginModule")) {
    return CannotFollow("a 'sasl.jaas.config' for anything but PLAIN or SCRAM",
                        "use its own 'sasl.kerberos.*' or 'sasl.oauthbearer.*' properties");
  }
  Properties login;
  for (std::size_t i = 2; i + 2 < tokens.size() && tokens[i + 1] == "="; i += 3) {
    login[tokens[i]] = tokens[i + 2];
  }
  if (!login.contains("username") || !login.contains("password")) {
    return BadValue("sasl.jaas.config",
                    R"(MODULE required username="..." password="..."; on one line, or on lines )"
                    "that end in a backslash");
  }
  properties.emplace("sasl.username", login["username"]);
  properties.emplace("sasl.password", login["password"]);
  return absl::OkStatus();
}

// Keeps the eager assignors of the list.
absl::Status TranslateAssignors(Properties& properties) {
  const auto given = TakeProperty(properties, "partition.assignment.strategy");
  if (!given) return absl::OkStatus();
  std::vector<std::string> kept;
  for (const auto name : absl::StrSplit(*given, absl::ByAnyChar(", "))) {
    if (name == "range" || absl::EndsWith(name, ".RangeAssignor")) kept.emplace_back("range");
    if (name == "roundrobin" || absl::EndsWith(name, ".RoundRobinAssignor")) {
      kept.emplace_back("roundrobin");
    }
  }
  if (kept.empty()) {
    return Fail(
        Error::kUnsupported,
        "'partition.assignment.strategy' names neither range nor roundrobin; use one of them");
  }
  properties["partition.assignment.strategy"] = absl::StrJoin(kept, ",");
  return absl::OkStatus();
}

// After FitNumbers().
void TranslateNumbers(Properties& properties) {
  const auto memory = TakeProperty(properties, "buffer.memory");
  if (std::int64_t bytes = 0; memory && absl::SimpleAtoi(*memory, &bytes)) {
    properties.emplace("queue.buffering.max.kbytes", std::to_string(bytes / 1024));
  }
  const auto delivery = properties.find("delivery.timeout.ms");
  if (delivery != properties.end() && delivery->second == "0") {  // librdkafka's "for ever".
    delivery->second = std::to_string(std::numeric_limits<int>::max());
  }
}

// Whether it tunes a part of the Java client, or of a broker, that librdkafka lacks. To do without
// it weakens neither the login nor the encryption.
bool IsJavasOwnSecurityTuning(const Properties::value_type& property) {
  if (property.second.starts_with("org.apache.kafka.common.security.oauthbearer.Default"))
    return true;
  return std::ranges::any_of(
      std::array{"sasl.kerberos.ticket.renew.", "sasl.login.connect.", "sasl.login.read.",
                 "sasl.login.refresh.", "sasl.login.retry.", "sasl.oauthbearer.clock.",
                 "sasl.oauthbearer.expected.", "sasl.oauthbearer.header.", "sasl.oauthbearer.jwks.",
                 "sasl.oauthbearer.scope.claim.", "ssl.keymanager.algorithm",
                 "ssl.trustmanager.algorithm"},
      [&property](const char* start) { return property.first.starts_with(start); });
}

}  // namespace

Properties JavaNamesIn(const Properties& properties) {
  Properties names;
  const auto note = [&](const char* java, const char* native) {
    if (properties.contains(java) && !properties.contains(native)) names[native] = java;
  };
  for (const auto& [java, native] : kRenamed) note(java, native);
  for (const auto& [java, native] : kRenamedPem) note(java, native);
  note("ssl.truststore.location", "ssl.ca.location");
  note("ssl.keystore.location", "ssl.key.location");
  note("ssl.keystore.location", "ssl.certificate.location");
  return names;
}

absl::Status TranslateFromJava(Properties& properties) {
  RETURN_IF_ERROR(FitNumbers(properties));
  std::erase_if(properties, IsJavasOwnSecurityTuning);
  for (const auto& [java, native] : kRenamed) {
    if (const auto value = TakeProperty(properties, java)) properties.emplace(native, *value);
  }
  TranslateNumbers(properties);
  RETURN_IF_ERROR(TranslateAssignors(properties));
  RETURN_IF_ERROR(TranslateLogin(properties));
  return TranslateTls(properties);
}

}  // namespace oncelog::kafka
