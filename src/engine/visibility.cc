#include "engine/visibility.h"

namespace oncelog::engine {

Extent Visibility::Of(const state::Partition& partition) const {
  if (const auto found = before_.find(partition.stream); found != before_.end()) {
    for (std::uint64_t round = durable_round_ + 1; round <= open_round_; ++round) {
      const Before& before = found->second[round % 2];
      if (before.round == round) return before.extent;
    }
  }
  return {partition.stable(), partition.end, partition.start};
}

void Visibility::Remember(const state::Partition& partition) {
  Before& before = before_[partition.stream][open_round_ % 2];
  if (before.round == open_round_) return;
  changed_[open_round_ % 2].push_back(partition.stream);
  before = {open_round_, {partition.stable(), partition.end, partition.start}};
  Wake(partition.stream, /*only_eager=*/true);
}

void Visibility::EndFlush() {
  std::vector<StreamId>& changed = changed_[++durable_round_ % 2];
  for (const StreamId stream : changed) Wake(stream);
  changed.clear();
}

void Visibility::Watch(Watcher& watcher) {
  watcher.woken = false;
  all_watchers_.push_back(&watcher);
  for (const StreamId stream : watcher.streams) watchers_[stream].push_back(&watcher);
}

void Visibility::Unwatch(Watcher& watcher) {
  std::erase(all_watchers_, &watcher);
  for (const StreamId stream : watcher.streams) {
    const auto found = watchers_.find(stream);
    if (found == watchers_.end()) continue;  // Watch() ran out of memory.
    std::erase(found->second, &watcher);
    if (found->second.empty()) watchers_.erase(found);
  }
}

void Visibility::Wake(StreamId stream, bool only_eager) {
  if (watchers_.empty()) return;
  const auto found = watchers_.find(stream);
  if (found == watchers_.end()) return;
  for (Watcher* watcher : found->second) {
    if (watcher->eager || !only_eager) watcher->Wake();
  }
}

void Visibility::WakeAll() {
  for (Watcher* watcher : all_watchers_) watcher->Wake();
}

void Visibility::ForgetDeleted(const state::Topics& topics) {
  for (auto next = before_.begin(); next != before_.end();) {
    const auto entry = next++;
    if (!topics.Find(entry->first)) before_.erase(entry);
  }
}

}  // namespace oncelog::engine
