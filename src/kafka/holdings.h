// Where a consumer stands in each partition that it holds. It knows no network.
#ifndef ONCELOG_KAFKA_HOLDINGS_H_
#define ONCELOG_KAFKA_HOLDINGS_H_

#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "client/rewind_memory.h"
#include "oncelog/types.h"

namespace oncelog::kafka {

using client::RewindMemory;

class Holdings {
 public:
  // Holds exactly these; the new ones have no position yet. Returns whether it dropped a partition
  // with delivered records that no commit covers.
  bool Hold(absl::Span<const TopicPartition> partitions);
  bool Holds(const TopicPartition& partition) const { return cursors_.contains(partition); }
  std::vector<TopicPartition> Held() const;

  Offsets Positions() const;
  std::vector<TopicPartition> Unplaced() const;  // Those that wait for a position.

  // These take a partition that is held.
  void Seek(const TopicPartition& partition, Offset offset);   // At the user's wish.
  void Place(const TopicPartition& partition, Offset offset);  // For any other reason.
  void Resume(const TopicPartition& partition, Offset committed);
  RewindMemory& rewinds(const TopicPartition& partition) { return cursors_[partition].rewinds; }
  bool ReturnToOrigin(const TopicPartition& partition);  // False if it never had a position.
  void Refuse(const TopicPartition& partition, absl::Status why);

  // Where it began to read. Restoring ignores a partition that is not held.
  Offsets Origins() const;
  void RestoreOrigins(const Offsets& origins);

  // What stands in for committed offsets that lay past the end, as RewindMemory has it.
  Offsets Detours() const;

  // Why a partition cannot be read until the next Seek() or Rewind(), if one cannot.
  absl::Status Refusal() const;

  void Rewind();

  // Whether a position has jumped since the last call, so that fetching must start again.
  bool TakeJumped() { return std::exchange(jumped_, false); }
  void NoteJump() { jumped_ = true; }

  // These ignore a partition that is not held.
  void PassRecords(const TopicPartition& partition, Offset next);
  void PassMarkers(const TopicPartition& partition, Offset next);
  void NoteCommitted(const Offsets& offsets);

 private:
  struct Cursor {
    std::optional<Offset> position = {};
    std::optional<Offset> origin = {};     // Where it began to read.
    std::optional<Offset> delivered = {};  // After the last record that no commit covers.
    bool has_read = false;
    RewindMemory rewinds = {};
    absl::Status refusal = {};
  };

  std::map<TopicPartition, Cursor> cursors_;
  bool jumped_ = false;
};

}  // namespace oncelog::kafka

#endif  // ONCELOG_KAFKA_HOLDINGS_H_
