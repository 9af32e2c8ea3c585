#include "names.h"

#include <iconv.h>

#include "absl/strings/str_format.h"

namespace demo {
namespace {

// Takes one character of UTF-8. For a byte that starts none, it takes that and gives 0.
char32_t TakeCharacter(std::string_view& text) {
  static const iconv_t decoder = iconv_open("WCHAR_T", "UTF-8");
  wchar_t code = 0;
  char* in = const_cast<char*>(text.data());  // iconv only reads it.
  char* out = reinterpret_cast<char*>(&code);
  std::size_t left = text.size();
  std::size_t room = sizeof code;
  iconv(decoder, &in, &left, &out, &room);
  const bool is_character = room == 0 && code <= 0x10ffff;
  text.remove_prefix(is_character ? text.size() - left : 1);
  return is_character ? code : 0;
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
