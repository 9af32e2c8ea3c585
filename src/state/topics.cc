#include "state/topics.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "base/checks.h"
#include "base/refusals.h"
#include "base/status.h"
#include "format/batch.h"
#include "oncelog/limits.h"

namespace oncelog::state {
namespace {

bool IsSoundPartition(const Partition& partition) {
  return partition.start >= 0 && partition.start <= partition.stable() &&
         partition.end < format::kOffsetLimit &&
         (partition.open.empty() || *partition.open.rbegin() < partition.end);
}

}  // namespace

const Topic* Topics::Find(std::string_view name) const {
  const auto found = by_name_.find(name);
  return found == by_name_.end() ? nullptr : &found->second->second;
}

bool Topics::Remember(std::string_view topic) const {
  const auto found = by_name_.find(topic);
  if (found != by_name_.end()) last_ = found->second;
  return found != by_name_.end();
}

PartitionRef Topics::Find(StreamId stream) const {
  const auto found = by_stream_.find(stream);
  if (found == by_stream_.end()) return {};
  return Select(*found->second.first, found->second.second);
}

absl::StatusOr<PartitionRef> Topics::Require(const TopicPartition& partition) const {
  if (const PartitionRef found = Find(partition.topic, partition.partition)) return found;
  return Unknown(partition.topic, partition.partition);
}

absl::Status Topics::Unknown(std::string_view topic, int number) const {
  if (const Topic* known = Find(topic))
    return UnknownPartition(topic, number, known->partitions.size());
  return UnknownTopic(topic);
}

absl::StatusOr<format::PutTopic> Topics::DecidePut(std::string_view name,
                                                   const TopicOptions& options) const {
  RETURN_IF_ERROR(CheckTopicName(name));
  RETURN_IF_ERROR(CheckTopicOptions(options));
  int added = options.partitions;
  if (const Topic* old = Find(name)) {
    added -= old->options.partitions;
    if (added < 0 || options.compact != old->options.compact) {
      return Fail(Error::kInvalidArgument,
                  "topic %s can neither go below its %d partitions nor change `compact`; copy it "
                  "to a new topic instead",
                  Quoted(name), old->options.partitions);
    }
  }
  RETURN_IF_ERROR(CheckLimit(partition_count() + added, limits::kPartitions, "partitions in a log",
                             "delete topics, or use a second log"));
  return format::PutTopic{std::string(name), options, next_stream_};
}

bool Topics::Apply(const format::PutTopic& event) {
  if (event.first_stream != next_stream_ || !DecidePut(event.name, event.options).ok())
    return false;
  auto& entry = *topics_.try_emplace(event.name).first;
  by_name_[entry.first] = &entry;
  Topic& topic = entry.second;
  topic.options = event.options;
  std::ranges::move(topic.partitions, std::back_inserter(spare_partitions_));
  topic.partitions = std::exchange(spare_partitions_, {});
  for (auto number = static_cast<int>(topic.partitions.size()); number < event.options.partitions;
       ++number) {
    by_stream_[next_stream_] = {&entry, number};
    topic.partitions.push_back({.stream = next_stream_++});
  }
  return true;
}

void Topics::Erase(const std::string& name) {
  const auto found = topics_.find(name);
  for (const Partition& partition : found->second.partitions) by_stream_.erase(partition.stream);
  by_name_.erase(name);
  topics_.erase(found);
  last_ = nullptr;
}

bool Topics::Relink() {
  for (auto& entry : topics_) {
    const Topic& topic = entry.second;
    if (!CheckTopicOptions(topic.options).ok()) return false;
    if (std::ssize(topic.partitions) != topic.options.partitions) return false;
    by_name_[entry.first] = &entry;
    int number = 0;
    for (const Partition& partition : topic.partitions) {
      if (!IsSoundPartition(partition) || partition.stream >= next_stream_) return false;
      if (!by_stream_.try_emplace(partition.stream, &entry, number++).second) return false;
    }
  }
  return true;
}

}  // namespace oncelog::state
