#include "format/hash.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace oncelog::format {

// These two are fastest as functions of their own: inlined, their products spill to the stack.

[[gnu::noinline, gnu::flatten]] std::uint64_t Hash(std::string_view bytes) {
#ifdef __x86_64__
  // Shorter inputs use no vectors.
  if (bytes.size() > 240 && __builtin_cpu_supports("avx2")) {
    return HashWithAvx2(bytes.data(), bytes.size());
  }
#endif
  return XXH3_64bits(bytes.data(), bytes.size());
}

[[gnu::noinline, gnu::flatten]] std::uint64_t Hash(std::string_view bytes, std::uint64_t seed) {
  return XXH3_64bits_withSeed(bytes.data(), bytes.size(), seed);
}

WideHash HashWide(std::string_view bytes, std::uint64_t seed) {
  const XXH128_hash_t hash = XXH3_128bits_withSeed(bytes.data(), bytes.size(), seed);
  return {hash.low64, hash.high64};
}

}  // namespace oncelog::format
