// A Kafka cluster as a Backend. Link to oncelog::kafka; docs/kafka.md has the properties, and the
// few differences from a Log.
#ifndef ONCELOG_KAFKA_H_
#define ONCELOG_KAFKA_H_

#include <memory>
#include <string_view>

#include "absl/status/statusor.h"
#include "oncelog/backend.h"
#include "oncelog/export.h"
#include "oncelog/types.h"

namespace oncelog::kafka {

// The cluster at "bootstrap.servers". It does not wait for the network, so it succeeds while the
// cluster is down. A call that cannot reach the cluster gives kUnavailable: a producer's within its
// `call_timeout`, any other within "default.api.timeout.ms" (30 seconds unless set). A flush or a
// commit may give kOutcomeUnknown or kTransactionAborted instead, as Producer describes.
//
// Properties have librdkafka's names or the Java client's, which are translated. What
// ProducerOptions and ConsumerOptions express is taken from those: hand the same map to their
// From(). No message ever holds a password, key or token. Thread-safe; it keeps no reference to
// `properties`. A child of fork() must neither use nor destroy the backend or what it made.
//
// Errors: kInvalidArgument for an unknown name, a bad value or no "bootstrap.servers"; kUnsupported
// for a Java setting that librdkafka cannot follow, such as a JKS store.
ONCELOG_API absl::StatusOr<std::unique_ptr<Backend>> Connect(const Properties& properties);

// Reads the text of a `.properties` file as Java does: `#` and `!` comments; `=`, `:` or blanks
// after the name; backslash escapes and continued lines; the last of a repeated name wins. It also
// takes UTF-8 and UTF-16 with a byte order mark, and drops unescaped blanks after a value.
// Thread-safe.
//
// Errors: kInvalidArgument, which gives the line's number and never its content.
ONCELOG_API absl::StatusOr<Properties> ParseProperties(std::string_view text);

}  // namespace oncelog::kafka

#endif  // ONCELOG_KAFKA_H_
