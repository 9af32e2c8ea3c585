#include "cli/check/run/gate.h"

#include <algorithm>

namespace oncelog::cli::check {
namespace {

// A run's time, and the number of its requests, follow the number of portions. So that is bounded.
std::size_t SizeOf(Portions portions, std::size_t records) {
  constexpr std::size_t kUsualCount = 3;
  constexpr std::size_t kMostCount = 12;
  if (portions == Portions::kAllAtOnce) return records;
  const std::size_t count = portions == Portions::kUsual ? kUsualCount : kMostCount;
  return (records + count - 1) / count;
}

}  // namespace

Gate::Gate(const std::vector<harness::Message>& records, Portions portions)
    : records_(records), portion_(SizeOf(portions, records.size())) {
  Release();
}

void Gate::Release() {
  const std::size_t end = std::min(released_ + portion_, bar_);
  for (; released_ < end; ++released_) ++ends_[*records_[released_].partition];
}

void Gate::Bar() { bar_ = std::min(released_ + portion_, records_.size()); }

}  // namespace oncelog::cli::check
