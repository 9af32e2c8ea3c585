// Entries in memory: a whole state, or an overlay of changes to one.
#ifndef ONCELOG_STREAM_KEYED_TABLE_H_
#define ONCELOG_STREAM_KEYED_TABLE_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "absl/container/btree_set.h"
#include "absl/container/flat_hash_set.h"
#include "absl/hash/hash.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "base/hash_map.h"
#include "stream/keyed/entry.h"
#include "stream/keyed/page.h"

namespace oncelog::stream {

// A hash table, since most apps only get and put. It sorts itself in an order when that is first
// asked for, and keeps to it until Clear(). Once memory has run out in any call, it must be
// cleared.
//
// For one thread, though Find() may run beside LayOver() and KeepSorted().
class Table {
 public:
  bool empty() const { return entries_.empty(); }
  std::size_t size() const { return entries_.size(); }

  // In the order in which their keys came, as long as none is removed.
  absl::Span<const PackedEntry> entries() const { return entries_; }

  // Null if there is none. It lasts until the next change.
  const PackedEntry* Find(std::string_view key) const {
    if (empty()) return nullptr;
    const auto found = slots_.find(ProbeFor(key));
    return found == slots_.end() ? nullptr : &entries_[found->index];
  }
  void Prefetch(std::string_view key) const { slots_.prefetch(ProbeFor(key)); }

  // It keeps an entry without a value too, which in an overlay hides the one below.
  void Put(PackedEntry entry);
  void Remove(std::string_view key);
  void Clear();

  // Gives its entries to `sink`, as a Span<PackedEntry>, and is empty afterwards.
  template <typename Sink>
  void Drain(const Sink& sink) {
    sink(absl::MakeSpan(entries_));
    Clear();
  }

  // Turns a page of the layers below into a page of them and this table together.
  void LayOver(const Range& range, Page& page);
  void KeepSorted(Order order) { IndexOf(order); }

 private:
  // With the hash in the slot, the table grows without a look at any entry.
  struct Slot {
    std::uint32_t hash;
    mutable std::uint32_t index;  // In `entries_`.
  };
  struct Probe {
    std::uint32_t hash;
    std::string_view key;
    const PackedEntry* entries;
  };
  // Both the hash and the equality.
  struct BySlot {
    using is_transparent = void;
    std::size_t operator()(const auto& one) const {
      const std::uint64_t spread = one.hash * std::uint64_t{0x9e3779b97f4a7c15};
      return spread ^ (spread >> 32);
    }
    bool operator()(const Slot& one, const Slot& other) const { return one.index == other.index; }
    bool operator()(const Slot& slot, const Probe& probe) const {
      return slot.hash == probe.hash && probe.entries[slot.index].key() == probe.key;
    }
    bool operator()(const Probe& probe, const Slot& slot) const { return (*this)(slot, probe); }
  };

  struct Ranked {
    Rank rank;
    const char* bytes;  // Of a PackedEntry.
  };
  struct ByRank {
    using is_transparent = void;
    static SortKey KeyOf(const SortKey& place) { return place; }
    static SortKey KeyOf(const Ranked& one) { return {one.rank, PackedEntry::KeyAt(one.bytes)}; }
    static Rank RankIn(const SortKey& place) { return place.first; }
    static Rank RankIn(const Ranked& one) { return one.rank; }
    bool operator()(const auto& one, const auto& other) const {
      if (RankIn(one) != RankIn(other)) return RankIn(one) < RankIn(other);
      return KeyOf(one) < KeyOf(other);
    }
  };
  using Index = absl::btree_set<Ranked, ByRank>;  // Of the entries that have a value.

  Probe ProbeFor(std::string_view key) const {
    return {static_cast<std::uint32_t>(absl::Hash<absl::string_view>()({key.data(), key.size()})), key, entries_.data()};
  }
  static std::optional<Ranked> RankedIn(Order order, const PackedEntry& packed);
  const Index& IndexOf(Order order);
  void SetIndexed(const PackedEntry& entry, bool indexed);

  std::vector<PackedEntry> entries_;
  SafelyGrowing<absl::flat_hash_set<Slot, BySlot, BySlot>> slots_;
  std::array<std::optional<Index>, 2> indexes_;  // By Order.
};

}  // namespace oncelog::stream

#endif  // ONCELOG_STREAM_KEYED_TABLE_H_
