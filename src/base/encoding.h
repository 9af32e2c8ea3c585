// Text from one encoding into another, by libc's iconv.
#ifndef ONCELOG_BASE_ENCODING_H_
#define ONCELOG_BASE_ENCODING_H_

#include <iconv.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "absl/strings/ascii.h"

namespace oncelog {

struct Converted {
  std::string text = {};
  std::size_t taken = 0;  // Bytes of the input. Short of all, the next is no character of `from`.
  bool is_supported = true;  // If not, libc could not load its module for an encoding.
};

// Converts as much of the start of `bytes` as is well-formed. `from` and `to` are iconv's names.
inline Converted Convert(std::string_view bytes, const char* from, const char* to) {
  const iconv_t opened = iconv_open(to, from);
  if (reinterpret_cast<std::intptr_t>(opened) == -1) return {.is_supported = false};
  const std::unique_ptr<void, int (*)(iconv_t)> converter(opened, iconv_close);
  Converted converted;
  char* in = const_cast<char*>(bytes.data());  // iconv only reads it.
  std::size_t left = bytes.size();
  for (bool is_full = true; is_full;) {
    std::array<char, 32 << 10> buffer;
    char* out = buffer.data();
    std::size_t room = buffer.size();
    is_full = iconv(converter.get(), &in, &left, &out, &room) == SIZE_MAX && errno == E2BIG;
    converted.text.append(buffer.data(), out);
  }
  converted.taken = bytes.size() - left;
  return converted;
}

// The longest start of `bytes` that is well-formed UTF-8.
inline std::string_view Utf8Prefix(std::string_view bytes) {
  // Each header and each printed record comes through here, and most are ASCII.
  if (std::ranges::all_of(bytes, absl::ascii_isascii)) return bytes;
  // Unlike UTF-32, WCHAR_T needs no module. But it also takes codes past Unicode's last, U+10FFFF.
  const std::string_view taken = bytes.substr(0, Convert(bytes, "UTF-8", "WCHAR_T").taken);
  const auto is_past_unicode = [](unsigned char first, unsigned char second) {
    return (first << 8 | second) >= 0xf490;
  };
  return {taken.begin(), std::ranges::adjacent_find(taken, is_past_unicode)};
}

}  // namespace oncelog

#endif  // ONCELOG_BASE_ENCODING_H_
