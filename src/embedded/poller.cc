#include "embedded/poller.h"

#include <algorithm>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "engine/read/reader.h"
#include "engine/write/group_offsets.h"

namespace oncelog::embedded {

absl::Status Poller::Poll(os::Instant deadline, int most_records, Records& records) {
  const LogOptions& log_options = engine_.context.options;
  const bool has_threads = log_options.background_threads && !log_options.read_only;
  engine::Listener::Turn follower_turn(engine_.listener, watcher_.signal);
  for (Round round = {deadline, most_records, /*is_stale=*/log_options.read_only};;
       round.is_stale = false) {
    if (!round.is_stale) RETURN_IF_ERROR(engine_.store.CatchUp());
    const os::Instant next_look = has_threads ? os::kNever : engine_.maintenance.TickForPoll();
    storage::View view;
    const absl::Cleanup resume = [this] { Resume(); };
    const auto plan = [&](engine::ReadAccess& log) { return Plan(log, round, view); };
    ASSIGN_OR_RETURN(const Step step, engine_.store.Peek(plan));
    switch (step) {
      case Step::kAnnounce: {
        // If memory runs out, it is still owed.
        absl::Cleanup owe = [&] { subscription_.unannounced = true; };
        options_.on_assignment(places_.Partitions());
        std::move(owe).Cancel();
        RETURN_IF_ERROR(engine_.context.CheckOpen());  // It may have forked.
        break;
      }
      case Step::kCatchUp:
        break;
      case Step::kFetch: {
        ASSIGN_OR_RETURN(const bool is_over, Fetch(view, round, records));
        if (is_over) return absl::OkStatus();
        break;
      }
      case Step::kWait:
        if (log_options.read_only) {
          follower_turn.Wait(std::min(next_look, deadline));
        } else {
          if (engine_.context.intercepted()) engine_.context.environment.interceptor->BeforeWait();
          engine_.context.clock().Wait(watcher_.signal, std::min(next_look, deadline));
        }
        round.has_synced = false;
        break;
      case Step::kReturn:
        return absl::OkStatus();
    }
  }
}

absl::StatusOr<Poller::Step> Poller::Plan(engine::ReadAccess& log, Round& round,
                                          storage::View& view) {
  RETURN_IF_ERROR(subscription_.NotePoll(log));
  if (subscription_.unannounced) places_.EndLostPauses();
  if (std::exchange(subscription_.unannounced, false) && options_.on_assignment) {
    Suspend(log);
    return Step::kAnnounce;
  }
  const absl::Status found = FindSources(log, round.is_stale);
  if (round.is_stale && (!found.ok() || sources_.empty())) return Step::kCatchUp;
  RETURN_IF_ERROR(found);
  if (sources_.empty()) RETURN_IF_ERROR(CheckNotStuck(log));

  const engine::Context& context = log.context();
  const bool may_wait = sources_.empty() && HasTimeLeft(round);
  // The limits rise with the sync. If it fails, this answer requires it, or has less to read.
  if ((places_.committed_at() > log.acknowledged() && !context.progress.failed()) ||
      (needs_sync_ && (!std::exchange(round.has_synced, true) || may_wait))) {
    return log.RetryAfter(engine::Barrier{log.end()});
  }
  if (!sources_.empty() && round.most_records > 0) {
    view = log.Snapshot(log.acknowledged());
    return Step::kFetch;
  }
  if (!may_wait) return Step::kReturn;
  Suspend(log);
  watcher_.is_waiting = true;
  return Step::kWait;
}

bool Poller::HasTimeLeft(const Round& round) const {
  return !readiness_.woken() && engine_.context.clock().Now() < round.deadline;
}

void Poller::Wake() {
  readiness_.Wake();
  watcher_.signal.Notify();
}

void Poller::UpdateReadiness(Duration at_most) {
  readiness_.Lower(at_most);
  const auto look = [&](engine::ReadAccess& log) {
    watcher_.lowered = &readiness_;
    return HasWork(log);
  };
  if (engine_.store.Peek(look).value_or(true)) readiness_.Raise();  // The poll gives the error.
}

// It looks as Plan() does, which sets the watches, and leaves to the poll what would move a cursor.
absl::StatusOr<bool> Poller::HasWork(engine::ReadAccess& log) {
  RETURN_IF_ERROR(subscription_.Refresh(log));
  if (!subscription_.started()) return false;
  if (subscription_.unannounced || subscription_.is_evicted(log)) return true;
  RETURN_IF_ERROR(FindSources(log, /*is_stale=*/true));
  if (!sources_.empty() || needs_sync_) return true;
  RETURN_IF_ERROR(CheckNotStuck(log));
  return false;
}

// A stale state may lack what a position points to, so it resets none.
absl::Status Poller::FindSources(engine::ReadAccess& log, bool is_stale) {
  sources_.clear();
  source_places_.clear();
  needs_sync_ = false;
  RETURN_IF_ERROR(subscription_.CheckAssigned(log));
  ASSIGN_OR_RETURN(const bool awaits_offsets, places_.Position(log, options_));
  // Commit order needs every partition; otherwise a few are enough to fill one poll.
  const bool in_commit_order = options_.isolation == Isolation::kCommitOrder;
  if (in_commit_order && (awaits_offsets || places_.AnyPaused())) return absl::OkStatus();
  const std::size_t enough = in_commit_order ? SIZE_MAX : options_.max_poll_records;
  const IndexSet& due = places_.unread().due;
  const std::size_t count = places_.all().size();
  const std::size_t first = first_to_read_ < count ? first_to_read_ : 0;
  for (const auto& [from, to] : {std::pair(first, count), std::pair(std::size_t{0}, first)}) {
    for (std::size_t i = due.From(from); i < to && sources_.size() < enough; i = due.From(i + 1)) {
      RETURN_IF_ERROR(Examine(log, i, is_stale));
    }
  }
  return absl::OkStatus();
}

absl::Status Poller::Examine(engine::ReadAccess& log, std::size_t index, bool is_stale) {
  Place& place = places_.all()[index];
  if (places_.IsPaused(place)) {
    places_.unread().due.Erase(index);
    return absl::OkStatus();
  }
  if (!place.cursor) {
    const state::Group* group = log.state().groups().Find(options_.group);
    if (group != nullptr && group->IsPending(place.stream())) return absl::OkStatus();
    return client::NoCommittedOffset(place.id);
  }
  const state::PartitionRef partition = log.topics().Find(place.stream());
  if (absl::Status range = engine::CheckRange(partition, place.cursor->next); !range.ok()) {
    if (options_.reset == OffsetReset::kFail || is_stale) return range;
    places_.NoteMove(index);
    RETURN_IF_ERROR(Reset(log, place, partition->end));
  }
  RETURN_IF_ERROR(engine::CheckCursor(partition, options_.isolation, *place.cursor));
  const Offset limit = engine::ReadLimit(log, *partition.partition, options_.isolation);
  if (place.cursor->next < limit) {
    places_.NoteMove(index);
    sources_.push_back({&*place.cursor, place.stream(), place.id.topic, place.id.partition, limit});
    source_places_.push_back(&place);
    return absl::OkStatus();
  }
  needs_sync_ |= engine::NeedsSync(log, *partition.partition, options_.isolation);
  // Such a reader syncs a transaction's appends by itself, so it must hear of them at once. Only
  // the first before each flush fires a watch, so until then it keeps looking.
  const bool is_eager = options_.isolation == Isolation::kReadUncommitted;
  engine::Visibility& visibility = log.visibility();
  visibility.watches().Set(
      places_.unread(), index,
      is_eager ? visibility.WrittenOf(place.stream()) : engine::Subject::Visible(place.stream()));
  if (!is_eager || limit == partition->end) places_.unread().due.Erase(index);
  return absl::OkStatus();
}

// A committed offset past the end must not stay in force: whoever started from it later, this
// consumer after Rewind() included, would pass the records that are polled meanwhile.
absl::Status Poller::Reset(engine::ReadAccess& log, Place& place, Offset end) {
  const Offset position = places_.Reset(log, place, options_);
  const state::Group* group = log.state().groups().Find(options_.group);
  const state::GroupOffset* committed = group != nullptr ? group->Find(place.stream()) : nullptr;
  if (committed != nullptr && committed->offset > end && !group->IsPending(place.stream())) {
    if (subscription_.is_member() && log.writable() != nullptr) {
      format::SetOffsets event = {std::nullopt, options_.group, OrderOf(options_.isolation)};
      event.offsets.emplace_back(place.stream(), position);
      RETURN_IF_ERROR(engine::WriteOffsets(*log.writable(), std::move(event)));
    } else {  // It may only be looking at the group.
      place.rewinds.NoteDetour(committed->serial, position);
    }
  }
  place.MoveTo(position);
  return absl::OkStatus();
}

absl::Status Poller::CheckNotStuck(const engine::ReadAccess& log) const {
  if (!log.context().progress.failed()) return absl::OkStatus();
  const state::Group* group = log.state().groups().Find(options_.group);
  // In commit order, a partition that waits for its position holds up all the others.
  const bool all_positioned = places_.AllPositioned();
  absl::Status status;
  for (const Place& place : places_.all()) {
    const state::Partition& partition = *log.topics().Find(place.stream()).partition;
    if (!place.cursor) {
      if (group != nullptr && group->IsPending(place.stream())) status.Update(engine::Stuck(log));
    } else if (place.cursor->next >= engine::ReadLimit(log, partition, options_.isolation)) {
      status.Update(engine::CheckNotStuck(log, partition, options_.isolation));
    } else if (options_.isolation != Isolation::kCommitOrder || all_positioned) {
      return absl::OkStatus();  // This partition still has records for it.
    }
  }
  return status;
}

void Poller::Suspend(engine::ReadAccess& log) {
  is_suspended_ = true;
  subscription_.SuspendDeadline(log);
}

// on_assignment may have forked.
void Poller::Resume() {
  if (!std::exchange(is_suspended_, false) || engine_.context.forked()) return;
  engine_.store.Bookkeep([&](engine::ReadAccess& log) {
    watcher_.is_waiting = false;
    subscription_.RestartDeadline(log);
  });
}

absl::StatusOr<bool> Poller::Fetch(const storage::View& view, Round& round, Records& records) {
  // Markers and aborted records may keep coming for ever.
  constexpr int kEmptyFetchesPastDeadline = 32;
  const absl::Status status = engine::Fetch(view, options_.isolation, round.most_records, records)
                                  .From(absl::MakeSpan(sources_));
  round.failed_fetches = status.ok() ? 0 : round.failed_fetches + 1;
  if (!status.ok()) {
    RETURN_IF_ERROR(engine::CheckRetry(engine_.store, view, status, round.failed_fetches));
  }
  for (std::size_t i = 0; status.ok() && i < sources_.size(); ++i) {
    if (sources_[i].cursor->next == sources_[i].from) continue;
    first_to_read_ = static_cast<std::size_t>(source_places_[i] - places_.all().data()) + 1;
    if (sources_[i].delivered) source_places_[i]->NoteDelivered();
  }
  if (!records.empty()) return true;
  round.empty_fetches = std::min(round.empty_fetches + 1, kEmptyFetchesPastDeadline);
  return round.empty_fetches == kEmptyFetchesPastDeadline && !HasTimeLeft(round);
}

void Poller::Undo() {
  for (const engine::Source& source : sources_) *source.cursor = {source.from};
}

}  // namespace oncelog::embedded
