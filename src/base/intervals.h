// Intervals that no option sets, and that are the same on every backend.
#ifndef ONCELOG_BASE_INTERVALS_H_
#define ONCELOG_BASE_INTERVALS_H_

#include <chrono>

#include "oncelog/types.h"

namespace oncelog {

inline constexpr Duration kAutoCommitInterval = std::chrono::seconds(5);

}  // namespace oncelog

#endif  // ONCELOG_BASE_INTERVALS_H_
