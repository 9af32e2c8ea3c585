#include "kafka/producer/topic_cache.h"

#include <utility>

#include "base/checks.h"
#include "base/refusals.h"
#include "base/status.h"
#include "kafka/admin/topics.h"

namespace oncelog::kafka {

absl::StatusOr<rd_kafka_topic_t*> TopicCache::For(std::string_view topic,
                                                  std::optional<int> partition,
                                                  const Record& record, bool look_up) {
  const std::lock_guard lock(mutex_);
  auto found = topics_.find(topic);
  const std::uint64_t changes = cluster_.topic_changes();
  const int number = partition.value_or(0);
  if (look_up || found == topics_.end() || found->second.topic_changes != changes ||
      number >= found->second.partitions) [[unlikely]] {
    // With the handle made first, the answer also tells librdkafka where the records go.
    TopicHandle handle(CheckTopicName(topic).ok()
                           ? rd_kafka_topic_new(client_.get(), std::string(topic).c_str(), nullptr)
                           : nullptr);
    const TopicPartition wanted = {std::string(topic), number};
    const auto ask = [&](Deadline part) { return cluster_.LookUp(client_, wanted, part); };
    ASSIGN_OR_RETURN(const View view, Retry(Deadline(timeout_), ask));
    found = topics_.try_emplace(std::string(topic), Entry{std::move(handle)}).first;
    found->second.partitions = view.partition_count();
    found->second.topic_changes = changes;
    found->second.compact.reset();
  }
  Entry& entry = found->second;
  if (number < 0) return UnknownPartition(topic, number, entry.partitions);
  if (record.key) return entry.handle.get();
  if (!entry.compact) {
    // If this client may not read the settings, the broker refuses the record's batch instead.
    const auto options = TopicAdmin(cluster_, Deadline(timeout_)).OptionsOf(found->first);
    if (ErrorOf(options.status()) == Error::kUnavailable) return options.status();
    entry.compact = options.ok() && options->compact;
  }
  if (!*entry.compact) return entry.handle.get();
  return KeyNeeded(topic);
}

}  // namespace oncelog::kafka
