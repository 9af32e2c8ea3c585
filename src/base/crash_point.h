// How a harness gets to answer CrashPoint().
#ifndef ONCELOG_BASE_CRASH_POINT_H_
#define ONCELOG_BASE_CRASH_POINT_H_

#include <string_view>

#include "absl/status/status.h"
#include "oncelog/export.h"

namespace oncelog {

class CrashPointHandler {
 public:
  virtual ~CrashPointHandler() = default;
  virtual absl::Status AtCrashPoint(std::string_view name) = 0;
};

// Makes `handler`, or none, the calling thread's, and returns the one that it had.
ONCELOG_API CrashPointHandler* ExchangeCrashPointHandler(CrashPointHandler* handler);

}  // namespace oncelog

#endif  // ONCELOG_BASE_CRASH_POINT_H_
