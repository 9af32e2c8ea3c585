// Not public API. A hash table for ProducerStateTable's large entries. Each key lies beside its
// value and nowhere else, so a lookup costs one cache miss where absl::flat_hash_map's costs two.
#ifndef ONCELOG_INTERNAL_ID_MAP_H_
#define ONCELOG_INTERNAL_ID_MAP_H_

#include <bit>
#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "oncelog/internal/huge_allocator.h"

namespace oncelog::internal {

// Linear probing. Adding or erasing an entry may move the others.
template <typename Id, typename Value>
class IdMap {
 public:
  std::size_t size() const { return slots_.empty() ? 0 : size_; }  // Also once moved from.

  void Prefetch(Id id) const {
    if (slots_.empty()) return;
    const auto* home = reinterpret_cast<const char*>(&slots_[HomeOf(id)]);
    for (std::size_t line = 0; line < sizeof(Slot); line += 64) __builtin_prefetch(home + line);
  }

  // Null if there is none.
  const Value* Find(Id id) const {
    if (slots_.empty()) return nullptr;
    const Slot& slot = slots_[PlaceOf(id)];
    return slot.used ? &slot.value : nullptr;
  }
  Value* Find(Id id) { return const_cast<Value*>(std::as_const(*this).Find(id)); }

  // The next entry to be added then needs no memory.
  void MakeRoom() {
    size_ = size();
    if (4 * (size_ + 1) > 3 * slots_.size()) Rebuild(size_ + 1);
  }

  Value& FindOrAdd(Id id) {
    if (Value* found = Find(id)) return *found;
    MakeRoom();
    ++size_;
    Slot& slot = slots_[PlaceOf(id)];
    slot.id = id;
    slot.used = true;
    return slot.value;
  }

  // Shrinking comes last, so the entry is gone even if there is no memory for that.
  void Erase(Id id) {
    if (Find(id) == nullptr) return;
    // Later entries close the gap, unless that would put them before their homes.
    std::size_t gap = PlaceOf(id);
    for (std::size_t at = (gap + 1) & mask_; slots_[at].used; at = (at + 1) & mask_) {
      if (((at - HomeOf(slots_[at].id)) & mask_) < ((at - gap) & mask_)) continue;
      slots_[std::exchange(gap, at)] = std::move(slots_[at]);
    }
    slots_[gap] = {};
    if (16 * --size_ < slots_.size() && slots_.size() > kNeverShrunk) Rebuild(size_);
  }

  // Calls visit(id, value) for each entry, in no particular order.
  template <typename Self, typename Visit>
  static void ForEach(Self& self, const Visit& visit) {
    for (auto& slot : self.slots_) {
      if (slot.used) visit(slot.id, slot.value);
    }
  }

 private:
  struct alignas(64) Slot {
    Id id = {};
    bool used = false;
    Value value = {};
  };
  using Slots = std::vector<Slot, HugeAllocator<Slot>>;
  static constexpr std::size_t kNeverShrunk = 256;

  // Multiplying by the golden ratio spreads consecutive ids with hardly a collision.
  std::size_t HomeOf(Id id) const {
    return (static_cast<std::uint64_t>(id) * 0x9e3779b97f4a7c15U) >> shift_;
  }

  // The id's slot, or the free one that it would take.
  std::size_t PlaceOf(Id id) const {
    std::size_t at = HomeOf(id);
    while (slots_[at].id != id && slots_[at].used) [[unlikely]]
      at = (at + 1) & mask_;
    return at;
  }

  void Rebuild(std::size_t entries) {
    const std::size_t capacity = std::bit_ceil(entries * 3 / 2 + 2);
    Slots old = std::exchange(slots_, Slots(capacity));
    mask_ = capacity - 1;
    shift_ = 64 - std::countr_zero(capacity);
    for (Slot& slot : old) {
      if (slot.used) slots_[PlaceOf(slot.id)] = std::move(slot);
    }
  }

  Slots slots_;
  std::size_t size_ = 0;
  std::size_t mask_ = 0;
  int shift_ = 0;
};

}  // namespace oncelog::internal

#endif  // ONCELOG_INTERNAL_ID_MAP_H_
