// Compiled with -mavx2. It uses no inline function that other files share, since the linker might
// keep this file's copy for processors that cannot run it.
#include "format/hash.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace oncelog::format {

std::uint64_t HashWithAvx2(const char* bytes, std::size_t size) { return XXH3_64bits(bytes, size); }

}  // namespace oncelog::format
