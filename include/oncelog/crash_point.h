// Showing the test harness where an app acts outside the log.
#ifndef ONCELOG_CRASH_POINT_H_
#define ONCELOG_CRASH_POINT_H_

#include <string_view>

#include "absl/status/status.h"
#include "oncelog/export.h"

namespace oncelog {

// Marks a place between two steps outside the log, such as a write to one store and a write to
// another. In harness::CheckExactlyOnce() the app may die or stall here, as at a call of the log,
// and reports show `name`. Anywhere else it does nothing, so shipped code can keep it. That
// includes threads that the app starts by other means than harness::RunTogether().
// Errors, only in a check: kClosed if the app is dead. It must then return at once.
[[nodiscard]] ONCELOG_API absl::Status CrashPoint(std::string_view name = {});

}  // namespace oncelog

#endif  // ONCELOG_CRASH_POINT_H_
