#include "stream/sink/landmarks.h"

#include <chrono>
#include <optional>
#include <string>
#include <vector>

#include "base/status.h"
#include "os/sync.h"

namespace oncelog::stream {
namespace {

TopicPartition PartitionOf(const StoredRecord& record) {
  return {std::string(record.topic), record.partition};
}

}  // namespace

Landmarks LastOfEach(const Records& records) {
  Landmarks landmarks;
  std::optional<StoredRecord> last;
  const auto note = [&] { landmarks[PartitionOf(*last)] = {last->offset, LandmarkHash(*last)}; };
  for (const StoredRecord& record : records) {
    if (last && (last->partition != record.partition || last->topic != record.topic)) note();
    last = record;
  }
  if (last) note();
  return landmarks;
}

absl::StatusOr<Landmarks> ReadAgain(Backend& source, const Landmarks& landmarks) {
  Landmarks found;
  if (landmarks.empty()) return found;
  // No open transaction holds this one back.
  ASSIGN_OR_RETURN(
      const auto consumer,
      source.NewConsumer({.isolation = Isolation::kReadUncommitted, .reset = OffsetReset::kFail}));
  std::vector<TopicPartition> sought;
  for (const auto& [id, landmark] : landmarks) sought.push_back(id);
  RETURN_IF_ERROR(consumer->Assign(sought));
  for (const auto& [id, landmark] : landmarks) RETURN_IF_ERROR(consumer->Seek(id, landmark.offset));
  constexpr std::chrono::seconds kPatience(30);
  Records records;
  for (os::Instant deadline = os::Now() + kPatience; os::Now() < deadline;) {
    RETURN_IF_ERROR(consumer->Poll(Duration(100), records));
    for (const StoredRecord& record : records) {
      found.try_emplace(PartitionOf(record), Landmark{record.offset, LandmarkHash(record)});
    }
    ASSIGN_OR_RETURN(Offsets positions, consumer->Positions());
    std::vector<TopicPartition> passed;
    std::erase_if(sought, [&](const TopicPartition& id) {
      if (positions[id] <= landmarks.at(id).offset) return false;
      passed.push_back(id);
      return true;
    });
    if (sought.empty()) return found;
    if (passed.empty()) continue;
    consumer->Pause(passed).IgnoreError();  // It only saves reading their backlog.
    deadline = os::Now() + kPatience;
  }
  return Fail(Error::kUnavailable, "%s partition %d gives no records; check its leader",
              Quoted(sought[0].topic), sought[0].partition);
}

}  // namespace oncelog::stream
