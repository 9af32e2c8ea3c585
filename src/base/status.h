// Making and passing on errors.
#ifndef ONCELOG_BASE_STATUS_H_
#define ONCELOG_BASE_STATUS_H_

#include <string>
#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_format.h"
#include "oncelog/error.h"
#include "oncelog/export.h"

#define RETURN_IF_ERROR(...)                                                            \
  do {                                                                                  \
    if (absl::Status oncelog_status = (__VA_ARGS__); !oncelog_status.ok()) [[unlikely]] \
      return oncelog_status;                                                            \
  } while (false)

#define ONCELOG_PASTE_(a, b) a##b
#define ONCELOG_PASTE(a, b) ONCELOG_PASTE_(a, b)
// NOLINTBEGIN(bugprone-macro-parentheses): `target` may be a declaration.
#define ONCELOG_ASSIGN_(result, target, ...) \
  auto result = (__VA_ARGS__);               \
  if (!result.ok()) [[unlikely]]             \
    return std::move(result).status();       \
  target = *std::move(result)
// NOLINTEND(bugprone-macro-parentheses)
#define ASSIGN_OR_RETURN(target, ...) \
  ONCELOG_ASSIGN_(ONCELOG_PASTE(result_, __LINE__), target, __VA_ARGS__)

namespace oncelog {

// An error with a formatted message, which should name the cause and then the cure.
template <typename... Args>
[[gnu::cold, gnu::noinline]] absl::Status Fail(Error error, const absl::FormatSpec<Args...>& format,
                                               const Args&... args) {
  return MakeError(error, absl::StrFormat(format, args...));
}

// The status's message, whichever string_view this Abseil has.
inline std::string_view MessageOf(const absl::Status& status) {
  return {status.message().data(), status.message().size()};
}

// A user's bytes made safe for a message: in quotes, escaped, and shortened if long.
ONCELOG_API std::string Quoted(std::string_view bytes);

}  // namespace oncelog

#endif  // ONCELOG_BASE_STATUS_H_
