#include "kafka/config/text.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>

#include "absl/strings/ascii.h"
#include "base/checks.h"
#include "base/status.h"

namespace oncelog::kafka {
namespace {

// By the number of bytes that follow the first.
constexpr std::array<char32_t, 4> kLeastCharacter = {1, 0x80, 0x800, 0x10000};

}  // namespace

bool IsText(std::string_view bytes) {
  for (std::size_t at = 0; at < bytes.size();) {
    const auto first = static_cast<unsigned char>(bytes[at++]);
    const int ones = std::countl_one(first);
    if (ones == 1 || ones > 4) return false;
    const int following = std::max(ones - 1, 0);
    char32_t character = first & (0x7fU >> ones);
    for (int i = 0; i < following; ++i, ++at) {
      if (at == bytes.size() || (bytes[at] & 0xc0) != 0x80) return false;
      character = character << 6 | (bytes[at] & 0x3f);
    }
    const bool is_surrogate = character >= 0xd800 && character <= 0xdfff;
    if (character < kLeastCharacter[following] || character > 0x10ffff || is_surrogate) {
      return false;
    }
  }
  return true;
}

void AppendUtf8(char32_t character, std::string& out) {
  int following = 0;
  while (following < 3 && character >= kLeastCharacter[following + 1]) ++following;
  const char32_t lead = following == 0 ? 0 : 0xff80U >> following;
  out.push_back(static_cast<char>(lead | character >> (6 * following)));
  while (following-- > 0) {
    out.push_back(static_cast<char>(0x80 | (character >> (6 * following) & 0x3f)));
  }
}

absl::Status CheckId(std::string_view name, std::string_view kind) {
  RETURN_IF_ERROR(CheckName(name, kind));
  // librdkafka drops the blanks before a setting's value.
  if (IsText(name) && !absl::ascii_isspace(name.front())) return absl::OkStatus();
  return Fail(Error::kUnsupported,
              "Kafka cannot keep the %s %s; use UTF-8 without a zero byte or a leading blank", kind,
              Quoted(name));
}

}  // namespace oncelog::kafka
