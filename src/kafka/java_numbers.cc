#include "kafka/java_numbers.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <limits>
#include <string>

#include "absl/strings/numbers.h"
#include "base/formatted.h"
#include "kafka/property_values.h"

namespace oncelog::kafka {
namespace {

constexpr std::int64_t kAnyNumber = std::numeric_limits<std::int64_t>::min();
constexpr std::int64_t kLargestInt = std::numeric_limits<int>::max();
constexpr std::int64_t kHourInMs = 3'600'000;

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

}  // namespace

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

}  // namespace oncelog::kafka
