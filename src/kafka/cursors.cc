#include "kafka/cursors.h"

#include <algorithm>

namespace oncelog::kafka {

void Cursors::Hold(absl::Span<const TopicPartition> partitions) {
  cursors_.clear();
  for (const TopicPartition& partition : partitions) cursors_[partition] = {};
  jumped_ = false;
}

std::vector<TopicPartition> Cursors::Held() const {
  std::vector<TopicPartition> held;
  held.reserve(cursors_.size());
  for (const auto& [partition, cursor] : cursors_) held.push_back(partition);
  return held;
}

Offsets Cursors::Positions() const {
  Offsets positions;
  for (const auto& [partition, cursor] : cursors_) {
    if (cursor.position) positions[partition] = *cursor.position;
  }
  return positions;
}

std::vector<TopicPartition> Cursors::Unplaced() const {
  std::vector<TopicPartition> unplaced;
  for (const auto& [partition, cursor] : cursors_) {
    if (!cursor.position && cursor.refusal.ok()) unplaced.push_back(partition);
  }
  return unplaced;
}

void Cursors::Seek(const TopicPartition& partition, Offset offset) {
  Cursor& cursor = cursors_[partition];
  cursor.position = offset;
  cursor.origin = cursor.origin.value_or(offset);
  cursor.refusal = {};
  jumped_ = true;
}

bool Cursors::ReturnToOrigin(const TopicPartition& partition) {
  const std::optional<Offset> origin = cursors_[partition].origin;
  if (origin) Seek(partition, *origin);
  return origin.has_value();
}

void Cursors::Refuse(const TopicPartition& partition, absl::Status why) {
  cursors_[partition].refusal = std::move(why);
}

absl::Status Cursors::Refusal() const {
  for (const auto& [partition, cursor] : cursors_) {
    if (!cursor.refusal.ok()) return cursor.refusal;
  }
  return absl::OkStatus();
}

void Cursors::Rewind() {
  for (auto& [partition, cursor] : cursors_) cursor = {.origin = cursor.origin};
  jumped_ = !cursors_.empty();
}

void Cursors::PassRecords(const TopicPartition& partition, Offset next) {
  const auto found = cursors_.find(partition);
  if (found != cursors_.end()) found->second.position = found->second.delivered = next;
}

void Cursors::PassMarkers(const TopicPartition& partition, Offset next) {
  const auto found = cursors_.find(partition);
  if (found == cursors_.end() || !found->second.position) return;
  found->second.position = std::max(*found->second.position, next);
}

void Cursors::NoteCommitted(const Offsets& offsets) {
  for (const auto& [partition, offset] : offsets) {
    const auto found = cursors_.find(partition);
    if (found != cursors_.end() && found->second.delivered <= offset)
      found->second.delivered.reset();
  }
}

bool Cursors::HasUncommitted() const {
  return std::ranges::any_of(cursors_,
                             [](const auto& entry) { return entry.second.delivered.has_value(); });
}

}  // namespace oncelog::kafka
