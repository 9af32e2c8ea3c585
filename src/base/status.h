// Making and passing on errors.
#ifndef ONCELOG_BASE_STATUS_H_
#define ONCELOG_BASE_STATUS_H_

#include <string>
#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "base/formatted.h"
#include "base/shortage.h"
#include "oncelog/error.h"
#include "oncelog/export.h"

#define ONCELOG_PASTE_(a, b) a##b
#define ONCELOG_PASTE(a, b) ONCELOG_PASTE_(a, b)
// NOLINTBEGIN(bugprone-macro-parentheses): these arguments are declared.
#define ONCELOG_RETURN_(status, ...)                                    \
  do {                                                                  \
    if (absl::Status status = (__VA_ARGS__); !status.ok()) [[unlikely]] \
      return status;                                                    \
  } while (false)
#define ONCELOG_ASSIGN_(result, target, ...) \
  auto result = (__VA_ARGS__);               \
  if (!result.ok()) [[unlikely]]             \
    return std::move(result).status();       \
  target = *std::move(result)
// NOLINTEND(bugprone-macro-parentheses)
#define RETURN_IF_ERROR(...) ONCELOG_RETURN_(ONCELOG_PASTE(status_, __COUNTER__), __VA_ARGS__)
#define ASSIGN_OR_RETURN(target, ...) \
  ONCELOG_ASSIGN_(ONCELOG_PASTE(result_, __COUNTER__), target, __VA_ARGS__)

namespace oncelog {

// An error of this kind, for when there is no memory to describe it.
ONCELOG_API absl::Status Undescribed(Error error);

// An error with a formatted message, which should name the cause and then the cure.
template <typename... Args>
[[gnu::cold, gnu::noinline]] absl::Status Fail(Error error, const absl::FormatSpec<Args...>& format,
                                               const Args&... args) {
  std::string message;
  const bool described = HadMemoryFor([&] { message = Formatted(format, args...); });
  return described ? MakeError(error, message) : Undescribed(error);
}

// The error for records that a producer gave up on outside a transaction: never Remedy::kRetry.
ONCELOG_API absl::Status Dropped(const absl::Status& cause);

// A user's bytes made safe for a message: in quotes, escaped, and shortened if long.
ONCELOG_API std::string Quoted(std::string_view bytes);

}  // namespace oncelog

#endif  // ONCELOG_BASE_STATUS_H_
