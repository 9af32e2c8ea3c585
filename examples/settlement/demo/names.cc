#include "names.h"

#include <array>
#include <bit>

#include "absl/strings/str_format.h"

namespace demo {
namespace {

// Takes one character of UTF-8. For a byte that starts none, it takes that and gives 0.
char32_t TakeCharacter(std::string_view& text) {
  constexpr std::array<char32_t, 5> kLeastOfSize = {0, 0, 0x80, 0x800, 0x10000};
  const std::string_view all = text;
  const auto lead = static_cast<unsigned char>(all[0]);
  text.remove_prefix(1);
  const std::size_t size = std::countl_one(lead);
  if (size == 0) return lead;
  if (size == 1 || size > 4 || size > all.size()) return 0;
  char32_t code = lead & (0x7fU >> size);
  for (const char byte : all.substr(1, size - 1)) {
    if ((byte & 0xc0) != 0x80) return 0;
    code = code << 6 | (byte & 0x3f);
  }
  if (code < kLeastOfSize[size]) return 0;
  text = all.substr(size);
  return code;
}

}  // namespace

std::string Shown(std::string_view bytes) {
  constexpr std::size_t kLongest = 200;
  std::string shown;
  while (!bytes.empty() && shown.size() < kLongest) {
    const char* const start = bytes.data();
    const char32_t code = TakeCharacter(bytes);
    const bool control = code < 0x20 || (code >= 0x7f && code < 0xa0);
    for (const char byte : std::string_view(start, bytes.data())) {
      shown += control ? absl::StrFormat("\\x%02x", static_cast<unsigned char>(byte))
                       : std::string(1, byte);
    }
  }
  return bytes.empty() ? shown : shown + "...";
}

std::u32string Likeness(std::string_view name) {
  constexpr char32_t kAccented = 0xc0;
  std::u32string likeness;
  while (!name.empty()) {
    char32_t code = TakeCharacter(name);
    if (code > 0xff00 && code < 0xff5f) code -= 0xff00 - ' ';  // Full-width ASCII.
    if (code >= 'A' && code <= 'Z') code += 'a' - 'A';
    if ((code >= 0xc0 && code < 0x250) || (code >= 0x1e00 && code < 0x1f00)) code = kAccented;
    if (code >= 0x300 && code < 0x370 && !likeness.empty()) {  // An accent after its letter.
      likeness.back() = kAccented;
    } else if (code != ' ' && code != 0xa0 && code != '.') {
      likeness.push_back(code);
    }
  }
  return likeness;
}

}  // namespace demo
