// What the tool reads: lines, JSON Lines and the values of flags.
#include <algorithm>
#include <string>

#include "cli/text/line_decoder.h"
#include "cli/text/record_json.h"
#include "cli/text/units.h"
#include "fuzz/fuzz.h"

namespace oncelog::fuzz {
namespace {

void FuzzUnits(Input& input) {
  const std::string text = input.ConsumeRemainingBytesAsString();
  cli::ParseCount(text).IgnoreError();
  if (const auto bytes = cli::ParseBytes(text); bytes.ok()) cli::FormatBytes(*bytes);
  if (const auto time = cli::ParseDuration(text); time.ok()) cli::FormatDuration(*time);
  if (const auto time = cli::ParseTime(text); time.ok()) cli::FormatTime(*time);
}

void FuzzLines(Input& input) {
  cli::LineFormat format = {.json = input.ConsumeBool()};
  if (!format.json && input.ConsumeBool()) format.key_separator = ":";
  const std::string text = input.ConsumeRemainingBytesAsString();
  cli::LineDecoder decoder(format);
  if (text.empty() || !decoder.Start(text).ok()) return;
  for (std::size_t begin = 0, end = 0; begin < text.size(); begin = end) {
    end = std::min(text.find('\n', begin), text.size() - 1) + 1;
    decoder.Decode(std::string_view(text).substr(begin, end - begin), begin == 0).IgnoreError();
  }
}

void FuzzJsonRoundTrip(Input& input) {
  const std::string key = input.ConsumeRandomLengthString();
  const std::string name = input.ConsumeRandomLengthString();
  const std::string value = input.ConsumeRemainingBytesAsString();
  const Header header = {name, value};
  StoredRecord record;
  record.key = key;
  record.value = value;
  record.headers = {&header, 1};
  std::string line;
  cli::AppendRecordJson(line, record);
  line.pop_back();
  Require(std::ranges::none_of(line, [](unsigned char byte) { return byte < ' '; }),
          "a control byte is left raw");
  const cli::JsonRecord parsed = Must(cli::ParseRecordJson(line));
  Require(parsed.key == key && parsed.value == value && parsed.headers.size() == 1 &&
              parsed.headers[0].name == name && parsed.headers[0].value == value,
          "a record changes on its way through JSON");
}

}  // namespace

void Fuzz(Input& input) {
  input.PickValueInArray({FuzzUnits, FuzzLines, FuzzJsonRoundTrip})(input);
}

}  // namespace oncelog::fuzz
