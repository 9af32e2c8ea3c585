// Reading one partition, and the rules of range and isolation that consumers share.
#ifndef ONCELOG_ENGINE_READER_H_
#define ONCELOG_ENGINE_READER_H_

#include "engine/core.h"
#include "engine/fetch.h"

namespace oncelog::engine {

// These need the log's lock:

// How far a reader may go now.
Offset ReadLimit(const Core& core, const state::Partition& partition, Isolation isolation);

// Whether an open transaction's records wait for a sync that only this reader wants.
bool NeedsSync(const Core& core, const state::Partition& partition, Isolation isolation);

// For a reader that is at its limit. Errors: kIo if the partition holds more, and a failed write
// keeps the log from ever ending the transaction or making the sync that would show it.
absl::Status CheckNotStuck(const Core& core, const state::Partition& partition,
                           Isolation isolation);
// That error, on a log that has failed.
absl::Status Stuck(const Core& core);

// Errors: kOffsetOutOfRange outside the partition.
absl::Status CheckRange(const state::PartitionRef& partition, Offset offset);

// Errors: kOffsetOutOfRange if a tombstone that the cursor had yet to reach is gone; kUnsupported.
absl::Status CheckCursor(const state::PartitionRef& partition, Isolation isolation, Cursor& cursor);

// These take it, and are as Log's:

absl::StatusOr<Offset> Read(Core& core, const TopicPartition& partition, Offset from,
                            Records& records, const ReadOptions& options);
absl::StatusOr<Watermarks> WatermarksOf(Core& core, const TopicPartition& partition);
absl::StatusOr<Offset> OffsetForTime(Core& core, const TopicPartition& partition, Timestamp at);

}  // namespace oncelog::engine

#endif  // ONCELOG_ENGINE_READER_H_
