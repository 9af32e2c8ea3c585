#include "threads/contents.h"

#include <algorithm>
#include <charconv>
#include <string_view>

#include "base/status.h"
#include "threads/require.h"

namespace oncelog::threads {
namespace {

absl::StatusOr<Contents::Partition> ReadWhole(Log& log, const TopicPartition& partition) {
  Contents::Partition whole;
  ASSIGN_OR_RETURN(whole.marks, log.WatermarksOf(partition));
  Records records;
  for (Offset next = whole.marks.start; next < whole.marks.end;) {
    const Offset from = next;
    ASSIGN_OR_RETURN(next, log.Read(partition, from, records));
    Require(next > from, "%s cannot be read past offset %d", NameOf(partition), from);
    for (const StoredRecord& record : records) {
      whole.records.push_back({record.offset, NumberIn(record),
                               std::string(record.key.value_or("")),
                               record.value.value_or("").size()});
    }
  }
  return whole;
}

}  // namespace

int NumberIn(const StoredRecord& record) {
  const std::string_view value = record.value.value_or("");
  int number = -1;
  std::from_chars(value.data(), value.data() + value.size(), number);
  return number;
}

std::size_t Contents::Partition::CountBefore(Offset offset) const {
  return std::ranges::lower_bound(records, offset, {}, &Item::offset) - records.begin();
}

absl::StatusOr<Contents> Contents::Of(Log& log, const std::vector<std::string>& bookmarks) {
  Contents contents;
  ASSIGN_OR_RETURN(const auto topics, log.ListTopics());
  for (const auto& [topic, options] : topics) contents.topics.insert(topic);
  for (const char* topic : {kEvents, kOrders, kSpool, kCopies, kCounts}) {
    for (int index = 0; index < kPartitions && topics.contains(topic); ++index) {
      const TopicPartition partition = {topic, index};
      ASSIGN_OR_RETURN(contents.partitions[partition], ReadWhole(log, partition));
    }
  }
  ASSIGN_OR_RETURN(const auto groups, log.ListGroups());
  for (const std::string& group : groups) {
    ASSIGN_OR_RETURN(contents.groups[group], log.CommittedOffsets(group));
  }
  for (const std::string& name : bookmarks) {
    ASSIGN_OR_RETURN(const auto value, log.Bookmark(name));
    if (value) contents.bookmarks.insert(name);
  }
  return contents;
}

const Contents::Partition& Contents::operator[](const TopicPartition& partition) const {
  static const Partition missing;
  const auto found = partitions.find(partition);
  return found == partitions.end() ? missing : found->second;
}

Offset Contents::CommittedOffset(const std::string& group, const TopicPartition& partition) const {
  const auto found = groups.find(group);
  return found != groups.end() && found->second.contains(partition) ? found->second.at(partition)
                                                                    : 0;
}

}  // namespace oncelog::threads
