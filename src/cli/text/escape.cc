#include "cli/text/escape.h"

#include <cstddef>

#include "absl/strings/escaping.h"
#include "base/formatted.h"
#include "base/utf8.h"

namespace oncelog::cli {
namespace {

bool IsControl(char32_t code) { return code < 0x20 || (code >= 0x7f && code < 0xa0); }

// False, with some of it appended, if `text` is not fit to be a JSON string.
bool AppendJsonText(std::string& out, std::string_view text) {
  constexpr std::string_view kSpecial = "\"\\\n\r\t";
  constexpr std::string_view kLetters = "\"\\nrt";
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

    const Utf8Character next = FirstCharacter(text);
    if (next.size == 0 || out.size() > longest) return false;
    if (const std::size_t special = kSpecial.find(text[0]); special != std::string_view::npos) {
      out.append({'\\', kLetters[special]});
    } else if (IsControl(next.code)) {
      out += Formatted("\\u%04x", static_cast<int>(next.code));
    } else {
      out.append(text.substr(0, next.size));
    }
    text.remove_prefix(next.size);
  }
  return true;
}

}  // namespace

std::string Printable(std::string_view bytes, std::string_view keep) {
  std::string out;
  while (!bytes.empty()) {
    const Utf8Character next = FirstCharacter(bytes);
    if (next.size != 0 &&
        (!IsControl(next.code) || keep.find(bytes[0]) != std::string_view::npos)) {
      out.append(bytes.substr(0, next.size));
      bytes.remove_prefix(next.size);
    } else {
      out += Formatted("\\x%02x", static_cast<unsigned char>(bytes[0]));
      bytes.remove_prefix(1);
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
