#include "base/crash_point.h"

#include <utility>

#include "oncelog/crash_point.h"

namespace oncelog {
namespace {

thread_local CrashPointHandler* crash_point_handler = nullptr;

}  // namespace

CrashPointHandler* ExchangeCrashPointHandler(CrashPointHandler* handler) {
  return std::exchange(crash_point_handler, handler);
}

absl::Status CrashPoint(std::string_view name) {
  return crash_point_handler != nullptr ? crash_point_handler->AtCrashPoint(name)
                                        : absl::OkStatus();
}

}  // namespace oncelog
