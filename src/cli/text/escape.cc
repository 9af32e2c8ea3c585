#include "cli/text/escape.h"

#include <algorithm>
#include <cstddef>

#include "absl/strings/escaping.h"
#include "base/encoding.h"
#include "base/formatted.h"

namespace oncelog::cli {
namespace {

// How many bytes the control character at the start of well-formed UTF-8 has, or 0 if none is
// there. Its last byte is also its code.
std::size_t ControlSize(std::string_view text) {
  const auto byte = [&](std::size_t at) { return static_cast<unsigned char>(text[at]); };
  if (byte(0) < 0x20 || byte(0) == 0x7f) return 1;
  return byte(0) == 0xc2 && byte(1) < 0xa0 ? 2 : 0;
}

// False, with some of it appended, if `text` is not fit to be a JSON string.
bool AppendJsonText(std::string& out, std::string_view text) {
  constexpr std::string_view kSpecial = "\"\\\n\r\t";
  constexpr std::string_view kLetters = "\"\\nrt";
  if (Utf8Prefix(text).size() < text.size()) return false;
  const std::size_t longest = out.size() + 2 * text.size() + 64;
  while (!text.empty()) {
    std::size_t plain = 0;
    for (const char c : text) {
      if (c < ' ' || c > '~' || c == '"' || c == '\\') break;
      ++plain;
    }
    out.append(text.substr(0, plain));
    text.remove_prefix(plain);
    if (text.empty()) break;

    const bool starts_character = (text[0] & 0xc0) != 0x80;
    if (starts_character && out.size() > longest) return false;
    const std::size_t control = ControlSize(text);
    if (const std::size_t special = kSpecial.find(text[0]); special != std::string_view::npos) {
      out.append({'\\', kLetters[special]});
    } else if (control > 0) {
      out += Formatted("\\u%04x", static_cast<unsigned char>(text[control - 1]));
    } else {
      out.push_back(text[0]);
    }
    text.remove_prefix(std::max<std::size_t>(control, 1));
  }
  return true;
}

}  // namespace

std::string Printable(std::string_view bytes, std::string_view keep) {
  std::string out;
  const auto take = [&](std::size_t size, bool escaped) {
    for (const char byte : bytes.substr(0, size)) {
      escaped ? out += Formatted("\\x%02x", static_cast<unsigned char>(byte)) : out += byte;
    }
    bytes.remove_prefix(size);
  };
  while (!bytes.empty()) {
    // A little at a time, since binary data comes back here for nearly every byte.
    const std::size_t text = Utf8Prefix(bytes.substr(0, 256)).size();
    if (text == 0) take(1, true);
    for (const std::size_t after_text = bytes.size() - text; bytes.size() > after_text;) {
      const std::size_t control = keep.find(bytes[0]) < keep.size() ? 0 : ControlSize(bytes);
      take(std::max<std::size_t>(control, 1), control > 0);
    }
  }
  return out;
}

void AppendJsonField(std::string& out, std::string_view name,
                     std::optional<std::string_view> bytes) {
  out.append("\"").append(name);
  if (!bytes) {
    out.append("\":null");
    return;
  }
  const std::size_t after_name = out.size();
  out.append("\":\"");
  if (!AppendJsonText(out, *bytes)) {
    out.resize(after_name);
    out.append("_base64\":\"").append(absl::Base64Escape({bytes->data(), bytes->size()}));
  }
  out.push_back('"');
}

}  // namespace oncelog::cli
