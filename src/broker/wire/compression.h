// Undoes the compression of a producer's batch, in the framings that Kafka's clients use.
#ifndef ONCELOG_BROKER_WIRE_COMPRESSION_H_
#define ONCELOG_BROKER_WIRE_COMPRESSION_H_

#include <cstddef>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace oncelog::broker {

// As a batch's attributes number them.
enum class Codec { kNone, kGzip, kSnappy, kLz4, kZstd };

// Errors: kUnsupported if the broker was built without that library; kTooLarge if the result would
// pass `most_bytes`; kCorrupt.
absl::StatusOr<std::string> Decompress(Codec codec, std::string_view packed,
                                       std::size_t most_bytes);

}  // namespace oncelog::broker

#endif  // ONCELOG_BROKER_WIRE_COMPRESSION_H_
