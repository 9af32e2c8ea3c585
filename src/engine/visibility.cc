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
  if (before.round != open_round_) {
    changed_[open_round_ % 2].push_back(partition.stream);
    before = {open_round_, {partition.stable(), partition.end, partition.start}};
  }
  if (before.extent.end == partition.end) watches_.Fire(Subject::Written(partition.stream));
}

void Visibility::BeforeEvent(const format::Event& event, const state::State& state) {
  const auto before_change = [&](StreamId stream) {
    if (const state::PartitionRef found = state.topics().Find(stream)) {
      BeforeChange(*found.partition);
    }
  };
  if (const auto* end = std::get_if<format::End>(&event)) {
    for (const format::Marker& marker : end->markers) before_change(marker.stream);
    watches_.Fire(Subject::EndOf(end->transaction));
  } else if (const auto* trim = std::get_if<format::Trim>(&event)) {
    before_change(trim->stream);
  } else if (const auto* set = std::get_if<format::SetOffsets>(&event)) {
    for (const auto& [stream, offset] : set->offsets) {
      watches_.Fire(Subject::OffsetOf(set->group, stream));
    }
  } else if (const auto* gone = std::get_if<format::DeleteGroup>(&event)) {
    const state::Group* group = state.groups().Find(gone->name);
    if (group == nullptr) return;
    for (const auto& [stream, offset] : group->committed) {
      watches_.Fire(Subject::OffsetOf(gone->name, stream));
    }
  } else if (const auto* put = std::get_if<format::PutTopic>(&event)) {
    watches_.Fire(Subject::Topic(put->name));
  } else if (const auto* deleted = std::get_if<format::DeleteTopic>(&event)) {
    watches_.Fire(Subject::Topic(deleted->name));
    ForgetDeleted(state.topics());
  }
}

void Visibility::EndFlush() {
  std::vector<StreamId>& changed = changed_[++durable_round_ % 2];
  for (const StreamId stream : changed) {
    watches_.Fire(Subject::Visible(stream));
    watches_.Fire(Subject::Written(stream));
  }
  changed.clear();
}

// Streams are never reused, so entries of deleted ones can wait until they are half of all.
void Visibility::ForgetDeleted(const state::Topics& topics) {
  if (before_.size() <= 2 * topics.partition_count()) return;
  for (auto next = before_.begin(); next != before_.end();) {
    const auto entry = next++;
    if (!topics.Find(entry->first)) before_.erase(entry);
  }
}

}  // namespace oncelog::engine
