// Long work on the state is done in slices, so that others get the store's lock in between.
#ifndef ONCELOG_ENGINE_SLICES_H_
#define ONCELOG_ENGINE_SLICES_H_

#include <algorithm>
#include <cstddef>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/types/span.h"
#include "base/status.h"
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

}  // namespace oncelog::engine

#endif  // ONCELOG_ENGINE_SLICES_H_
