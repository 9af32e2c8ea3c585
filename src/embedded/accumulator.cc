#include "embedded/accumulator.h"

namespace oncelog::embedded {

void Lane::Clear() {
  if (room.size() > (1 << 20)) room = std::vector<char>();
  size = 0;
  summary = {};
  encoder = {};
}

std::size_t Accumulator::Topic::Choose(const Record& record) {
  const std::size_t count = lanes.size();
  if (record.key)
    return static_cast<std::size_t>(PartitionFor(*record.key, static_cast<int>(count)));
  const std::shared_ptr<Lane>& sticky = lanes[keyless];
  if (sticky != nullptr && sticky->size == 0) keyless = (keyless + 1) % count;
  return keyless;
}

absl::Status Accumulator::WhyRefused(const Record& record) const {
  format::RecordsSummary summary;
  summary.Add(record);
  return state::WhyNotStorable(summary, last_->first);
}

Lane* Accumulator::List(std::size_t number) {
  auto& [name, topic] = *last_;
  std::shared_ptr<Lane>& lane = topic.lanes[number];
  if (lane == nullptr)
    lane = std::make_shared<Lane>(Lane{{name, static_cast<int>(number)}, topic.streams[number]});
  filled_.push_back(lane);
  lane->listed = true;
  return lane.get();
}

absl::Status Accumulator::LookUp(std::string_view name) {
  auto known = topics_.find(name);
  if (known == topics_.end() || known->second.layout != core_.layout) {
    engine::Lock lock;
    RETURN_IF_ERROR(core_.Enter(lock, engine::Access::kRead));
    const state::Topics& topics = core_.state->topics();
    last_ = nullptr;
    // Lanes of a deleted topic that still hold records stay in filled_, to fail when they are sent.
    std::erase_if(topics_, [&](const auto& entry) {
      return entry.second.streams.empty() || !topics.Find(entry.second.streams[0]);
    });
    const state::Topic* found = topics.Find(name);
    if (found == nullptr) return topics.Unknown(name);
    known = topics_.try_emplace(std::string(name)).first;
    Topic& topic = known->second;
    for (std::size_t number = topic.streams.size(); number < found->partitions.size(); ++number) {
      topic.streams.push_back(found->partitions[number].stream);
    }
    topic.lanes.resize(topic.streams.size());
    topic.compact = found->options.compact;
    topic.layout = core_.layout;
  }
  last_ = &*known;
  return absl::OkStatus();
}

}  // namespace oncelog::embedded
