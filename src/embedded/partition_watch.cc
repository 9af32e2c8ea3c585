#include "embedded/partition_watch.h"

#include <utility>

#include "embedded/log_access.h"
#include "engine/store.h"

namespace oncelog::embedded {

PartitionWatch::PartitionWatch(Log& log, std::vector<TopicPartition> partitions,
                               const os::Readiness& readiness)
    : store_(internal::LogAccess::StoreOf(log)),
      partitions_(std::move(partitions)),
      readiness_(readiness) {
  store_.Bookkeep([&](engine::ReadAccess& access) {
    access.visibility().watches().Reset(list_, 2 * partitions_.size());
  });
}

PartitionWatch::~PartitionWatch() {
  store_.Bookkeep([&](engine::ReadAccess& log) { log.visibility().watches().Drop(list_); });
}

bool PartitionWatch::TakeChange() {
  bool changed = false;
  store_.Bookkeep([&](engine::ReadAccess& log) {
    engine::Visibility& visibility = log.visibility();
    for (const std::size_t index : list_.due) {
      // Each partition has a watch on its records, and one on its topic.
      const auto& [topic, number] = partitions_[index / 2];
      const state::PartitionRef found = log.topics().Find(topic, number);
      const bool is_on_records = found && index % 2 == 0;
      visibility.watches().Set(
          list_, index,
          is_on_records ? visibility.WrittenOf(found->stream) : engine::Subject::Topic(topic));
      list_.due.Erase(index);
      changed = true;
    }
    watcher_.lowered = &readiness_;
  });
  return changed;
}

}  // namespace oncelog::embedded
