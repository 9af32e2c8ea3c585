// Not public API. A hash table by id, of which no call takes long, however large it is. Each key
// lies beside its value and nowhere else, so a lookup costs one cache miss where
// absl::flat_hash_map's costs two.
#ifndef ONCELOG_INTERNAL_ID_MAP_H_
#define ONCELOG_INTERNAL_ID_MAP_H_

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "oncelog/internal/huge_allocator.h"

namespace oncelog::internal {

// Linear probing. A large map changes its size in steps, one with each change: it first clears the
// slots of the next table, then makes that the current one, and then drains the old one into it.
// So any call that is not const may move entries.
template <typename Id, typename Value>
class IdMap {
 public:
  std::size_t size() const { return table_.slots.empty() ? 0 : size_; }  // Also once moved from.

  void Prefetch(Id id) const {
    if (table_.slots.empty()) return;
    const auto* home = reinterpret_cast<const char*>(&table_.slots[table_.HomeOf(id)]);
    for (std::size_t line = 0; line < sizeof(Slot); line += 64) __builtin_prefetch(home + line);
  }

  // Null if there is none.
  const Value* Find(Id id) const {
    if (table_.slots.empty()) return nullptr;
    const Slot& slot = table_.slots[table_.PlaceOf(id)];
    return slot.used ? &slot.value : FindInOld(id);
  }
  Value* Find(Id id) {
    if (table_.slots.empty()) return nullptr;
    Slot& slot = table_.slots[table_.PlaceOf(id)];
    return slot.used ? &slot.value : DrainAndFind(id);
  }

  // The next `count` entries to be added then need no memory. Room for more than one step's worth
  // is made at once.
  void MakeRoom(std::size_t count = 1) {
    size_ = size();
    if (!next_.slots.empty()) next_.slots.reserve(next_.mask + 1);  // A copy has no spare capacity.
    if (count > kStep) FinishResizing();
    if (is_resizing() || 4 * (size_ + count) <= 3 * table_.slots.size()) return;
    BeginResizing(size_ + count);
    if (count > kStep) FinishResizing();
  }

  Value& FindOrAdd(Id id) {
    if (Value* found = Find(id)) return *found;
    MakeRoom();
    Step();
    ++size_;
    Slot& slot = table_.slots[table_.PlaceOf(id)];
    slot.id = id;
    slot.used = true;
    return slot.value;
  }

  // Shrinking comes last, so the entry is gone even if there is no memory for that.
  void Erase(Id id) {
    if (!table_.Erase(id) && !old_.Erase(id)) return;
    --size_;
    if (is_resizing()) return Step();
    if (16 * size_ < table_.slots.size() && table_.slots.size() > kNeverShrunk) {
      BeginResizing(table_.slots.size() / 16);
    }
  }

  // Calls visit(id, value) for each entry, in no particular order.
  template <typename Self, typename Visit>
  static void ForEach(Self& self, const Visit& visit) {
    for (auto* table : {&self.table_, &self.old_}) {
      for (auto& slot : table->slots) {
        if (slot.used) visit(slot.id, slot.value);
      }
    }
  }

  // The same for one of `parts` shares of about equal size. An id's share depends on nothing else,
  // so the map may change between the calls.
  template <typename Visit>
  void ForEachIn(std::size_t part, std::size_t parts, const Visit& visit) const {
    const std::uint64_t width = UINT64_MAX / parts;
    const std::uint64_t first = part * width;
    const std::uint64_t last = part + 1 == parts ? UINT64_MAX : first + width - 1;
    for (const Table* table : {&table_, &old_}) {
      if (table->slots.empty()) continue;
      const std::size_t begin = first >> table->shift;
      const std::size_t last_home = last >> table->shift;
      for (std::size_t at = begin; at - begin <= table->mask; ++at) {
        if (table->IsUsed(at & table->mask)) {
          const Slot& slot = table->slots[at & table->mask];
          if (first <= HashOf(slot.id) && HashOf(slot.id) <= last) visit(slot.id, slot.value);
        } else if (at >= last_home) {
          break;
        }
      }
    }
  }

 private:
  static constexpr std::size_t kNeverShrunk = 256;
  static constexpr std::size_t kStep = 256;  // Slots.
  static constexpr std::size_t kResizedAtOnce = 4096;

  // A large entry takes as few cache lines as it can.
  struct alignas(sizeof(Value) > 64 ? 64 : 8) Slot {
    Id id = {};
    bool used = false;
    Value value = {};
  };

  // Multiplying by the golden ratio spreads consecutive ids with hardly a collision.
  static std::uint64_t HashOf(Id id) {
    return static_cast<std::uint64_t>(id) * 0x9e3779b97f4a7c15U;
  }

  // It has fewer than `mask + 1` slots while it is being cleared or drained.
  struct Table {
    std::size_t HomeOf(Id id) const { return HashOf(id) >> shift; }
    bool IsUsed(std::size_t at) const { return at < slots.size() && slots[at].used; }

    // The id's slot, or the free one that it would take. The first is for a whole table only.
    std::size_t PlaceOf(Id id) const {
      std::size_t at = HomeOf(id);
      while (slots[at].id != id && slots[at].used) [[unlikely]]
        at = (at + 1) & mask;
      return at;
    }
    std::size_t Search(Id id) const {
      std::size_t at = HomeOf(id);
      while (IsUsed(at) && slots[at].id != id) at = (at + 1) & mask;
      return at;
    }

    bool Erase(Id id) {
      const std::size_t at = Search(id);
      if (!IsUsed(at)) return false;
      Vacate(at);
      return true;
    }
    // Later entries close the gap, unless that would put them before their homes.
    void Vacate(std::size_t gap) {
      for (std::size_t at = (gap + 1) & mask; IsUsed(at); at = (at + 1) & mask) {
        if (((at - HomeOf(slots[at].id)) & mask) < ((at - gap) & mask)) continue;
        slots[std::exchange(gap, at)] = std::move(slots[at]);
      }
      slots[gap] = {};
    }

    std::vector<Slot, HugeAllocator<Slot>> slots = {};
    std::size_t mask = 0;
    int shift = 0;
  };

  [[gnu::noinline, gnu::cold]] const Value* FindInOld(Id id) const {
    const std::size_t at = old_.Search(id);
    return old_.IsUsed(at) ? &old_.slots[at].value : nullptr;
  }
  // A map that has stopped growing still gets rid of its old table.
  [[gnu::noinline, gnu::cold]] Value* DrainAndFind(Id id) {
    if (old_.slots.empty()) return nullptr;
    Drain();
    return const_cast<Value*>(std::as_const(*this).Find(id));
  }

  bool is_resizing() const { return !next_.slots.empty() || !old_.slots.empty(); }

  // The steps end long before either table could fill up.
  void BeginResizing(std::size_t entries) {
    const std::size_t capacity = std::bit_ceil(entries * 3 / 2 + 2);
    next_.slots.reserve(capacity);
    next_.mask = capacity - 1;
    next_.shift = 64 - std::countr_zero(capacity);
    Clear();
    if (table_.slots.size() <= kResizedAtOnce) FinishResizing();
  }
  void FinishResizing() {
    while (is_resizing()) Step();
  }
  void Step() {
    if (!next_.slots.empty()) return Clear();
    if (!old_.slots.empty()) Drain();
  }

  void Clear() {
    next_.slots.resize(std::min(next_.slots.size() + kStep, next_.mask + 1));
    if (next_.slots.size() > next_.mask) old_ = std::exchange(table_, std::exchange(next_, {}));
  }

  // From the back, so that what is left can still be searched.
  void Drain() {
    for (std::size_t step = 0; step < kStep && !old_.slots.empty(); ++step) {
      const std::size_t last = old_.slots.size() - 1;
      for (; old_.slots[last].used; old_.Vacate(last)) {
        const std::size_t place = table_.PlaceOf(old_.slots[last].id);
        table_.slots[place] = std::move(old_.slots[last]);
      }
      old_.slots.pop_back();
    }
    if (old_.slots.empty()) old_ = {};
  }

  Table table_;
  std::size_t size_ = 0;
  Table next_;  // At most one of these two has slots.
  Table old_;
};

}  // namespace oncelog::internal

#endif  // ONCELOG_INTERNAL_ID_MAP_H_
