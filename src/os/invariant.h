// Checks of the library's own logic. They never judge a user's input or a disk.
#ifndef ONCELOG_OS_INVARIANT_H_
#define ONCELOG_OS_INVARIANT_H_

#include "os/scheduler.h"

// Under a scheduler a false condition fails the simulation. Otherwise it ends the process in this
// project's debug and sanitizer builds, and is not evaluated in any other.
#define ONCELOG_INVARIANT(condition)                                                  \
  do {                                                                                \
    if (::oncelog::os::ChecksInvariants() && !(condition)) [[unlikely]]               \
      ::oncelog::os::BreakInvariant("broken invariant in " __FILE__ ": " #condition); \
  } while (false)

namespace oncelog::os {

#ifdef ONCELOG_CHECK_INVARIANTS
inline constexpr bool kAlwaysChecksInvariants = true;
#else
inline constexpr bool kAlwaysChecksInvariants = false;
#endif

[[gnu::always_inline]] inline bool ChecksInvariants() {
  return kAlwaysChecksInvariants || Scheduler::Current() != nullptr;
}

[[gnu::cold]] ONCELOG_API void BreakInvariant(const char* what);

}  // namespace oncelog::os

#endif  // ONCELOG_OS_INVARIANT_H_
