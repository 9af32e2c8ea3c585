// Decoding UTF-8.
#ifndef ONCELOG_BASE_UTF8_H_
#define ONCELOG_BASE_UTF8_H_

#include <array>
#include <cstddef>
#include <string_view>

namespace oncelog {

struct Utf8Character {
  char32_t code = 0;
  std::size_t size = 0;  // In bytes.
};

// `text` must not be empty. Both fields are 0 unless it starts with well-formed UTF-8.
inline Utf8Character FirstCharacter(std::string_view text) {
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

}  // namespace oncelog

#endif  // ONCELOG_BASE_UTF8_H_
