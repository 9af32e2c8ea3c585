// Compiled with -mavx2. It uses no inline function that other files share, since the linker might
// keep this file's copy for processors that cannot run it.
#include "format/hash.h"

// A reader's checksum is the first to touch a batch, so it waits for main memory. Looking further
// ahead than xxHash does by itself makes that a quarter faster.
#define XXH_PREFETCH_DIST 2048
#define XXH_INLINE_ALL
#include <xxhash.h>

namespace oncelog::format {

std::uint64_t HashWithAvx2(const char* bytes, std::size_t size) { return XXH3_64bits(bytes, size); }

}  // namespace oncelog::format
