// Counts, sizes, durations, times and options, as people type and read them.
#ifndef ONCELOG_CLI_TEXT_UNITS_H_
#define ONCELOG_CLI_TEXT_UNITS_H_

#include <cstdint>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "oncelog/transaction_manager.h"
#include "oncelog/types.h"

namespace oncelog::cli {

// The parsers ignore letter case, and give kInvalidArgument with an example of what they take.

// Decimal digits alone: "010" is ten.
absl::StatusOr<std::int64_t> ParseCount(std::string_view text);
// "4096", "500MB" or "2GiB".
absl::StatusOr<std::int64_t> ParseBytes(std::string_view text);
// "250ms", "30s", "15m", "12h" or "7d".
absl::StatusOr<Duration> ParseDuration(std::string_view text);
// An RFC 3339 time or a date, in UTC unless it says otherwise; or milliseconds since 1970.
absl::StatusOr<Timestamp> ParseTime(std::string_view text);
absl::StatusOr<Compression> ParseCompression(std::string_view text);
absl::StatusOr<Isolation> ParseIsolation(std::string_view text);

std::string FormatBytes(std::int64_t bytes);
std::string FormatDuration(Duration duration);
std::string FormatTime(Timestamp time);
std::string_view NameOf(Compression compression);
std::string_view NameOf(TransactionState state);

// "1 record", "2 records".
std::string Counted(std::int64_t count, std::string_view noun);

}  // namespace oncelog::cli

#endif  // ONCELOG_CLI_TEXT_UNITS_H_
