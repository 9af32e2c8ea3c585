#include "stream/copy_progress.h"

#include <algorithm>
#include <cstddef>

#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"

namespace oncelog::stream {

std::string ToBookmark(const CopyProgress& progress) {
  std::string text = absl::StrCat("v1 '", absl::WebSafeBase64Escape(progress.identity), "'");
  for (const CopyProgress::Partition& partition : progress.partitions) {
    absl::StrAppend(&text, " ", partition.next, ":", partition.horizon,
                    partition.untouched ? ":1" : ":0");
  }
  return text;
}

std::optional<CopyProgress> FromBookmark(std::string_view bookmark) {
  const std::vector<std::string> words = absl::StrSplit(std::string(bookmark), ' ');
  CopyProgress progress;
  if (words.size() < 2 || words[1].size() < 2 ||
      !absl::WebSafeBase64Unescape(words[1].substr(1, words[1].size() - 2), &progress.identity)) {
    return std::nullopt;
  }
  for (std::size_t i = 2; i < words.size(); ++i) {
    const std::vector<std::string> fields = absl::StrSplit(words[i], ':');
    CopyProgress::Partition& partition = progress.partitions.emplace_back();
    if (fields.size() != 3 || !absl::SimpleAtoi(fields[0], &partition.next) ||
        !absl::SimpleAtoi(fields[1], &partition.horizon) || partition.next < 0) {
      return std::nullopt;
    }
    partition.untouched = fields[2] == "1";
  }
  if (ToBookmark(progress) != bookmark) return std::nullopt;
  return progress;
}

std::optional<std::string> GapBetween(const CopyProgress::Partition& copied,
                                      const Watermarks& source) {
  if (source.start > copied.next) {
    return absl::StrFormat("its offsets %d to %d were deleted", copied.next, source.start - 1);
  }
  if (!copied.untouched && source.tombstone_horizon > std::max(copied.next, copied.horizon)) {
    return absl::StrFormat("compaction removed tombstones between its offsets %d and %d",
                           copied.next, source.tombstone_horizon - 1);
  }
  return std::nullopt;
}

}  // namespace oncelog::stream
