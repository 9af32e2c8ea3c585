// The parts of the section "state".
#ifndef ONCELOG_BENCHMARKS_STATE_STATE_H_
#define ONCELOG_BENCHMARKS_STATE_STATE_H_

#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>

#include "oncelog/processor.h"
#include "suite/section.h"

namespace oncelog::bench {

void AddRequests(Section& section);
void AddDiskState(Section& section);

// What oncelog::disk_state would be on LMDB. Only under ONCELOG_HAVE_LMDB.
std::shared_ptr<StateStorage> LmdbState(const std::filesystem::path& directory);

// 36 characters that look as random as a UUID, and differ for each number.
inline std::string Uuid(std::uint64_t number) {
  std::string text(36, '-');
  std::uint64_t bits = 0;
  for (std::size_t i = 0; i < 32; ++i, bits >>= 4) {
    if (i % 16 == 0) {  // One-to-one steps, as in SplitMix64.
      bits = (2 * number + i / 16 + 1) * 0x9e3779b97f4a7c15;
      bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
      bits ^= bits >> 27;
    }
    text[i + (i < 8 ? 0 : std::min<std::size_t>(i / 4 - 1, 4))] = "0123456789abcdef"[bits % 16];
  }
  return text;
}

}  // namespace oncelog::bench

#endif  // ONCELOG_BENCHMARKS_STATE_STATE_H_
