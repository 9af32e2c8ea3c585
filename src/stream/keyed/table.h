// Entries in memory: a whole state, or an overlay of changes to one.
#ifndef ONCELOG_STREAM_KEYED_TABLE_H_
#define ONCELOG_STREAM_KEYED_TABLE_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/btree_set.h"
#include "absl/hash/hash.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "stream/keyed/entry.h"
#include "stream/keyed/page.h"
#include "stream/keyed/slots.h"

namespace oncelog::stream {

// A key with its hash, which serves for every layer that it is looked up in.
struct HashedKey {
  HashedKey(std::string_view key)  // NOLINT(*-explicit-*)
      : HashedKey(key, key.substr(key.empty() ? 0 : 1)) {}
  // `name` is the key without its first byte. Where the key was only just put together, reading it
  // would stall the processor.
  HashedKey(std::string_view key, std::string_view name)
      : bytes(key),
        // Abseil's differs from one process to the next, so no client can choose keys that collide.
        hash(static_cast<std::uint32_t>(
            absl::Hash<absl::string_view>()({name.data(), name.size()}))) {}

  std::string_view bytes;
  std::uint32_t hash;
};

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
  const PackedEntry* Find(const HashedKey& key) const {
    if (empty()) return nullptr;
    const std::uint32_t number = slots_[PlaceOf(key.hash, key.bytes)].number;
    return number == Slots::kNone ? nullptr : &entries_[number];
  }

  // It keeps an entry without a value too, which in an overlay hides the one below.
  void Put(PackedEntry entry) {
    const std::uint32_t hash = HashOf(entry.key());
    Put(hash, std::move(entry));
  }
  void Put(std::uint32_t hash, PackedEntry entry);
  void Remove(std::string_view key) { Remove(HashOf(key), key); }
  // Takes each in turn. Unless it is an overlay, one without a value removes its key.
  void PutAll(absl::Span<PackedEntry> entries, bool is_overlay);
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

  static std::uint32_t HashOf(std::string_view key) { return HashedKey(key).hash; }
  std::size_t PlaceOf(std::uint32_t hash, std::string_view key) const {
    return slots_.PlaceOf(hash,
                          [&](std::uint32_t number) { return entries_[number].key() == key; });
  }
  void Remove(std::uint32_t hash, std::string_view key);
  static std::optional<Ranked> RankedIn(Order order, const PackedEntry& packed);
  const Index& IndexOf(Order order);
  void SetIndexed(const PackedEntry& entry, bool indexed);
  void SetIndexed(Order order, const PackedEntry& entry, bool indexed);

  std::vector<PackedEntry> entries_;
  Slots slots_;
  std::array<std::optional<Index>, 2> indexes_;  // By Order.
};

}  // namespace oncelog::stream

#endif  // ONCELOG_STREAM_KEYED_TABLE_H_
