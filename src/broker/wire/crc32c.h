// The checksum of Kafka's record batches. The oldest Abseil that oncelog supports has none.
#ifndef ONCELOG_BROKER_WIRE_CRC32C_H_
#define ONCELOG_BROKER_WIRE_CRC32C_H_

#include <cstdint>
#include <string_view>

namespace oncelog::broker {

std::uint32_t Crc32c(std::string_view bytes);

}  // namespace oncelog::broker

#endif  // ONCELOG_BROKER_WIRE_CRC32C_H_
