// Reading entries in order, a page at a time. A page holds copies, so its reader may change the
// state.
#ifndef ONCELOG_STREAM_KEYED_PAGE_H_
#define ONCELOG_STREAM_KEYED_PAGE_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "stream/keyed/entry.h"

namespace oncelog::stream {

enum class Order : std::uint8_t {
  kByKey,
  kByDue,  // And then by key. It leaves out the entries that are never due.
};

// Entries sort by rank, and then by key. The rank is the due time, or else the key's first eight
// bytes, which spares most comparisons a look at the key.
using Rank = std::uint64_t;

inline constexpr Rank kSignBit = Rank{1} << 63;
inline Rank RankOf(Timestamp due) {
  return static_cast<Rank>(due.time_since_epoch().count()) ^ kSignBit;
}
inline Timestamp DueOf(Rank rank) {
  return Timestamp(Duration(static_cast<Duration::rep>(rank ^ kSignBit)));
}

// These two keep the order of numbers in that of their bytes. Missing bytes count as zeros.
inline Rank RankOf(std::string_view bytes) {
  Rank rank = 0;
  bytes.copy(reinterpret_cast<char*>(&rank), sizeof rank);
  return __builtin_bswap64(rank);
}
inline void AppendRank(std::string& bytes, Rank rank) {
  internal::WireWriter(bytes).Word(__builtin_bswap64(rank));
}

using SortKey = std::pair<Rank, std::string_view>;

inline SortKey SortKeyOf(Order order, const Entry& entry) {
  return {order == Order::kByKey ? RankOf(entry.key) : RankOf(*entry.due), entry.key};
}

// A place in one of the orders. By default, its start.
struct Position {
  static Position At(const SortKey& place) { return {place.first, std::string(place.second)}; }
  SortKey sort_key() const { return {rank, key}; }

  Rank rank = 0;
  std::string key = {};
};

struct Range {
  Order order = Order::kByKey;
  Position from = {};
  std::string_view prefix = {};  // The range ends at the first key without it.
  std::size_t limit = 1;         // Of the entries that each layer of the state adds to a page.
};

// All the entries from a range's start up to `next`. It may be empty though more follow.
struct Page {
  std::vector<PackedEntry> entries = {};
  std::optional<Position> next = {};  // None at the range's end.
};

// Most readers want one or two entries, and some want millions.
inline void Continue(Range& range, Position next) {
  range.from = std::move(next);
  range.limit = std::min<std::size_t>(4 * range.limit, 256);
}

}  // namespace oncelog::stream

#endif  // ONCELOG_STREAM_KEYED_PAGE_H_
