#include "stream/mirror/copy_progress.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <iterator>

#include "absl/strings/numbers.h"
#include "base/formatted.h"
#include "stream/mirror/bookmark_words.h"

namespace oncelog::stream {
namespace {

std::vector<std::string> FieldsOf(const Past& past) {
  return {std::to_string(past.offset), ToField(past.history), std::to_string(past.skipped)};
}

bool TakePast(const std::vector<std::string>& fields, Past& past) {
  return absl::SimpleAtoi(fields[0], &past.offset) && FromField(fields[1], past.history) &&
         absl::SimpleAtoi(fields[2], &past.skipped);
}

std::string LeftBehindField(const Anchor& anchor) {
  BookmarkWords words;
  for (const Past& past : anchor.left_behind) words.entries.push_back(FieldsOf(past));
  return ToField(words.entries.empty() ? "" : words.Join());
}

bool TakeLeftBehind(const std::string& field, Anchor& anchor) {
  std::string text;
  if (!FromField(field, text)) return false;
  const auto words = text.empty() ? BookmarkWords() : BookmarkWords::Split(text, 3);
  return words && std::ranges::all_of(words->entries, [&](const auto& fields) {
           return TakePast(fields, anchor.left_behind.emplace_back());
         });
}

}  // namespace

CopyProgress::Partition CopyProgress::Of(int partition) const {
  return partition < std::ssize(partitions) ? partitions[partition] : Partition();
}

bool CopyProgress::touched() const {
  return !std::ranges::all_of(partitions, &Partition::untouched);
}

std::string ToBookmark(const CopyProgress& progress) {
  // Each commit writes it whole, so the entries go straight into the text.
  std::string text = BookmarkWords{progress.identity}.Join();
  for (const auto& [next, horizon, untouched] : progress.partitions) {
    std::array<char, 48> entry;
    char* end = entry.data();
    for (const Offset field : {next, horizon, Offset{untouched}}) {
      const char separator = end == entry.data() ? ' ' : ':';
      *end++ = separator;
      end = std::to_chars(end, entry.data() + entry.size(), field).ptr;
    }
    text.append(entry.data(), end);
  }
  return text;
}

std::optional<CopyProgress> FromBookmark(std::string_view bookmark) {
  const std::optional<BookmarkWords> words = BookmarkWords::Split(bookmark, 3);
  if (!words) return std::nullopt;
  CopyProgress progress = {words->head};
  for (const std::vector<std::string>& fields : words->entries) {
    CopyProgress::Partition& partition = progress.partitions.emplace_back();
    if (!absl::SimpleAtoi(fields[0], &partition.next) ||
        !absl::SimpleAtoi(fields[1], &partition.horizon) || partition.next < 0) {
      return std::nullopt;
    }
    partition.untouched = fields[2] == "1";
  }
  if (ToBookmark(progress) != bookmark) return std::nullopt;
  return progress;
}

std::string Anchors::ToBookmark(int shard) const {
  BookmarkWords words = {destination};
  for (int i = shard * kInShard; i < std::ssize(partitions) && ShardOf(i) == shard; ++i) {
    const Anchor& anchor = partitions[i];
    std::vector<std::string>& fields = words.entries.emplace_back(FieldsOf(anchor.source));
    fields.insert(fields.end(), {std::to_string(anchor.landed), LeftBehindField(anchor)});
  }
  return words.Join();
}

bool Anchors::TakeBookmark(int shard, std::string_view bookmark) {
  const std::optional<BookmarkWords> words = BookmarkWords::Split(bookmark, 5);
  if (!words || words->entries.size() > kInShard) return false;
  if (shard == 0) destination = words->head;
  int i = shard * kInShard;
  WidenTo(i + words->entries.size());
  for (const std::vector<std::string>& fields : words->entries) {
    Anchor& anchor = partitions[i++];
    if (!TakePast(fields, anchor.source) || !absl::SimpleAtoi(fields[3], &anchor.landed) ||
        !TakeLeftBehind(fields[4], anchor)) {
      return false;
    }
  }
  return true;
}

std::optional<std::string> GapBetween(const CopyProgress::Partition& copied,
                                      const Watermarks& source) {
  if (source.start > copied.next) {
    return Formatted("its offsets %d to %d were deleted", copied.next, source.start - 1);
  }
  if (!copied.untouched && source.tombstone_horizon > std::max(copied.next, copied.horizon)) {
    return Formatted("compaction removed tombstones between its offsets %d and %d", copied.next,
                     source.tombstone_horizon - 1);
  }
  return std::nullopt;
}

}  // namespace oncelog::stream
