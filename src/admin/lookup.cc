#include "admin/lookup.h"

#include <algorithm>

#include "base/status.h"

namespace oncelog::admin {

absl::StatusOr<TopicOptions> OptionsOf(Backend& log, const std::string& topic) {
  absl::StatusOr<TopicOptions> options = log.OptionsOf(topic);
  if (ErrorOf(options.status()) != Error::kUnknownTopic) return options;
  return Fail(Error::kUnknownTopic, "there is no topic %s; `oncelog topics` lists them",
              Quoted(topic));
}

absl::StatusOr<std::vector<TopicPartition>> PartitionsOf(Backend& log, const std::string& topic,
                                                         std::optional<int> only) {
  ASSIGN_OR_RETURN(const TopicOptions options, OptionsOf(log, topic));
  if (only && (*only < 0 || *only >= options.partitions)) {
    return Fail(Error::kUnknownTopic, "topic %s has no partition %d; it has %d, numbered from 0",
                Quoted(topic), *only, options.partitions);
  }
  std::vector<TopicPartition> partitions;
  for (int i = 0; i < options.partitions; ++i) {
    if (only.value_or(i) == i) partitions.push_back({topic, i});
  }
  return partitions;
}

absl::StatusOr<Offset> OffsetAt(Backend& log, const TopicPartition& partition, const Place& place) {
  if (place.time) return log.OffsetForTime(partition, *place.time);
  ASSIGN_OR_RETURN(const Watermarks marks, log.WatermarksOf(partition));
  const Offset offset = place.offset.value_or(Place::kStart);
  if (offset == Place::kStart) return marks.start;
  if (offset == Place::kEnd) return marks.last_stable;
  if (offset >= marks.start && offset <= marks.end) return offset;
  return Fail(Error::kOffsetOutOfRange, "%s/%d has no offset %d; it starts at %d and ends at %d",
              partition.topic, partition.partition, offset, marks.start, marks.end);
}

absl::StatusOr<std::vector<std::string>> GroupsOf(Backend& log, const std::string& only) {
  ASSIGN_OR_RETURN(auto groups, log.ListGroups());
  if (only.empty()) return groups;
  if (std::ranges::binary_search(groups, only)) return std::vector{only};
  return absl::NotFoundError("there is no group " + Quoted(only) + "; `oncelog groups` lists them");
}

}  // namespace oncelog::admin
