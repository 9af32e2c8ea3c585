// Reading one partition, and the rules of range and isolation that consumers share.
#ifndef ONCELOG_ENGINE_READ_READER_H_
#define ONCELOG_ENGINE_READ_READER_H_

#include <optional>

#include "engine/read/fetch.h"
#include "engine/store.h"

namespace oncelog::engine {

// How far a reader may go now.
Offset ReadLimit(const ReadAccess& log, const state::Partition& partition, Isolation isolation);

// Whether an open transaction's records wait for a sync that only this reader wants.
bool NeedsSync(const ReadAccess& log, const state::Partition& partition, Isolation isolation);

// For a reader that is at its limit. Errors: kIo if the partition holds more, and a failed write
// keeps the log from ever ending the transaction or making the sync that would show it.
absl::Status CheckNotStuck(const ReadAccess& log, const state::Partition& partition,
                           Isolation isolation);
// That error, on a log that has failed.
absl::Status Stuck(const ReadAccess& log);

// Errors: kOffsetOutOfRange outside the partition.
absl::Status CheckRange(const state::PartitionRef& partition, Offset offset);

// Errors: kOffsetOutOfRange if a tombstone that the cursor had yet to reach is gone; kUnsupported.
absl::Status CheckCursor(const state::PartitionRef& partition, Isolation isolation, Cursor& cursor);

// For a read of `view` whose `attempt`, counted from 1, ended in `failure`. OK if cleaning may have
// removed its files, so that it should start again; otherwise the error to give.
absl::Status CheckRetry(Store& store, const storage::View& view, const absl::Status& failure,
                        int attempt);
// For a reader that has given up, since each attempt missed another file.
absl::Status KeepsChanging(const Context& context);

// Runs `read`, which takes a view and reads from it, until cleaning does not get in its way.
template <typename Read>
auto WithRetries(Store& store, const Read& read)
    -> std::invoke_result_t<Read, std::optional<storage::View>&> {
  for (int attempt = 1;; ++attempt) {
    std::optional<storage::View> view;
    auto result = read(view);
    if (result.ok() || !view) return result;
    RETURN_IF_ERROR(CheckRetry(store, *view, StatusOf(result), attempt));
  }
}

// These are as Log's.
absl::StatusOr<Offset> Read(Store& store, const TopicPartition& partition, Offset from,
                            Records& records, const ReadOptions& options);
absl::StatusOr<Watermarks> WatermarksOf(Store& store, const TopicPartition& partition);
absl::StatusOr<Offset> OffsetForTime(Store& store, const TopicPartition& partition, Timestamp at);

}  // namespace oncelog::engine

#endif  // ONCELOG_ENGINE_READ_READER_H_
