// Lack of memory, descriptors or threads. Unlike a failed write or sync, it passes: the call that
// meets it gives kUnavailable and changes nothing, and background work tries again later.
#ifndef ONCELOG_BASE_SHORTAGE_H_
#define ONCELOG_BASE_SHORTAGE_H_

#include <new>
#include <string_view>

#include "absl/status/status.h"
#include "oncelog/export.h"

namespace oncelog {

// kUnavailable, marked so that it can be told from a full queue or an unreachable cluster.
ONCELOG_API absl::Status Shortage(std::string_view message);
ONCELOG_API bool IsShortage(const absl::Status& status);

// The shortage of memory. It allocates nothing.
ONCELOG_API absl::Status OutOfMemory();

// OutOfMemory() unless a few small allocations would succeed just now. For asking before a step
// that cannot be undone half-way.
ONCELOG_API absl::Status CheckSomeMemoryIsFree();

// For a call that has no Status to report a lack of memory in, and documents std::bad_alloc.
inline void ThrowBadAlloc() {
#ifdef __cpp_exceptions
  throw std::bad_alloc();
#endif
}

// What `work` returns, or else, if std::bad_alloc ends it, what `fallback` does. In a build without
// exceptions nothing can be caught, and a failed allocation ends the process, here as anywhere.
template <typename Work, typename Fallback>
[[gnu::always_inline]] inline auto WithMemoryOr(const Work& work,
                                                [[maybe_unused]] const Fallback& fallback)
    -> decltype(work()) {
#ifdef __cpp_exceptions
  try {
    return work();
  } catch (const std::bad_alloc&) {
    return fallback();
  }
#else
  return work();
#endif
}

// For `work` that returns a Status or a StatusOr.
template <typename Work>
[[gnu::always_inline]] inline auto OrOutOfMemory(const Work& work) {
  return WithMemoryOr(work, [] { return OutOfMemory(); });
}

// Runs `work`. False is the caller's cue to undo or repeat what it left half done.
template <typename Work>
bool HadMemoryFor(const Work& work) {
  const auto run = [&] {
    work();
    return true;
  };
  return WithMemoryOr(run, [] { return false; });
}

}  // namespace oncelog

#endif  // ONCELOG_BASE_SHORTAGE_H_
