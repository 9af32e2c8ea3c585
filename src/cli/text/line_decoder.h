// The rules that turn a line of input into a record. They do no I/O.
#ifndef ONCELOG_CLI_TEXT_LINE_DECODER_H_
#define ONCELOG_CLI_TEXT_LINE_DECODER_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "cli/text/record_json.h"
#include "oncelog/record.h"

namespace oncelog::cli {

// At most one is set, by the flag of the same name. With none, a line is a record's value.
struct LineFormat {
  bool json = false;
  bool raw = false;
  std::optional<std::string> key_separator = {};
};

struct DecodedLine {
  Record record = {};
  std::optional<int> partition = {};  // If the line names one.
};

// The first line sets the input's line ending. After a first "\r\n", a line loses the "\r" before
// its end. After a first plain "\n", a "\r" is data, so such a file comes back byte for byte.
class LineDecoder {
 public:
  explicit LineDecoder(LineFormat format) : format_(std::move(format)) {}

  // The most bytes that a valid line can have, with a byte order mark and its line ending.
  std::size_t longest_line() const;

  // Takes the input's first bytes, one whole line at least, before any is decoded. Refuses UTF-16,
  // and lines that end in "\r" alone.
  absl::Status Start(std::string_view head);

  // `line` has its ending. Gives none for a line that holds no record. The result views `line` or
  // the decoder, until the next call.
  absl::StatusOr<std::optional<DecodedLine>> Decode(std::string_view line, bool is_first);

  // What the user should know once all is read: how often a "\r" was kept as data. May be empty.
  std::string Remark() const;

 private:
  absl::StatusOr<std::optional<DecodedLine>> DecodeJson(std::string_view line);

  const LineFormat format_;
  bool crlf_ = false;
  std::int64_t returns_kept_ = 0;
  JsonRecord parsed_;
  std::vector<Header> headers_;
};

}  // namespace oncelog::cli

#endif  // ONCELOG_CLI_TEXT_LINE_DECODER_H_
