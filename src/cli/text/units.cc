#include "cli/text/units.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <limits>
#include <optional>

#include "absl/strings/ascii.h"
#include "absl/time/time.h"
#include "absl/types/span.h"
#include "base/formatted.h"
#include "base/status.h"

namespace oncelog::cli {
namespace {

struct Scale {
  std::string_view suffix;
  std::int64_t factor;
};

constexpr auto kByteScales = std::to_array<Scale>({{"", 1},
                                                   {"b", 1},
                                                   {"kb", 1'000},
                                                   {"mb", 1'000'000},
                                                   {"gb", 1'000'000'000},
                                                   {"tb", 1'000'000'000'000},
                                                   {"kib", 1LL << 10},
                                                   {"mib", 1LL << 20},
                                                   {"gib", 1LL << 30},
                                                   {"tib", 1LL << 40}});
constexpr auto kTimeScales = std::to_array<Scale>(
    {{"d", 86'400'000}, {"h", 3'600'000}, {"m", 60'000}, {"s", 1'000}, {"ms", 1}});

// In the order of their enums.
constexpr std::array<std::string_view, 3> kCompressions = {"none", "lz4", "zstd"};
constexpr std::array<std::string_view, 3> kIsolations = {"read_committed", "read_uncommitted",
                                                         "commit_order"};
constexpr std::array<std::string_view, 5> kStates = {"open", "prepared", "committed", "aborted",
                                                     "forgotten"};

std::string Lower(std::string_view text) {
  return absl::AsciiStrToLower({text.data(), text.size()});
}

absl::Status NotA(std::string_view text, std::string_view wanted) {
  return Fail(Error::kInvalidArgument, "%s is not %s", Quoted(text), wanted);
}

// A whole number and one of the suffixes in `scales`, multiplied out.
std::optional<std::int64_t> ParseScaled(std::string_view text, absl::Span<const Scale> scales) {
  std::int64_t number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || number < 0) return std::nullopt;
  const std::string suffix = Lower(text.substr(end - text.data()));
  for (const Scale& scale : scales) {
    const bool fits = number <= std::numeric_limits<std::int64_t>::max() / scale.factor;
    if (scale.suffix == suffix && fits) return number * scale.factor;
  }
  return std::nullopt;
}

template <typename Enum>
absl::StatusOr<Enum> OneOf(std::string_view text, const std::array<std::string_view, 3>& names) {
  std::string name = Lower(text);
  std::ranges::replace(name, '-', '_');
  const auto found = std::ranges::find(names, name);
  if (found != names.end()) return static_cast<Enum>(found - names.begin());
  return NotA(text, Formatted("%s, %s or %s", names[0], names[1], names[2]));
}

}  // namespace

absl::StatusOr<std::int64_t> ParseCount(std::string_view text) {
  if (const auto count = ParseScaled(text, {{"", 1}})) return *count;
  return NotA(text, "a whole number, 0 or more");
}

absl::StatusOr<std::int64_t> ParseBytes(std::string_view text) {
  if (const auto bytes = ParseScaled(text, kByteScales)) return *bytes;
  return NotA(text, "a size such as 4096, 500MB or 2GiB");
}

absl::StatusOr<Duration> ParseDuration(std::string_view text) {
  if (const auto ms = ParseScaled(text, kTimeScales)) return Duration(*ms);
  return NotA(text, "a duration such as 250ms, 30s, 15m, 12h or 7d");
}

absl::StatusOr<Timestamp> ParseTime(std::string_view text) {
  if (const auto ms = ParseScaled(text, {{"", 1}})) return Timestamp(Duration(*ms));
  std::string spelled(text);
  std::ranges::replace(spelled, ' ', 'T');
  for (const char* format : {"%Y-%m-%d%ET%H:%M:%E*S%Ez", "%Y-%m-%d%ET%H:%M:%E*S",
                             "%Y-%m-%d%ET%H:%M%Ez", "%Y-%m-%d%ET%H:%M", "%Y-%m-%d"}) {
    absl::Time time;
    if (spelled.find('-') == 4 && absl::ParseTime(format, spelled, &time, nullptr)) {
      return Timestamp(Duration(absl::ToUnixMillis(time)));
    }
  }
  return NotA(text, "a time such as 2030-01-31T12:00:00Z, 2030-01-31 or milliseconds since 1970");
}

absl::StatusOr<Compression> ParseCompression(std::string_view text) {
  return OneOf<Compression>(text, kCompressions);
}

absl::StatusOr<Isolation> ParseIsolation(std::string_view text) {
  return OneOf<Isolation>(text, kIsolations);
}

std::string FormatBytes(std::int64_t bytes) {
  if (bytes < 1024) return Formatted("%d B", bytes);
  double size = static_cast<double>(bytes) / 1024;
  const char* prefix = "KMGTPE";
  while (size >= 1024) {
    size /= 1024;
    ++prefix;
  }
  return Formatted("%.1f %ciB", size, *prefix);
}

std::string FormatDuration(Duration duration) {
  std::string text;
  std::int64_t left = duration.count();
  for (const Scale& scale : kTimeScales) {
    if (left < scale.factor) continue;
    text += Formatted("%d%s", left / scale.factor, scale.suffix);
    left %= scale.factor;
  }
  return text.empty() ? "0s" : text;
}

std::string FormatTime(Timestamp time) {
  return absl::FormatTime("%Y-%m-%dT%H:%M:%E3SZ",
                          absl::FromUnixMillis(time.time_since_epoch().count()),
                          absl::UTCTimeZone());
}

std::string_view NameOf(Compression compression) {
  return kCompressions[static_cast<std::size_t>(compression)];
}

std::string_view NameOf(TransactionState state) { return kStates[static_cast<std::size_t>(state)]; }

std::string Counted(std::int64_t count, std::string_view noun) {
  return Formatted("%d %s%s", count, noun, count == 1 ? "" : "s");
}

}  // namespace oncelog::cli
