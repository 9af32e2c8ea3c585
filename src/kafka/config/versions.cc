#include "kafka/config/versions.h"

#include <charconv>
#include <cstddef>

#include "absl/strings/match.h"
#include "base/formatted.h"
#include "base/status.h"
#include "kafka/config/property_values.h"
#include "kafka/rdkafka/handles.h"

namespace oncelog::kafka {
namespace {

// In the form 0xMMmmrrxx, where the last byte is 0xff for a release.
constexpr int kScramMended = 0x02060100;
constexpr int kChainsSent = 0x02080000;

// The first version of TxnOffsetCommit that names the member and its generation.
constexpr int kFencingOffsetCommit = 3;

bool LogsInBy(const Properties& properties, const char* mechanism) {
  return absl::StartsWithIgnoreCase(ValueOf(properties, "security.protocol"), "sasl") &&
         absl::StartsWithIgnoreCase(ValueOf(properties, "sasl.mechanism"), mechanism);
}

// A file in "ssl.certificate.location" is sent whole by every release.
bool MayLoseChain(const Properties& properties) {
  const std::string pem = ValueOf(properties, "ssl.certificate.pem");
  return properties.contains("ssl.keystore.location") ||
         pem.find("-----BEGIN") != pem.rfind("-----BEGIN");
}

}  // namespace

absl::Status CheckLogin(const Properties& properties) {
  if (LogsInBy(properties, "") && properties.contains("sasl.password") &&
      !properties.contains("sasl.mechanism")) {
    return Fail(Error::kInvalidArgument,
                "'sasl.mechanism' is missing, which means Kerberos; for a password, set it to "
                "PLAIN, SCRAM-SHA-256 or SCRAM-SHA-512");
  }
  const bool has_source =
      absl::EqualsIgnoreCase(ValueOf(properties, "sasl.oauthbearer.method"), "oidc") ||
      properties.contains("enable.sasl.oauthbearer.unsecure.jwt") ||
      properties.contains("plugin.library.paths");
  if (has_source || !LogsInBy(properties, "OAUTHBEARER")) return absl::OkStatus();
  return Fail(Error::kUnsupported,
              "nothing would fetch the token for 'sasl.mechanism' OAUTHBEARER; set "
              "'sasl.oauthbearer.method' to oidc, which needs a librdkafka built with curl");
}

std::string AdviceOn(std::string_view failure, const Properties& properties) {
  const int version = rd_kafka_version();
  const auto says = [&](std::string_view words) {
    return failure.find(words) != std::string_view::npos;
  };
  if (says("SASL authentication error")) {
    if (version >= kScramMended || !LogsInBy(properties, "SCRAM")) return "";
    return Formatted(
        "; Kafka 4 refuses even the right password by SCRAM from librdkafka %s, and needs "
        "librdkafka 2.6.1 or later",
        rd_kafka_version_str());
  }
  if (version >= kChainsSent || !MayLoseChain(properties) || !says("alert")) return "";
  return Formatted(
      "; librdkafka %s sends only the first certificate of a chain, unless that is a PEM file in "
      "'ssl.certificate.location', so use such a file, or librdkafka 2.8.0 or later",
      rd_kafka_version_str());
}

// The line ends as in "ApiKey TxnOffsetCommit (28) Versions 0..2".
bool ShowsBrokerWithoutFencing(std::string_view line) {
  const std::size_t dots = line.rfind("..");
  if (line.find(" (28) Versions ") == std::string_view::npos || dots == std::string_view::npos)
    return false;
  int newest = kFencingOffsetCommit;
  std::from_chars(line.data() + dots + 2, line.data() + line.size(), newest);
  return newest < kFencingOffsetCommit;
}

}  // namespace oncelog::kafka
