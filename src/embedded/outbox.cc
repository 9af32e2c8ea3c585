#include "embedded/outbox.h"

#include "base/checks.h"
#include "state/rules.h"

namespace oncelog::embedded {

void Lane::Clear() {
  if (room.size() > (1 << 20)) room = std::vector<char>();
  size = 0;
  summary = {};
  encoder = {};
}

absl::Status Outbox::Route(std::string_view topic, std::optional<int> partition,
                           const Record& record, Lane*& lane) {
  if (last_ == nullptr || last_->first != topic ||
      last_->second.layout != core_.layout.load(std::memory_order_relaxed)) {
    RETURN_IF_ERROR(LookUp(topic));
  }
  Topic& known = last_->second;
  format::RecordsSummary summary;
  summary.Add(record);
  if (!state::IsStorable(summary, known.compact)) return state::WhyNotStorable(summary, topic);

  const std::size_t count = known.lanes.size();
  std::size_t number = 0;
  if (partition) {
    number = static_cast<std::size_t>(*partition);
    if (number >= count) return UnknownPartition(topic, *partition, count);
  } else if (count > 1 && record.key) {
    number = static_cast<std::size_t>(PartitionFor(*record.key, static_cast<int>(count)));
  } else if (count > 1) {
    const std::shared_ptr<Lane>& sticky = known.lanes[known.keyless];
    if (sticky != nullptr && sticky->size == 0) known.keyless = (known.keyless + 1) % count;
    number = known.keyless;
  }
  std::shared_ptr<Lane>& found = known.lanes[number];
  if (found == nullptr) {
    found = std::make_shared<Lane>(
        Lane{{last_->first, static_cast<int>(number)}, known.streams[number]});
  }
  if (!std::exchange(found->listed, true)) filled_.push_back(found);
  lane = found.get();
  return absl::OkStatus();
}

absl::Status Outbox::LookUp(std::string_view name) {
  auto known = topics_.find(name);
  if (known == topics_.end() || known->second.layout != core_.layout) {
    engine::Lock lock;
    RETURN_IF_ERROR(core_.Enter(lock, engine::Access::kRead));
    const state::Topics& topics = core_.state->topics();
    last_ = nullptr;
    // Lanes of a deleted topic that still hold records stay in filled_, to fail when they are sent.
    std::erase_if(topics_,
                  [&](const auto& entry) { return !topics.Find(entry.second.streams[0]); });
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
