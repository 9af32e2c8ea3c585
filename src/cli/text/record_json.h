// A record as one line of JSON, which carries any record exactly.
#ifndef ONCELOG_CLI_TEXT_RECORD_JSON_H_
#define ONCELOG_CLI_TEXT_RECORD_JSON_H_

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "oncelog/limits.h"
#include "oncelog/record.h"

namespace oncelog::cli {

// No record takes more: escaping at most doubles its bytes, and each header adds its punctuation.
inline constexpr std::size_t kLongestJsonLine =
    2 * limits::kRecordBytes + 256 * limits::kHeadersPerRecord;

// Appends the line, with its newline.
void AppendRecordJson(std::string& out, const StoredRecord& record);

struct JsonRecord {
  struct OwnedHeader {
    std::string name;
    std::optional<std::string> value;
  };
  std::optional<std::string> key;
  std::optional<std::string> value;
  std::vector<OwnedHeader> headers;
  std::optional<Timestamp> timestamp;
  std::optional<int> partition;
};

// Refuses what it would otherwise drop or alter: an unknown or repeated field, a value that is not
// a string. Errors: kInvalidArgument or kTooLarge, with the cause.
absl::StatusOr<JsonRecord> ParseRecordJson(std::string_view line);

}  // namespace oncelog::cli

#endif  // ONCELOG_CLI_TEXT_RECORD_JSON_H_
