// Formatting that survives a lack of memory.
#ifndef ONCELOG_BASE_FORMATTED_H_
#define ONCELOG_BASE_FORMATTED_H_

#include <algorithm>
#include <array>
#include <cstddef>
#include <string>

#include "absl/strings/str_format.h"

namespace oncelog {

// Use it in place of Abseil's StrFormat(). That grows its string inside a destructor, so a failed
// allocation there ends the process.
template <typename... Args>
std::string Formatted(const absl::FormatSpec<Args...>& format, const Args&... args) {
  std::array<char, 256> room = {};
  const auto size = static_cast<std::size_t>(
      std::max(absl::SNPrintF(room.data(), room.size(), format, args...), 0));
  if (size < room.size()) return {room.data(), size};
  std::string text(size, '\0');
  absl::SNPrintF(text.data(), size + 1, format, args...);
  return text;
}

}  // namespace oncelog

#endif  // ONCELOG_BASE_FORMATTED_H_
