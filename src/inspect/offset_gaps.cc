#include "inspect/offset_gaps.h"

#include <algorithm>
#include <map>

#include "base/formatted.h"

namespace oncelog::inspect {

bool OffsetGaps::Pass(const state::Partition& partition, Offset first, Offset end) {
  Stream& stream = streams_[partition.stream];
  if (first < stream.next) return false;
  const Offset from = std::max(stream.next, partition.start);
  const auto held_some = [&](const Hole& hole) { return hole.Reach(partition.stream).has_value(); };
  // Where no hole explains a gap, cleaning left it.
  if (from < first && std::ranges::any_of(holes().subspan(stream.holes_before), held_some)) {
    stream.lost.emplace_back(from, first);
  }
  stream.next = end;
  stream.holes_before = holes_.size();
  return true;
}

bool OffsetGaps::AnyLost(StreamId stream, Offset first, Offset end) const {
  const auto found = streams_.find(stream);
  if (found == streams_.end() || first >= end) return false;
  const auto& lost = found->second.lost;
  const auto gap = std::ranges::partition_point(lost, [&](auto& g) { return g.second <= first; });
  return gap != lost.end() && gap->first < end;
}

bool OffsetGaps::FinishPartition(state::Partition& partition, Offset read_by_groups) {
  bool open_ended = false;
  for (const Hole& hole : holes().subspan(streams_[partition.stream].holes_before)) {
    if (hole.covered) continue;
    partition.end = std::max(partition.end, hole.Reach(partition.stream).value_or(0));
    open_ended |= hole.index == nullptr;
  }
  if (open_ended) partition.end = std::max(partition.end, read_by_groups);
  Pass(partition, partition.end, partition.end);
  return open_ended;
}

std::vector<Loss> OffsetGaps::Finish(const state::State& state) {
  std::vector<Loss> losses;
  if (holes_.empty()) return losses;
  std::map<StreamId, Offset> read_by_groups;
  for (const auto& [name, group] : state.groups().all()) {
    for (const auto& [stream, committed] : group.committed) {
      read_by_groups[stream] = std::max(read_by_groups[stream], committed.offset);
    }
  }
  for (const auto& [name, topic] : state.topics().all()) {
    for (const state::Partition& listed : topic.partitions) {
      const state::PartitionRef partition = state.topics().Find(listed.stream);
      const bool open_ended = FinishPartition(*partition.partition, read_by_groups[listed.stream]);
      const std::string label = Formatted("%s/%d", name, partition.number);
      for (auto [first, end] : streams_[listed.stream].lost) {
        first = std::max(first, listed.start);
        if (first >= end) continue;
        losses.push_back({Loss::Kind::kRecords, partition.id(), first, end, std::nullopt,
                          Formatted("%s: offsets %d to %d", label, first, end - 1)});
      }
      if (!open_ended) continue;
      losses.push_back({Loss::Kind::kRecords, partition.id(), listed.end, std::nullopt,
                        std::nullopt,
                        Formatted("%s: offsets from %d on, if it had any", label, listed.end)});
    }
  }
  return losses;
}

}  // namespace oncelog::inspect
