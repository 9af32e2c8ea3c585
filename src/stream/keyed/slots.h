// The hash table proper of a Table: from a key's hash to the number of its entry.
#ifndef ONCELOG_STREAM_KEYED_SLOTS_H_
#define ONCELOG_STREAM_KEYED_SLOTS_H_

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "oncelog/internal/huge_allocator.h"

namespace oncelog::stream {

// A restore spends its time waiting for this memory. So a lookup touches one cache line where
// Abseil's touches two, and since slots lie in the order of their hashes, growing is one pass.
// It probes linearly.
class Slots {
 public:
  static constexpr std::uint32_t kNone = UINT32_MAX;
  struct Slot {
    std::uint32_t hash = 0;
    std::uint32_t number = kNone;
  };

  // The place of the slot for which `matches(number)`, or else the free one where that belongs.
  // Only after a MakeRoom().
  template <typename Matches>
  std::size_t PlaceOf(std::uint32_t hash, const Matches& matches) const {
    for (std::size_t place = HomeOf(hash);; place = After(place)) {
      const Slot& slot = slots_[place];
      if (slot.number == kNone || (slot.hash == hash && matches(slot.number))) return place;
    }
  }
  Slot& operator[](std::size_t place) { return slots_[place]; }
  const Slot& operator[](std::size_t place) const { return slots_[place]; }
  void Prefetch(std::uint32_t hash) const { __builtin_prefetch(slots_.data() + HomeOf(hash)); }

  // For so many in all. It may move them.
  void MakeRoom(std::size_t count) {
    if (count > slots_.size() / 4 * 3) [[unlikely]]
      Grow(count);
  }

  // Moves up whichever later slots would otherwise be cut off from their homes.
  void Free(std::size_t hole) {
    const std::size_t mask = slots_.size() - 1;
    for (std::size_t place = After(hole); slots_[place].number != kNone; place = After(place)) {
      if (((place - HomeOf(slots_[place].hash)) & mask) < ((place - hole) & mask)) continue;
      slots_[hole] = slots_[place];
      hole = place;
    }
    slots_[hole] = {};
  }

  // It keeps the memory unless that is far more than the `used` slots needed.
  void Clear(std::size_t used) {
    if (slots_.size() > 8 * std::max(used, kLeast)) slots_ = Array();
    std::ranges::fill(slots_, Slot());
  }

 private:
  using Array = std::vector<Slot, internal::HugeAllocator<Slot>>;
  static constexpr std::size_t kLeast = 8;

  std::size_t HomeOf(std::uint32_t hash) const { return hash * slots_.size() >> 32; }
  std::size_t After(std::size_t place) const { return (place + 1) & (slots_.size() - 1); }

  [[gnu::noinline]] void Grow(std::size_t count) {
    Array old(std::bit_ceil(std::max(count / 3 * 4 + 4, kLeast)));
    old.swap(slots_);
    for (const Slot& slot : old) {
      if (slot.number != kNone) slots_[PlaceOf(slot.hash, [](auto) { return false; })] = slot;
    }
  }

  Array slots_;  // A power of two of them, or none.
};

}  // namespace oncelog::stream

#endif  // ONCELOG_STREAM_KEYED_SLOTS_H_
