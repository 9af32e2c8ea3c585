#include "embedded/accumulator.h"

namespace oncelog::embedded {

void PartitionBatch::Clear() {
  if (room.size() > (1 << 20)) room = std::vector<char>();
  size = 0;
  summary = {};
  encoder = {};
}

std::size_t Accumulator::Topic::Choose(const Record& record) {
  const std::size_t count = batches.size();
  if (record.key)
    return static_cast<std::size_t>(PartitionFor(*record.key, static_cast<int>(count)));
  const std::shared_ptr<PartitionBatch>& sticky = batches[keyless];
  if (sticky != nullptr && sticky->size == 0) keyless = (keyless + 1) % count;
  return keyless;
}

absl::Status Accumulator::WhyRefused(const Record& record) const {
  format::RecordsSummary summary;
  summary.Add(record);
  return state::WhyNotStorable(summary, last_->first);
}

PartitionBatch* Accumulator::List(std::size_t number) {
  auto& [name, topic] = *last_;
  std::shared_ptr<PartitionBatch>& batch = topic.batches[number];
  if (batch == nullptr)
    batch = std::make_shared<PartitionBatch>(
        PartitionBatch{{name, static_cast<int>(number)}, topic.streams[number]});
  filled_.push_back(batch);
  batch->listed = true;
  return batch.get();
}

absl::Status Accumulator::LookUp(std::string_view name) {
  const auto known = topics_.find(name);
  if (known == topics_.end() || known->second.layout != layout_) {
    return store_.Peek([&](engine::ReadAccess& log) { return Refresh(log, name); });
  }
  last_ = &*known;
  return absl::OkStatus();
}

absl::Status Accumulator::Refresh(const engine::ReadAccess& log, std::string_view name) {
  last_ = nullptr;
  // Batches of a deleted topic that still hold records stay in filled_, to fail when they are sent.
  const auto is_gone = [&](const auto& entry) {
    return entry.second.streams.empty() || !log.topics().Find(entry.second.streams[0]);
  };
  if (const auto old = topics_.find(name); old != topics_.end() && is_gone(*old)) {
    topics_.erase(old);
  }
  if (2 * ++refreshes_ >= topics_.size()) {  // Seldom enough to cost each one two looks.
    std::erase_if(topics_, is_gone);
    refreshes_ = 0;
  }
  const state::Topic* found = log.topics().Find(name);
  if (found == nullptr) return log.topics().Unknown(name);
  const auto known = topics_.try_emplace(std::string(name)).first;
  Topic& topic = known->second;
  for (std::size_t number = topic.streams.size(); number < found->partitions.size(); ++number) {
    topic.streams.push_back(found->partitions[number].stream);
  }
  topic.batches.resize(topic.streams.size());
  topic.compact = found->options.compact;
  topic.layout = layout_;
  last_ = &*known;
  return absl::OkStatus();
}

}  // namespace oncelog::embedded
