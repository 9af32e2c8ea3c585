#include "broker/wire/crc32c.h"

#include <array>
#include <cstddef>

namespace oncelog::broker {
namespace {

constexpr std::uint32_t kCastagnoli = 0x82f63b78;  // The polynomial, lowest bit first.
constexpr std::size_t kStride = 8;

// At [n][byte]: the remainder of that byte, followed by n bytes of zero.
constexpr auto kRemainders = [] {
  std::array<std::array<std::uint32_t, 256>, kStride> tables = {};
  for (std::uint32_t byte = 0; byte < 256; ++byte) {
    std::uint32_t crc = byte;
    for (auto& table : tables) {
      for (int bit = 0; bit < 8; ++bit) crc = (crc >> 1) ^ ((crc & 1) * kCastagnoli);
      table[byte] = crc;
    }
  }
  return tables;
}();

}  // namespace

std::uint32_t Crc32c(std::string_view bytes) {
  std::uint32_t crc = ~0U;
  for (; bytes.size() >= kStride; bytes.remove_prefix(kStride)) {
    std::uint64_t carried = crc;
    crc = 0;
    for (std::size_t i = 0; i < kStride; ++i, carried >>= 8) {
      crc ^= kRemainders[kStride - 1 - i][(carried ^ bytes[i]) & 0xff];
    }
  }
  for (const char byte : bytes) crc = (crc >> 8) ^ kRemainders[0][(crc ^ byte) & 0xff];
  return ~crc;
}

}  // namespace oncelog::broker
