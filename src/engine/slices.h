// Long work on the state is done in slices, so that others get the store's lock in between.
#ifndef ONCELOG_ENGINE_SLICES_H_
#define ONCELOG_ENGINE_SLICES_H_

#include <algorithm>
#include <bit>
#include <cstddef>
#include <optional>
#include <type_traits>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/types/span.h"
#include "base/status.h"
#include "engine/store.h"
#include "format/frame.h"

namespace oncelog::engine {

// So many partitions, ids or groups take well under a millisecond.
inline constexpr std::size_t kSlice = 1000;

inline void SortUnique(std::vector<format::StreamId>& streams) {
  std::ranges::sort(streams);
  streams.erase(std::unique(streams.begin(), streams.end()), streams.end());
}

// It stops at the first error.
inline absl::Status InSlices(
    absl::Span<const format::StreamId> streams,
    absl::FunctionRef<absl::Status(absl::Span<const format::StreamId>)> work) {
  for (std::size_t at = 0; at < streams.size(); at += kSlice) {
    RETURN_IF_ERROR(work(streams.subspan(at, kSlice)));
  }
  return absl::OkStatus();
}

// Calls `visit(state, entry)` for each entry of the sorted map `map_of(state)`. That returns how
// many parts of the entry it went through, which count toward the slice.
template <typename MapOf, typename Visit>
absl::Status WalkInSlices(Store& store, const MapOf& map_of, const Visit& visit) {
  using Map = std::remove_cvref_t<std::invoke_result_t<MapOf, const state::State&>>;
  using Key = typename Map::key_type;
  for (std::optional<Key> from = Key(); from;) {
    RETURN_IF_ERROR(store.Peek([&](ReadAccess& log) {
      const Map& map = map_of(log.state());
      auto next = map.lower_bound(*from);
      for (std::size_t seen = 0; seen < kSlice && next != map.end(); ++next) {
        seen += 1 + visit(log.state(), *next);
      }
      from = next != map.end() ? std::optional(next->first) : std::nullopt;
    }));
  }
  return absl::OkStatus();
}

// Into how many parts to divide the table of producers, so that each is about a slice.
inline std::size_t SlicesOfProducers(const ReadAccess& log) {
  return std::bit_ceil(log.state().producers().size() / kSlice + 1);
}

}  // namespace oncelog::engine

#endif  // ONCELOG_ENGINE_SLICES_H_
