#include <cstdint>
#include <cstring>
#include <string_view>

#include "oncelog/types.h"

namespace oncelog {
namespace {

// 32-bit MurmurHash2 with Kafka's seed.
std::uint32_t Murmur2(std::string_view bytes) {
  constexpr std::uint32_t kMultiplier = 0x5bd1e995;
  std::uint32_t hash = 0x9747b28c ^ static_cast<std::uint32_t>(bytes.size());
  for (; bytes.size() >= 4; bytes.remove_prefix(4)) {
    std::uint32_t word = 0;
    std::memcpy(&word, bytes.data(), 4);
    word *= kMultiplier;
    hash = (hash * kMultiplier) ^ ((word ^ (word >> 24)) * kMultiplier);
  }
  if (!bytes.empty()) {
    std::uint32_t rest = 0;
    std::memcpy(&rest, bytes.data(), bytes.size());
    hash = (hash ^ rest) * kMultiplier;
  }
  hash = (hash ^ (hash >> 13)) * kMultiplier;
  return hash ^ (hash >> 15);
}

}  // namespace

int PartitionFor(std::string_view key, int partitions) {
  if (partitions <= 1) return 0;
  return static_cast<int>(Murmur2(key) & 0x7fffffff) % partitions;
}

}  // namespace oncelog
