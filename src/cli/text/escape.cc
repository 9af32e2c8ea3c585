#include "cli/text/escape.h"

#include <array>
#include <cstddef>

#include "absl/strings/escaping.h"
#include "base/formatted.h"

namespace oncelog::cli {
namespace {

struct Character {
  char32_t code = 0;
  std::size_t size = 0;  // 0 if it is not UTF-8.
  bool control() const { return code < 0x20 || (code >= 0x7f && code < 0xa0); }
};

Character FirstCharacter(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text[0]);
  if (lead < 0x80) return {lead, 1};
  const std::size_t size = 2 + (lead >= 0xe0 ? 1 : 0) + (lead >= 0xf0 ? 1 : 0);
  if (lead < 0xc0 || lead > 0xf4 || text.size() < size) return {};
  char32_t code = lead & (0x7fU >> size);
  for (const char byte : text.substr(1, size - 1)) {
    if ((byte & 0xc0) != 0x80) return {};
    code = code << 6 | (byte & 0x3f);
  }
  constexpr std::array<char32_t, 5> kLeastOfSize = {0, 0, 0x80, 0x800, 0x10000};
  const bool surrogate = code >= 0xd800 && code < 0xe000;
  if (code < kLeastOfSize[size] || code > 0x10ffff || surrogate) return {};
  return {code, size};
}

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

    const Character next = FirstCharacter(text);
    if (next.size == 0 || out.size() > longest) return false;
    if (const std::size_t special = kSpecial.find(text[0]); special != std::string_view::npos) {
      out.append({'\\', kLetters[special]});
    } else if (next.control()) {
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
    const Character next = FirstCharacter(bytes);
    if (next.size != 0 && (!next.control() || keep.find(bytes[0]) != std::string_view::npos)) {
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
