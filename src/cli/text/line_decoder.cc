#include "cli/text/line_decoder.h"

#include <algorithm>
#include <array>

#include "base/status.h"
#include "cli/text/units.h"
#include "oncelog/limits.h"

namespace oncelog::cli {
namespace {

constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";

bool IsBlank(std::string_view line) {
  return line.find_first_not_of(" \t\r") == std::string_view::npos;
}

// By a byte order mark, or by the NUL that accompanies the newline and each Latin letter.
bool LooksLikeUtf16(std::string_view head) {
  if (head.starts_with("\xff\xfe") || head.starts_with("\xfe\xff") ||
      head.starts_with(std::string_view("\0\0\xfe\xff", 4))) {
    return true;
  }
  if (const std::size_t newline = head.find('\n'); newline < head.size()) {
    const std::size_t other_half = newline ^ 1;
    if (other_half < head.size() && head[other_half] == '\0') return true;
  }
  const std::size_t pairs = std::min<std::size_t>(head.size() / 2, 64);
  std::array<std::size_t, 2> nuls = {};
  for (std::size_t i = 0; i < 2 * pairs; ++i) nuls[i % 2] += head[i] == '\0' ? 1 : 0;
  const auto [fewer, more] = std::minmax(nuls[0], nuls[1]);
  return pairs >= 2 && more > pairs / 2 && fewer <= pairs / 16;
}

}  // namespace

std::size_t LineDecoder::longest_line() const {
  return format_.json ? kLongestJsonLine : limits::kRecordBytes + 64;
}

absl::Status LineDecoder::Start(std::string_view head) {
  if (format_.raw) return absl::OkStatus();
  if (LooksLikeUtf16(head)) {
    return Fail(Error::kInvalidArgument,
                "the text is UTF-16 or UTF-32; save it as UTF-8, or convert it with `iconv -f "
                "UTF-16 -t UTF-8`; --raw stores any bytes as they are");
  }
  const std::string_view line = head.substr(0, head.find('\n'));
  const std::size_t first_return = line.find('\r');
  if (line.size() == head.size() && first_return < line.size() - 1) {
    return Fail(Error::kInvalidArgument,
                "its lines end in CR alone; convert it with `tr '\\r' '\\n'`, or keep its exact "
                "bytes with --raw");
  }
  crlf_ = line.ends_with('\r');
  return absl::OkStatus();
}

absl::StatusOr<std::optional<DecodedLine>> LineDecoder::Decode(std::string_view line,
                                                               bool is_first) {
  if (format_.raw) return DecodedLine{{.value = line}};
  // Files of JSON Lines that were joined have a mark at each seam.
  if ((is_first || format_.json) && line.starts_with(kByteOrderMark)) {
    line.remove_prefix(kByteOrderMark.size());
    if (line.empty()) return std::nullopt;
  }
  if (line.ends_with('\n')) line.remove_suffix(1);
  if (format_.json) return DecodeJson(line);
  if (line.ends_with('\r')) {
    if (crlf_) line.remove_suffix(1);
    returns_kept_ += crlf_ ? 0 : 1;
  }
  if (!format_.key_separator) return DecodedLine{{.value = line}};

  const std::string& separator = *format_.key_separator;
  if (const std::size_t at = line.find(separator); at != std::string_view::npos) {
    return DecodedLine{{.key = line.substr(0, at), .value = line.substr(at + separator.size())}};
  }
  if (IsBlank(line)) return std::nullopt;
  return Fail(Error::kInvalidArgument, "%s has no %s to end its key", Quoted(line),
              Quoted(separator));
}

absl::StatusOr<std::optional<DecodedLine>> LineDecoder::DecodeJson(std::string_view line) {
  if (IsBlank(line)) return std::nullopt;
  ASSIGN_OR_RETURN(parsed_, ParseRecordJson(line));
  headers_.clear();
  for (const auto& header : parsed_.headers) headers_.push_back({header.name, header.value});
  return DecodedLine{{parsed_.key, parsed_.value, headers_, parsed_.timestamp}, parsed_.partition};
}

std::string LineDecoder::Remark() const {
  if (returns_kept_ == 0) return "";
  return Formatted("the first line ends in LF, so the CR that ends %s was kept as data",
                   Counted(returns_kept_, "later line"));
}

}  // namespace oncelog::cli
