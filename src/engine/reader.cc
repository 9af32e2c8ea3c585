#include "engine/reader.h"

#include <memory>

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

Cursor& CursorFor(Records& records, const LastRead& wanted) {
  std::shared_ptr<void>& kept = internal::RecordsAccess(records).cursor();
  if (kept == nullptr) kept = std::make_shared<LastRead>();
  LastRead& last = *static_cast<LastRead*>(kept.get());
  if (last.opening != wanted.opening || last.stream != wanted.stream ||
      last.isolation != wanted.isolation || last.cursor.next != wanted.cursor.next) {
    last = wanted;
  }
  return last.cursor;
}

// Takes the lock once all that a reader at `from` could want to see has been made visible.
absl::StatusOr<state::PartitionRef> EnterToRead(Core& core, Lock& lock, const TopicPartition& name,
                                                Offset from, Isolation isolation) {
  RETURN_IF_ERROR(core.Enter(lock, Access::kReadCached));
  const state::PartitionRef found = core.state->topics().Find(name.topic, name.partition);
  if (found && from < ReadLimit(core, *found.partition, isolation)) return found;
  if (core.follow) {
    RETURN_IF_ERROR(core.follow());
  } else if (found && NeedsSync(core, *found.partition, isolation)) {
    core.Acknowledge(lock).IgnoreError();  // After a failed sync, there is just less to read.
    RETURN_IF_ERROR(core.Enter(lock, Access::kReadCached));
  }
  return core.state->topics().Require(name);
}

absl::StatusOr<Offset> FirstAtTime(const storage::View& view, StreamId stream, Offset start,
                                   Offset stable, Timestamp at) {
  ASSIGN_OR_RETURN(const auto near, storage::Scanner::NearTime(view, stream, at));
  if (!near) return stable;
  storage::Scanner scanner(view, stream, std::max(*near, start));
  while (scanner.Next() && scanner.first_offset() < stable) {
    internal::Slice slice;
    const Pin* pin = nullptr;
    if (!scanner.at_batch() || scanner.batch().max_time < at || !scanner.Open(slice, pin)) continue;
    for (format::DecodedRecord record; format::TakeRecord(slice, record);) {
      if (record.offset >= start && record.timestamp >= at) return record.offset;
    }
  }
  RETURN_IF_ERROR(scanner.status());
  return stable;
}

}  // namespace

Offset ReadLimit(const Core& core, const state::Partition& partition, Isolation isolation) {
  const Extent visible = core.visibility.Of(partition);
  return isolation == Isolation::kReadCommitted ? visible.stable : visible.end;
}

bool NeedsSync(const Core& core, const state::Partition& partition, Isolation isolation) {
  return isolation == Isolation::kReadUncommitted && !partition.open.empty() &&
         core.visibility.Of(partition).end < partition.end && core.journal->failure().ok();
}

absl::Status CheckNotStuck(const Core& core, const state::Partition& partition,
                           Isolation isolation) {
  if (!core.has_failed()) [[likely]]
    return absl::OkStatus();
  // Under kCommitOrder a reader has passed an open transaction, whose commit may yet be on disk.
  const bool withheld = ReadLimit(core, partition, isolation) < partition.end ||
                        (isolation == Isolation::kCommitOrder && !partition.open.empty());
  return withheld ? Stuck(core) : absl::OkStatus();
}

absl::Status Stuck(const Core& core) {
  return Fail(
      Error::kIo,
      "reading cannot go on, because what lies ahead waits for a write; reopen the log (%s)",
      MessageOf(core.journal->failure()));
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

absl::StatusOr<Offset> Read(Core& core, const TopicPartition& partition, Offset from,
                            Records& records, const ReadOptions& options) {
  records.Clear();
  RETURN_IF_ERROR(CheckReadOptions(options.isolation, options.max_records));
  Offset next = from;
  const auto read = [&]() -> absl::Status {
    for (int attempt = 1;; ++attempt) {
      Lock lock;
      ASSIGN_OR_RETURN(const auto found,
                       EnterToRead(core, lock, partition, next, options.isolation));
      RETURN_IF_ERROR(CheckRange(found, next));
      Cursor& cursor = CursorFor(records, {core.serial, found->stream, options.isolation, {next}});
      if (absl::Status refusal = CheckCursor(found, options.isolation, cursor); !refusal.ok()) {
        // The cure is to read from the start. From there, that would look like a mere retry.
        if (next == found->start) cursor = {next};
        return refusal;
      }
      Source source = {&cursor, found->stream, partition.topic, partition.partition,
                       ReadLimit(core, *found.partition, options.isolation)};
      // What a read that finds no record gives.
      absl::Status at_limit = CheckNotStuck(core, *found.partition, options.isolation);
      if (next >= source.limit) return at_limit;
      const storage::View view = core.Snapshot();
      lock.unlock();
      const absl::Status status =
          Fetch(view, options.isolation, options.max_records, records).From({&source, 1});
      next = cursor.next;
      // A read-only log that found only markers has not yet looked for more.
      const bool look_further = records.empty() && core.options.read_only && attempt == 1;
      if (status.ok() && !look_further) return records.empty() ? at_limit : absl::OkStatus();
      if (!status.ok()) RETURN_IF_ERROR(core.CheckRetry(view, status, attempt));
    }
  };
  absl::Status status =
      core.Intercept({Request::Kind::kPoll, {}, partition.topic, partition.partition}, read);
  if (status.ok()) return next;
  records.Clear();
  return status;
}

absl::StatusOr<Watermarks> WatermarksOf(Core& core, const TopicPartition& partition) {
  Lock lock;
  RETURN_IF_ERROR(core.Enter(lock, Access::kRead));
  ASSIGN_OR_RETURN(const state::PartitionRef found, core.state->topics().Require(partition));
  Watermarks marks = {found->start, found->stable(), found->end, found->tombstone_horizon};
  const Extent visible = core.visibility.Of(*found.partition);
  if (NeedsSync(core, *found.partition, Isolation::kReadUncommitted) && core.Confirm(lock).ok()) {
    return marks;
  }
  marks.last_stable = visible.stable;
  marks.end = visible.end;
  marks.start = std::min(marks.start, visible.stable);
  return marks;
}

absl::StatusOr<Offset> OffsetForTime(Core& core, const TopicPartition& partition, Timestamp at) {
  for (int attempt = 1;; ++attempt) {
    Lock lock;
    RETURN_IF_ERROR(core.Enter(lock, Access::kRead));
    ASSIGN_OR_RETURN(const state::PartitionRef found, core.state->topics().Require(partition));
    const StreamId stream = found->stream;
    const Offset start = found->start;
    const Offset stable = std::max(start, core.visibility.Of(*found.partition).stable);
    const storage::View view = core.Snapshot();
    lock.unlock();
    absl::StatusOr<Offset> offset = FirstAtTime(view, stream, start, stable, at);
    if (offset.ok()) return offset;
    RETURN_IF_ERROR(core.CheckRetry(view, offset.status(), attempt));
  }
}

}  // namespace oncelog::engine
