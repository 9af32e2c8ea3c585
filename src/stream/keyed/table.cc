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

void Table::SetIndexed(const PackedEntry& entry, bool indexed) {
  for (const Order order : {Order::kByKey, Order::kByDue}) {
    std::optional<Index>& index = indexes_[static_cast<std::size_t>(order)];
    const std::optional<Ranked> ranked = index ? RankedIn(order, entry) : std::nullopt;
    if (ranked && indexed) index->insert(*ranked);
    if (ranked && !indexed) index->erase(*ranked);
  }
}

void Table::Put(PackedEntry entry) {
  const Probe probe = ProbeFor(entry.key());
  if (const auto found = slots_.find(probe); found != slots_.end()) {
    PackedEntry& old = entries_[found->index];
    SetIndexed(old, false);
    old = std::move(entry);
    return SetIndexed(old, true);
  }
  if (size() == UINT32_MAX) ThrowBadAlloc();  // That many take more than 200 GB.
  entries_.push_back(std::move(entry));
  slots_.insert({probe.hash, static_cast<std::uint32_t>(size() - 1)});
  SetIndexed(entries_.back(), true);
}

// The last entry fills the gap.
void Table::Remove(std::string_view key) {
  const auto found = slots_.find(ProbeFor(key));
  if (found == slots_.end()) return;
  const std::uint32_t index = found->index;
  slots_.find(ProbeFor(entries_.back().key()))->index = index;
  slots_.erase(found);
  SetIndexed(entries_[index], false);
  std::swap(entries_[index], entries_.back());
  entries_.pop_back();
}

void Table::Clear() {
  for (std::optional<Index>& index : indexes_) index.reset();
  slots_.clear();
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
