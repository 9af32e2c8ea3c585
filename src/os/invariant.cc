#include "os/invariant.h"

#include <cstdio>
#include <cstdlib>

namespace oncelog::os {

void BreakInvariant(const char* what) {
  if (Scheduler* scheduler = Scheduler::Current()) return scheduler->Fail(what);
  if constexpr (kAlwaysChecksInvariants) {
    std::fprintf(stderr, "oncelog: %s\n", what);
    std::abort();
  }
}

}  // namespace oncelog::os
