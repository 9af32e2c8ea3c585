#include "stream/sink/progress.h"

#include <algorithm>
#include <vector>

#include "absl/strings/numbers.h"
#include "base/status.h"
#include "stream/mirror/bookmark_words.h"

namespace oncelog::stream {
namespace {

constexpr std::size_t kSinkFields = 10;

bool TakeSinkEntry(const std::vector<std::string>& fields, SinkProgress& progress) {
  TopicPartition id = {fields[0]};
  if (!absl::SimpleAtoi(fields[1], &id.partition) || id.partition < 0) return false;
  SinkProgress::Partition& partition = progress.partitions[id];
  partition.copied.untouched = fields[4] == "1";
  partition.fell_short = fields[5] == "1";
  if (Landmark last;
      absl::SimpleAtoi(fields[8], &last.offset) && absl::SimpleAtoi(fields[9], &last.hash)) {
    partition.landmark = last;
  }
  return absl::SimpleAtoi(fields[2], &partition.copied.next) && partition.copied.next >= 0 &&
         absl::SimpleAtoi(fields[3], &partition.copied.horizon) &&
         FromField(fields[6], partition.identity) && FromField(fields[7], partition.history);
}

}  // namespace

std::string SinkProgress::ToText() const {
  BookmarkWords words = {std::to_string(instance)};
  for (const auto& [id, partition] : partitions) {
    const auto& [next, horizon, untouched] = partition.copied;
    const std::optional<Landmark>& last = partition.landmark;
    words.entries.push_back({id.topic, std::to_string(id.partition), std::to_string(next),
                             std::to_string(horizon), untouched ? "1" : "0",
                             partition.fell_short ? "1" : "0", ToField(partition.identity),
                             ToField(partition.history), last ? std::to_string(last->offset) : "-",
                             last ? std::to_string(last->hash) : "-"});
  }
  // The last word shows that a column which is too narrow has not cut the text short.
  return words.Join() + " end";
}

absl::StatusOr<SinkProgress> SinkProgress::Parse(std::string_view text) {
  SinkProgress progress;
  if (text.empty()) return progress;
  const auto words = BookmarkWords::Split(text.substr(0, text.rfind(' ')), kSinkFields);
  const auto take = [&](const auto& fields) { return TakeSinkEntry(fields, progress); };
  if (words && absl::SimpleAtoi(words->head, &progress.instance) && progress.instance < INT64_MAX &&
      std::ranges::all_of(words->entries, take) && progress.ToText() == text) {
    return progress;
  }
  return Fail(Error::kInvalidArgument,
              "the database's progress is %s, which no sink of this release wrote; store it "
              "unchanged, in a column that takes text of any length",
              Quoted(text));
}

}  // namespace oncelog::stream
