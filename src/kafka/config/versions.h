// What some releases and builds of librdkafka cannot do, in words that name the one needed.
#ifndef ONCELOG_KAFKA_CONFIG_VERSIONS_H_
#define ONCELOG_KAFKA_CONFIG_VERSIONS_H_

#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "oncelog/types.h"

namespace oncelog::kafka {

// The properties below are in librdkafka's terms.

// Refuses a login that could never succeed: a password without a mechanism that takes one
// (kInvalidArgument), or OAUTHBEARER with nothing to fetch its token (kUnsupported).
absl::Status CheckLogin(const Properties& properties);

// For a connection that failed with the words `failure`: a clause to add to them if a known fault
// of this librdkafka may be the cause, or else "".
// Such a connection works with some brokers, so it cannot be refused beforehand.
std::string AdviceOn(std::string_view failure, const Properties& properties);

// Whether this line of librdkafka's "feature" log shows a broker before Kafka 2.5. Such a broker
// takes offsets into a transaction without asking whether their member still holds the partitions.
bool ShowsBrokerWithoutFencing(std::string_view line);

}  // namespace oncelog::kafka

#endif  // ONCELOG_KAFKA_CONFIG_VERSIONS_H_
