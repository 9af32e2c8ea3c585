// Long tests shrink where every step is slower.
#ifndef ONCELOG_TESTS_CRASH_SCALE_H_
#define ONCELOG_TESTS_CRASH_SCALE_H_

#include <algorithm>

namespace oncelog::crash {

// `count` in a release build; a tenth with assertions or sanitizers.
constexpr int Scaled(int count) {
#if defined(NDEBUG) && !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
  return count;
#else
  return std::max(1, count / 10);
#endif
}

}  // namespace oncelog::crash

#endif  // ONCELOG_TESTS_CRASH_SCALE_H_
