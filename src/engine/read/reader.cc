#include "engine/read/reader.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "base/checks.h"
#include "format/records.h"

namespace oncelog::engine {
namespace {

// What a Records remembers of the last Read() that filled it.
struct LastRead {
  std::uint64_t opening = 0;
  StreamId stream = 0;
  Isolation isolation = {};
  Cursor cursor = {};
};

Cursor& CursorFor(Records& records, LastRead wanted) {
  std::shared_ptr<void>& kept = internal::RecordsAccess(records).cursor();
  if (kept == nullptr) kept = std::make_shared<LastRead>();
  LastRead& last = *static_cast<LastRead*>(kept.get());
  if (last.opening != wanted.opening || last.stream != wanted.stream ||
      last.isolation != wanted.isolation || last.cursor.next != wanted.cursor.next) {
    last = std::move(wanted);
  }
  return last.cursor;
}

// One call of Log::Read().
class PartitionRead {
 public:
  PartitionRead(Store& store, const TopicPartition& partition, Offset from, Records& records,
                const ReadOptions& options)
      : store_(store), partition_(partition), next_(from), records_(records), options_(options) {}

  absl::StatusOr<Offset> Run() {
    for (int attempt = 1;; ++attempt) {
      std::optional<storage::View> view;
      RETURN_IF_ERROR(store_.Peek([&](ReadAccess& log) { return Plan(log, view); }));
      if (!view) break;
      const absl::Status status =
          Fetch(*view, options_.isolation, options_.max_records, records_).From({&source_, 1});
      next_ = source_.cursor->next;
      if (!status.ok()) {
        RETURN_IF_ERROR(CheckRetry(store_, *view, status, attempt));
      } else if (!records_.empty() || !store_.context().options.read_only || has_looked_further_) {
        break;  // Otherwise a read-only log found only markers, and its writer may have more.
      }
    }
    if (records_.empty()) RETURN_IF_ERROR(at_limit_);
    return next_;
  }

 private:
  // It takes a view if there is anything to read.
  absl::Status Plan(ReadAccess& log, std::optional<storage::View>& view) {
    const Isolation isolation = options_.isolation;
    const state::PartitionRef found = log.topics().Find(partition_.topic, partition_.partition);
    const Offset limit = found ? ReadLimit(log, *found.partition, isolation) : next_;
    if (next_ >= limit && !std::exchange(has_looked_further_, true)) {
      if (log.writable() == nullptr) return log.RetryAfter([this] { return store_.CatchUp(); });
      if (found && NeedsSync(log, *found.partition, isolation)) {
        return log.RetryAfter(Barrier{log.end()});
      }
    }
    if (!found) return log.topics().Unknown(partition_.topic, partition_.partition);
    RETURN_IF_ERROR(CheckRange(found, next_));
    Cursor& cursor = CursorFor(records_, {log.context().serial, found->stream, isolation, {next_}});
    if (absl::Status refusal = CheckCursor(found, isolation, cursor); !refusal.ok()) {
      // The cure is to read from the start. From there, that would look like a mere retry.
      if (next_ == found->start) cursor = {next_};
      return refusal;
    }
    source_ = {&cursor, found->stream, partition_.topic, partition_.partition, limit};
    at_limit_ = CheckNotStuck(log, *found.partition, isolation);
    if (next_ < limit) view = log.Snapshot(log.acknowledged());
    return absl::OkStatus();
  }

  Store& store_;
  const TopicPartition& partition_;
  Offset next_;
  Records& records_;
  const ReadOptions& options_;
  Source source_;
  absl::Status at_limit_;  // What a read that finds no record gives.
  bool has_looked_further_ = false;
};

absl::StatusOr<Offset> FirstAtTime(const storage::View& view, StreamId stream, Offset start,
                                   Offset stable, Timestamp at) {
  ASSIGN_OR_RETURN(const auto near, storage::Scanner::NearTime(view, stream, at));
  if (!near) return stable;
  storage::Scanner scanner(view, stream, std::max(*near, start));
  while (scanner.Next() && scanner.first_offset() < stable) {
    if (!scanner.at_batch() || scanner.batch().max_time < at || !scanner.Open()) continue;
    internal::Slice slice = scanner.slice();
    for (format::DecodedRecord record; format::TakeRecord(slice, record);) {
      if (record.offset >= start && record.timestamp >= at) return record.offset;
    }
  }
  RETURN_IF_ERROR(scanner.status());
  return stable;
}

}  // namespace

Offset ReadLimit(const ReadAccess& log, const state::Partition& partition, Isolation isolation) {
  const Extent visible = log.visibility().Of(partition);
  return isolation == Isolation::kReadCommitted ? visible.stable : visible.end;
}

bool NeedsSync(const ReadAccess& log, const state::Partition& partition, Isolation isolation) {
  return isolation == Isolation::kReadUncommitted && !partition.open.empty() &&
         log.visibility().Of(partition).end < partition.end && !log.context().progress.failed();
}

absl::Status CheckNotStuck(const ReadAccess& log, const state::Partition& partition,
                           Isolation isolation) {
  if (!log.context().progress.failed()) [[likely]]
    return absl::OkStatus();
  // Under kCommitOrder a reader has passed an open transaction, whose commit may yet be on disk.
  const bool withheld = ReadLimit(log, partition, isolation) < partition.end ||
                        (isolation == Isolation::kCommitOrder && !partition.open.empty());
  return withheld ? Stuck(log) : absl::OkStatus();
}

absl::Status Stuck(const ReadAccess& log) {
  return Fail(
      Error::kIo,
      "reading cannot go on, because what lies ahead waits for a write; reopen the log (%s)",
      MessageOf(log.context().progress.failure()));
}

absl::Status CheckRange(const state::PartitionRef& partition, Offset offset) {
  if (offset >= partition->start && offset <= partition->end) return absl::OkStatus();
  return Fail(Error::kOffsetOutOfRange, "offset %d of %s/%d %s; read from one between %d and %d",
              offset, *partition.name, partition.number,
              offset > partition->end ? "is not written yet" : "is before the start",
              partition->start, partition->end);
}

absl::Status CheckCursor(const state::PartitionRef& partition, Isolation isolation,
                         Cursor& cursor) {
  if (isolation == Isolation::kCommitOrder && partition.options->compact) {
    return Fail(Error::kUnsupported,
                "topic %s is compacted, so its transactions are not kept whole for kCommitOrder; "
                "use kReadCommitted",
                Quoted(*partition.name));
  }
  const Offset horizon = partition->tombstone_horizon;
  if (horizon > std::max(cursor.next, cursor.tombstone_horizon.value_or(horizon))) {
    return Fail(Error::kOffsetOutOfRange,
                "compaction removed tombstones of %s/%d up to offset %d while this reader was at "
                "%d, so it may have missed a delete; read the partition again from its start",
                *partition.name, partition.number, horizon, cursor.next);
  }
  cursor.tombstone_horizon = horizon;
  return absl::OkStatus();
}

absl::Status CheckRetry(Store& store, const storage::View& view, const absl::Status& failure,
                        int attempt) {
  constexpr int kMostAttempts = 32;
  // A log that cannot tell what cleaning has removed must not report damage.
  RETURN_IF_ERROR(store.CatchUp());
  return store.Peek([&](ReadAccess& log) {
    if (!log.catalog().ChangedSince(view) || IsShortage(failure)) return failure;
    if (attempt < kMostAttempts) return absl::OkStatus();
    return ErrorOf(failure) == Error::kCorrupt ? KeepsChanging(log.context()) : failure;
  });
}

absl::Status KeepsChanging(const Context& context) {
  return Fail(Error::kUnavailable,
              "the writer of %s keeps cleaning its files away as they are read; try again",
              Quoted(context.files.directory.path()));
}

absl::StatusOr<Offset> Read(Store& store, const TopicPartition& partition, Offset from,
                            Records& records, const ReadOptions& options) {
  records.Clear();
  RETURN_IF_ERROR(CheckReadOptions(options.isolation, options.max_records));
  absl::StatusOr<Offset> next = store.context().Intercept(
      {.kind = Request::Kind::kPoll,
       .name = partition.topic,
       .partition = partition.partition,
       .polled = &records},
      [&] { return PartitionRead(store, partition, from, records, options).Run(); });
  if (!next.ok()) records.Clear();
  return next;
}

absl::StatusOr<Watermarks> WatermarksOf(Store& store, const TopicPartition& partition) {
  RETURN_IF_ERROR(store.CatchUp());
  bool has_synced = false;
  return store.Peek([&](ReadAccess& log) -> absl::StatusOr<Watermarks> {
    ASSIGN_OR_RETURN(const state::PartitionRef found, log.topics().Require(partition));
    if (NeedsSync(log, *found.partition, Isolation::kReadUncommitted) &&
        !std::exchange(has_synced, true)) {
      return log.RetryAfter(Barrier{log.end()});
    }
    const Extent visible = log.visibility().Of(*found.partition);
    // Readers are sent to a new start at once, so this cannot answer with the old one.
    if (found->start != visible.start) log.RequireAcknowledged();
    return Watermarks{std::min(found->start, visible.stable), visible.stable, visible.end,
                      found->tombstone_horizon};
  });
}

absl::StatusOr<Offset> OffsetForTime(Store& store, const TopicPartition& partition, Timestamp at) {
  RETURN_IF_ERROR(store.CatchUp());
  return WithRetries(store, [&](std::optional<storage::View>& view) -> absl::StatusOr<Offset> {
    StreamId stream = 0;
    Offset start = 0;
    Offset stable = 0;
    RETURN_IF_ERROR(store.Peek([&](ReadAccess& log) -> absl::Status {
      ASSIGN_OR_RETURN(const state::PartitionRef found, log.topics().Require(partition));
      stream = found->stream;
      start = found->start;
      stable = std::max(start, log.visibility().Of(*found.partition).stable);
      view = log.Snapshot(log.acknowledged());
      return absl::OkStatus();
    }));
    return FirstAtTime(*view, stream, start, stable, at);
  });
}

}  // namespace oncelog::engine
