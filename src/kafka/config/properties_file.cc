// ParseProperties(): the format that java.util.Properties reads.
#include <algorithm>
#include <charconv>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include "base/encoding.h"
#include "base/status.h"
#include "kafka/config/text.h"
#include "oncelog/kafka.h"

namespace oncelog::kafka {
namespace {

constexpr std::string_view kBlanks = " \t\f";

absl::Status NoModule(const char* encoding) {
  return Fail(Error::kUnsupported,
              "libc's iconv cannot load its module for %s; install libc's gconv modules, or save "
              "the file as UTF-8 without \\u escapes",
              encoding);
}

absl::StatusOr<std::string> Decoded(std::string_view bytes, const char* encoding) {
  Converted utf8 = Convert(bytes, encoding, "UTF-8");
  if (!utf8.is_supported) return NoModule(encoding);
  if (utf8.taken == bytes.size()) return std::move(utf8.text);
  return Fail(Error::kInvalidArgument, "line %d is broken %s; save the file as UTF-8",
              std::ranges::count(utf8.text, '\n') + 1, encoding);
}

// These are the encodings that release 1.0 accepts.
absl::StatusOr<std::string> ToUtf8(std::string_view bytes) {
  if (bytes.starts_with("\xff\xfe") || bytes.starts_with("\xfe\xff")) {
    return Decoded(bytes, "UTF-16");
  }
  if (bytes.starts_with("\xef\xbb\xbf")) return std::string(bytes.substr(3));
  if (IsText(bytes)) return std::string(bytes);
  return Decoded(bytes, "ISO-8859-1");  // Java's own encoding for these files.
}

void SkipBlanks(std::string_view& text) {
  text.remove_prefix(std::min(text.find_first_not_of(kBlanks), text.size()));
}

// Takes a line off `text`, and returns it without its leading blanks and its end.
std::string_view TakeLine(std::string_view& text) {
  SkipBlanks(text);
  const std::string_view line = text.substr(0, text.find_first_of("\r\n"));
  text.remove_prefix(line.size());
  if (!text.empty()) text.remove_prefix(text.starts_with("\r\n") ? 2 : 1);
  return line;
}

bool IsContinued(std::string_view line) {
  return (line.size() - (line.find_last_not_of('\\') + 1)) % 2 == 1;
}

absl::Status BadEscape(int line) {
  return Fail(Error::kInvalidArgument,
              "line %d has a \\u that is not the four hex digits of a character; write a "
              "backslash as \\\\",
              line);
}

// Takes a run of \uXXXX off `text`, and returns it as UTF-8.
absl::StatusOr<std::string> TakeUnicodeEscapes(std::string_view& text, int line) {
  std::string units;
  for (; text.starts_with("\\u"); text.remove_prefix(6)) {
    std::uint16_t unit = 0;
    if (text.size() < 6 || std::from_chars(&text[2], &text[5] + 1, unit, 16).ptr != &text[5] + 1) {
      return BadEscape(line);
    }
    units.append({static_cast<char>(unit >> 8), static_cast<char>(unit)});
  }
  Converted utf8 = Convert(units, "UTF-16BE", "UTF-8");
  if (!utf8.is_supported) return NoModule("UTF-16BE");
  if (utf8.taken < units.size()) return BadEscape(line);
  return std::move(utf8.text);
}

char Unescaped(char letter) {
  const std::size_t found = std::string_view("tnrf").find(letter);
  return found == std::string_view::npos ? letter : "\t\n\r\f"[found];
}

// Takes what comes before an unescaped one of `ends` off `text`.
absl::StatusOr<std::string> TakeField(std::string_view& text, std::string_view ends, int line) {
  std::string field;
  std::size_t kept = 0;  // Unescaped blanks at the end are dropped.
  while (!text.empty() && ends.find(text[0]) == std::string_view::npos) {
    const bool blank = kBlanks.find(text[0]) != std::string_view::npos;
    if (text.starts_with("\\u")) {
      ASSIGN_OR_RETURN(const std::string characters, TakeUnicodeEscapes(text, line));
      field += characters;
    } else {
      const bool escaped = text[0] == '\\' && text.size() > 1;
      field.push_back(escaped ? Unescaped(text[1]) : text[0]);
      text.remove_prefix(escaped ? 2 : 1);
    }
    if (!blank) kept = field.size();
  }
  field.resize(kept);
  return field;
}

absl::Status AddEntry(std::string_view entry, int line, Properties& properties) {
  if (entry.find('\0') != std::string_view::npos) {
    return Fail(Error::kInvalidArgument,
                "line %d has a zero byte, as UTF-16 without a byte order mark does; save the file "
                "as UTF-8",
                line);
  }
  ASSIGN_OR_RETURN(const std::string name, TakeField(entry, "=: \t\f", line));
  SkipBlanks(entry);
  if (entry.starts_with('=') || entry.starts_with(':')) entry.remove_prefix(1);
  SkipBlanks(entry);
  ASSIGN_OR_RETURN(properties[name], TakeField(entry, "", line));
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Properties> ParseProperties(std::string_view text) {
  ASSIGN_OR_RETURN(const std::string utf8, ToUtf8(text));
  Properties properties;
  std::string_view rest = utf8;
  for (int next_line = 1; !rest.empty();) {
    const int first_line = next_line++;
    std::string_view line = TakeLine(rest);
    if (line.starts_with('#') || line.starts_with('!') || line == "\\") continue;
    std::string entry;
    for (; IsContinued(line); line = TakeLine(rest), ++next_line) {
      entry += line.substr(0, line.size() - 1);
    }
    entry += line;
    if (!entry.empty()) RETURN_IF_ERROR(AddEntry(entry, first_line, properties));
  }
  return properties;
}

}  // namespace oncelog::kafka
