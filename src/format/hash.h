// XXH3, for checksums, fingerprints and keys.
#ifndef ONCELOG_FORMAT_HASH_H_
#define ONCELOG_FORMAT_HASH_H_

#include <cstdint>
#include <string_view>
#include <utility>

namespace oncelog::format {

std::uint64_t Hash(std::string_view bytes);
std::uint64_t Hash(std::string_view bytes, std::uint64_t seed);

using WideHash = std::pair<std::uint64_t, std::uint64_t>;
WideHash HashWide(std::string_view bytes, std::uint64_t seed);

// Hash(bytes), for a processor with AVX2.
std::uint64_t HashWithAvx2(const char* bytes, std::size_t size);

}  // namespace oncelog::format

#endif  // ONCELOG_FORMAT_HASH_H_
