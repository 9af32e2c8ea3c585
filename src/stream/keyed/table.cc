#include "stream/keyed/table.h"

#include <algorithm>
#include <utility>

#include "base/shortage.h"

namespace oncelog::stream {

std::optional<Table::Ranked> Table::RankedIn(Order order, const PackedEntry& packed) {
  const Entry entry = *packed;
  if (!entry.value || (order == Order::kByDue && !entry.due)) return std::nullopt;
  return Ranked{SortKeyOf(order, entry).first, packed.bytes()};
}

[[gnu::always_inline]] inline void Table::SetIndexed(const PackedEntry& entry, bool indexed) {
  const auto& [by_key, by_due] = indexes_;
  if (by_key) SetIndexed(Order::kByKey, entry, indexed);
  if (by_due && (*entry).due) SetIndexed(Order::kByDue, entry, indexed);
}

void Table::SetIndexed(Order order, const PackedEntry& entry, bool indexed) {
  Index& index = *indexes_[static_cast<std::size_t>(order)];
  const std::optional<Ranked> ranked = RankedIn(order, entry);
  if (ranked && indexed) index.insert(index.end(), *ranked);  // Due times mostly come in order.
  if (ranked && !indexed) index.erase(*ranked);
}

void Table::Put(std::uint32_t hash, PackedEntry entry) {
  slots_.MakeRoom(size() + 1);
  Slots::Slot& slot = slots_[PlaceOf(hash, entry.key())];
  if (slot.number != Slots::kNone) {
    SetIndexed(entries_[slot.number], false);
    entries_[slot.number] = std::move(entry);
  } else {
    if (size() == Slots::kNone / 2) ThrowBadAlloc();  // That many take 100 GB.
    entries_.push_back(std::move(entry));
    slot = {hash, static_cast<std::uint32_t>(size() - 1)};
  }
  SetIndexed(entries_[slot.number], true);
}

// The last entry fills the gap.
void Table::Remove(std::uint32_t hash, std::string_view key) {
  if (empty()) return;
  const std::size_t place = PlaceOf(hash, key);
  const std::uint32_t number = slots_[place].number;
  if (number == Slots::kNone) return;
  const std::string_view last = entries_.back().key();
  slots_[PlaceOf(HashOf(last), last)].number = number;
  slots_.Free(place);
  SetIndexed(entries_[number], false);
  std::swap(entries_[number], entries_.back());
  entries_.pop_back();
}

// It asks for each slot well before it needs it.
void Table::PutAll(absl::Span<PackedEntry> entries, bool is_overlay) {
  constexpr std::size_t kAhead = 16;
  std::array<std::uint32_t, kAhead> hashes = {};
  for (std::size_t i = 0; i < entries.size() + kAhead; ++i) {
    std::uint32_t& hash = hashes[i % kAhead];
    if (i >= kAhead) {
      PackedEntry& entry = entries[i - kAhead];
      is_overlay || (*entry).value ? Put(hash, std::move(entry)) : Remove(hash, entry.key());
    }
    if (i < entries.size()) slots_.Prefetch(hash = HashOf(entries[i].key()));
  }
}

void Table::Clear() {
  for (std::optional<Index>& index : indexes_) index.reset();
  if (empty()) return;
  slots_.Clear(size());
  entries_.clear();
}

const Table::Index& Table::IndexOf(Order order) {
  std::optional<Index>& index = indexes_[static_cast<std::size_t>(order)];
  if (index) return *index;
  std::vector<Ranked> sorted;
  for (const PackedEntry& entry : entries_) {
    if (const std::optional<Ranked> ranked = RankedIn(order, entry)) sorted.push_back(*ranked);
  }
  std::sort(sorted.begin(), sorted.end(), ByRank());
  return index.emplace(sorted.begin(), sorted.end());
}

void Table::LayOver(const Range& range, Page& page) {
  if (empty()) return;
  std::vector<PackedEntry>& entries = page.entries;
  std::erase_if(entries, [&](const PackedEntry& below) { return Find(below.key()) != nullptr; });
  const auto sort_key = [&](const PackedEntry& entry) { return SortKeyOf(range.order, *entry); };

  const std::size_t from_below = entries.size();
  const Index& index = IndexOf(range.order);
  for (auto own = index.lower_bound(range.from.sort_key()); own != index.end(); ++own) {
    const SortKey place = ByRank::KeyOf(*own);
    if (!place.second.starts_with(range.prefix)) break;
    if (page.next && place >= page.next->sort_key()) break;
    if (entries.size() - from_below == range.limit) {
      page.next = Position::At(place);
      std::erase_if(entries, [&](const PackedEntry& entry) { return sort_key(entry) >= place; });
      break;
    }
    entries.emplace_back(PackedEntry::Unpack(own->bytes));
  }
  if (from_below > 0) std::ranges::sort(entries, {}, sort_key);
}

}  // namespace oncelog::stream
