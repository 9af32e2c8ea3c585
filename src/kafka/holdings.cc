#include "kafka/holdings.h"

#include <algorithm>
#include <cstdint>

namespace oncelog::kafka {

bool Holdings::Hold(absl::Span<const TopicPartition> partitions) {
  std::map<TopicPartition, Cursor> dropped = std::exchange(cursors_, {});
  for (const TopicPartition& partition : partitions) {
    cursors_.insert(dropped.extract(partition));
    cursors_.try_emplace(partition);
  }
  jumped_ = false;
  return std::ranges::any_of(dropped,
                             [](const auto& entry) { return entry.second.delivered.has_value(); });
}

std::vector<TopicPartition> Holdings::Held() const {
  std::vector<TopicPartition> held;
  held.reserve(cursors_.size());
  for (const auto& [partition, cursor] : cursors_) held.push_back(partition);
  return held;
}

Offsets Holdings::Positions() const {
  Offsets positions;
  for (const auto& [partition, cursor] : cursors_) {
    if (cursor.position) positions[partition] = *cursor.position;
  }
  return positions;
}

std::vector<TopicPartition> Holdings::Unplaced() const {
  std::vector<TopicPartition> unplaced;
  for (const auto& [partition, cursor] : cursors_) {
    if (!cursor.position && cursor.refusal.ok()) unplaced.push_back(partition);
  }
  return unplaced;
}

void Holdings::Seek(const TopicPartition& partition, Offset offset) {
  cursors_[partition].rewinds.NoteSeek(offset);
  Place(partition, offset);
}

void Holdings::Resume(const TopicPartition& partition, Offset committed) {
  Place(partition, rewinds(partition).Resume(committed, static_cast<std::uint64_t>(committed)));
}

void Holdings::Place(const TopicPartition& partition, Offset offset) {
  Cursor& cursor = cursors_[partition];
  cursor.position = offset;
  if (!cursor.has_read) cursor.origin = offset;
  cursor.refusal = {};
  jumped_ = true;
}

bool Holdings::ReturnToOrigin(const TopicPartition& partition) {
  const std::optional<Offset> origin = cursors_[partition].origin;
  if (origin) Place(partition, *origin);
  return origin.has_value();
}

void Holdings::Refuse(const TopicPartition& partition, absl::Status why) {
  cursors_[partition].refusal = std::move(why);
}

Offsets Holdings::Origins() const {
  Offsets origins;
  for (const auto& [partition, cursor] : cursors_) {
    if (cursor.origin) origins[partition] = *cursor.origin;
  }
  return origins;
}

void Holdings::RestoreOrigins(const Offsets& origins) {
  for (const auto& [partition, origin] : origins) {
    const auto found = cursors_.find(partition);
    if (found != cursors_.end()) found->second.origin = origin;
  }
}

Offsets Holdings::Detours() const {
  Offsets detours;
  for (const auto& [partition, cursor] : cursors_) {
    if (const auto detour = cursor.rewinds.detour()) detours[partition] = *detour;
  }
  return detours;
}

absl::Status Holdings::Refusal() const {
  for (const auto& [partition, cursor] : cursors_) {
    if (!cursor.refusal.ok()) return cursor.refusal;
  }
  return absl::OkStatus();
}

void Holdings::Rewind() {
  for (auto& [partition, cursor] : cursors_) {
    if (cursor.position) cursor.rewinds.NoteRewind(*cursor.position);
    cursor = {.origin = cursor.origin, .has_read = cursor.has_read, .rewinds = cursor.rewinds};
  }
  jumped_ = !cursors_.empty();
}

void Holdings::PassRecords(const TopicPartition& partition, Offset next) {
  const auto found = cursors_.find(partition);
  if (found == cursors_.end()) return;
  found->second.position = found->second.delivered = next;
  found->second.has_read = true;
}

void Holdings::PassMarkers(const TopicPartition& partition, Offset next) {
  const auto found = cursors_.find(partition);
  if (found == cursors_.end() || !found->second.position) return;
  found->second.position = std::max(*found->second.position, next);
}

void Holdings::NoteCommitted(const Offsets& offsets) {
  for (const auto& [partition, offset] : offsets) {
    const auto found = cursors_.find(partition);
    if (found == cursors_.end()) continue;
    Cursor& cursor = found->second;
    if (cursor.delivered <= offset) cursor.delivered.reset();
    cursor.rewinds.NoteOffered(offset);
    cursor.rewinds.EndDetour();
  }
}

}  // namespace oncelog::kafka
