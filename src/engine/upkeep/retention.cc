#include "engine/upkeep/retention.h"

#include <algorithm>
#include <chrono>

#include "engine/slices.h"
#include "engine/write/trimming.h"

namespace oncelog::engine {

void Retention::NoteChanged(absl::Span<const StreamId> streams) {
  pending_.insert(pending_.end(), streams.begin(), streams.end());
}

void Retention::NoteReplacing(StreamId stream, Position base) {
  const auto found = known_.find(stream);
  if (found != known_.end() && base >= found->second.tally.from) found->second.tally = {};
}

absl::Status Retention::Apply() {
  const Timestamp now = store_.context().clock().WallTime();
  while (!schedule_.empty() && schedule_.begin()->first < now) {
    const StreamId stream = schedule_.begin()->second;
    pending_.push_back(stream);
    Unschedule(stream, known_.find(stream)->second);
  }
  std::vector<StreamId> again;
  absl::Status first_error;  // Damage in one partition must not keep the others from shrinking.
  SortUnique(pending_);
  RETURN_IF_ERROR(InSlices(pending_, [&](absl::Span<const StreamId> streams) -> absl::Status {
    std::vector<Task> tasks;
    ASSIGN_OR_RETURN(const storage::View view, ListTasks(streams, tasks, again));
    for (const Task& task : tasks) {
      const absl::StatusOr<Offset> start = RetainedStart(view, task, now);
      first_error.Update(start.status());
      if (!start.ok()) again.push_back(task.range.stream);
      if (start.value_or(0) <= task.range.start) continue;
      RETURN_IF_ERROR(store_.Upkeep([&](WriteAccess& log) {
        const state::PartitionRef partition = log.topics().Find(task.range.stream);
        const bool is_unchanged = partition && *partition.options == task.options;
        return is_unchanged ? Trim(log, *partition.partition, *start) : absl::OkStatus();
      }));
    }
    return absl::OkStatus();
  }));
  pending_ = std::move(again);
  return first_error;
}

absl::StatusOr<storage::View> Retention::ListTasks(absl::Span<const StreamId> streams,
                                                   std::vector<Task>& tasks,
                                                   std::vector<StreamId>& again) {
  return store_.Upkeep([&](WriteAccess& log) {
    for (const StreamId stream : streams) {
      const state::PartitionRef partition = log.topics().Find(stream);
      if (!partition || !(partition.options->retention || partition.options->retention_bytes)) {
        if (const auto known = known_.extract(stream)) Unschedule(stream, known.mapped());
        continue;
      }
      const Extent visible = log.visibility().Of(*partition.partition);
      if (visible.end < partition->end) again.push_back(stream);
      if (partition->start >= visible.stable) continue;
      tasks.push_back({{stream, partition->start, visible.stable}, *partition.options});
    }
    return log.Snapshot(log.acknowledged());
  });
}

absl::StatusOr<Offset> Retention::RetainedStart(const storage::View& view, Task task,
                                                Timestamp now) {
  storage::Deletable& range = task.range;
  const std::optional<Duration> retention = task.options.retention;
  Known& known = known_[range.stream];
  if (known.start != range.start || known.retention != retention) Unschedule(range.stream, known);
  if (retention && !known.due) {
    ASSIGN_OR_RETURN(const storage::TimedStart found,
                     storage::StartAfterTime(view, range, os::Ago(now, *retention)));
    range.start = known.start = found.start;
    known.retention = *retention;
    if (found.time) {
      const Timestamp due =
          std::min(*found.time, now) + std::min<Duration>(*retention, std::chrono::years(100));
      schedule_.emplace(due, range.stream);
      known.due = due;
    }
  }
  if (!task.options.retention_bytes) return range.start;
  return storage::StartKeepingBytes(view, range, *task.options.retention_bytes, known.tally);
}

void Retention::Unschedule(StreamId stream, Known& known) {
  if (const auto due = std::exchange(known.due, std::nullopt)) schedule_.erase({*due, stream});
}

}  // namespace oncelog::engine
