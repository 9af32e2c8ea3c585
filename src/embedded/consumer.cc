#include "embedded/consumer.h"

#include <algorithm>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "base/checks.h"
#include "base/intervals.h"
#include "base/refusals.h"
#include "base/shortage.h"
#include "engine/reader.h"

namespace oncelog::embedded {
namespace {

using engine::Access;
using engine::Lock;
using Standing = engine::Member::Standing;

template <typename T>
std::vector<T> SortedOnce(std::vector<T> list) {
  std::sort(list.begin(), list.end());
  list.erase(std::unique(list.begin(), list.end()), list.end());
  return list;
}

}  // namespace

absl::StatusOr<std::unique_ptr<Consumer>> NewConsumer(std::shared_ptr<engine::Engine> engine,
                                                      ConsumerOptions options) {
  RETURN_IF_ERROR(engine->core.CheckOpen());
  RETURN_IF_ERROR(CheckConsumerOptions(options));
  return std::make_unique<LogConsumer>(std::move(engine), std::move(options));
}

LogConsumer::LogConsumer(std::shared_ptr<engine::Engine> engine, ConsumerOptions options)
    : engine_(std::move(engine)),
      core_(engine_->core),
      options_(std::move(options)),
      member_{options_.group, options_.instance_id, options_.max_poll_interval},
      watcher_{.eager = options_.isolation == Isolation::kReadUncommitted},
      auto_commit_due_(core_.clock().Now() + kAutoCommitInterval) {}

LogConsumer::~LogConsumer() {
  if (core_.forked()) return;
  // The first may only report a rebalance.
  if (options_.auto_commit && started_ && !Commit().ok()) Commit().IgnoreError();
  const Lock lock = core_.Acquire();
  engine_->coordinator.Leave(member_);
}

absl::Status LogConsumer::CheckGroup() const {
  if (!options_.group.empty()) return absl::OkStatus();
  return NoGroup();
}

absl::Status LogConsumer::Enter(Lock& lock, Access access) {
  RETURN_IF_ERROR(core_.Enter(lock, access));
  if (member_.standing == Standing::kFenced) {
    return Fail(Error::kFenced,
                "a newer member of group %s took over instance id %s; stop this one, or give each "
                "its own id",
                Quoted(options_.group), Quoted(options_.instance_id));
  }
  engine_->coordinator.Refresh(member_);
  const std::uint64_t version = assigned_ ? core_.layout.load() : member_.version;
  if (seen_version_ == version) return absl::OkStatus();
  engine::Leases leases = member_.leases;
  for (const TopicPartition& partition : assigned_.value_or(std::vector<TopicPartition>())) {
    const auto found = core_.state->topics().Find(partition.topic, partition.partition);
    if (found) leases[found->stream] = 0;
  }
  unannounced_ |= places_.Update(*core_.state, leases);
  seen_version_ = version;
  return absl::OkStatus();
}

absl::Status LogConsumer::Subscribe(std::vector<std::string> topics) {
  return OrOutOfMemory([&]() -> absl::Status {
    Lock lock;
    RETURN_IF_ERROR(Enter(lock, Access::kRead));
    RETURN_IF_ERROR(CheckGroup());
    for (const std::string& topic : topics) {
      if (core_.state->topics().Find(topic) == nullptr) return core_.state->topics().Unknown(topic);
    }
    const auto start = options_.reset == OffsetReset::kLatest
                           ? engine_->coordinator.starts().Of(options_.group)
                           : nullptr;
    std::vector<std::string> before = std::exchange(member_.topics, SortedOnce(std::move(topics)));
    if (!HadMemoryFor([&] { engine_->coordinator.Join(member_); })) {
      member_.topics = std::move(before);
      return OutOfMemory();
    }
    assigned_.reset();
    places_.set_group_start(start);
    unannounced_ |= !std::exchange(started_, true);
    seen_version_ = UINT64_MAX;
    return absl::OkStatus();
  });
}

absl::Status LogConsumer::Assign(std::vector<TopicPartition> partitions) {
  return OrOutOfMemory([&]() -> absl::Status {
    Lock lock;
    RETURN_IF_ERROR(Enter(lock, Access::kRead));
    for (const TopicPartition& partition : partitions) {
      RETURN_IF_ERROR(core_.state->topics().Require(partition).status());
    }
    engine_->coordinator.Leave(member_);
    places_.set_group_start(nullptr);
    assigned_ = SortedOnce(std::move(partitions));
    unannounced_ |= !std::exchange(started_, true);
    seen_version_ = UINT64_MAX;
    return absl::OkStatus();
  });
}

absl::Status LogConsumer::Poll(Duration timeout, Records& records) {
  records.Clear();
  RETURN_IF_ERROR(core_.CheckOpen());
  const os::Instant now = core_.clock().Now();
  if (options_.auto_commit && started_ && now >= auto_commit_due_) {
    auto_commit_due_ = now + kAutoCommitInterval;
    if (absl::Status status = Commit(); ErrorOf(status) != Error::kTransactionAborted) {
      RETURN_IF_ERROR(status);
    }
  }
  read_from_.clear();
  absl::Status status = core_.Intercept({engine::Request::Kind::kPoll, {}, options_.group}, [&] {
    return OrOutOfMemory([&] { return PollUntil(os::After(now, timeout), records); });
  });
  if (const auto& interceptor = core_.environment.interceptor) {
    for (const Place& place : places_.all()) interceptor->Polled(place.id, !assigned_);
  }
  if (status.ok() || records.empty()) return status;
  // The answer was lost, so its records are still to be read.
  for (const auto& [place, from] : read_from_) place->cursor = {from};
  records.Clear();
  return status;
}

absl::Status LogConsumer::PollUntil(os::Instant deadline, Records& records) {
  // A read-only log is not told of new records, and has to look.
  constexpr Duration kFollowEvery(10);
  // Markers and aborted records may keep coming for ever.
  constexpr int kEmptyReadsPastDeadline = 32;
  const bool follows = core_.options.read_only;
  const bool ticks = follows || !core_.options.background_threads;
  int empty_reads = 0;
  int failures = 0;
  bool synced = false;
  for (Access access = Access::kReadCached;; access = Access::kRead) {
    os::Instant until = ticks ? engine_->maintenance.TickForPoll() : os::kNever;
    Lock lock;
    RETURN_IF_ERROR(EnterToPoll(lock, access));
    Obstacles obstacles;
    const bool stale = follows && access == Access::kReadCached;
    const absl::Status found = FindSources(stale, obstacles);
    if (stale && (!found.ok() || sources_.empty())) continue;
    RETURN_IF_ERROR(found);
    if (sources_.empty()) RETURN_IF_ERROR(CheckNotStuck());
    if (places_.TakeUnsynced() || (obstacles.unsynced_records && !std::exchange(synced, true))) {
      core_.Acknowledge(lock).IgnoreError();  // After a failed sync, there is just less to read.
    } else if (!sources_.empty()) {
      RETURN_IF_ERROR(ReadSources(lock, records, failures));
      if (!records.empty()) return absl::OkStatus();
      empty_reads = std::min(empty_reads + 1, kEmptyReadsPastDeadline);
      if (empty_reads == kEmptyReadsPastDeadline && core_.clock().Now() >= deadline) break;
    } else if (const os::Instant now = core_.clock().Now(); now < deadline) {
      if (follows) until = std::min(until, now + kFollowEvery);
      if (!obstacles.unsynced_records)
        Wait(lock, std::min(until, deadline), obstacles.pending_offsets);
      synced = false;
    } else {
      break;
    }
  }
  return absl::OkStatus();
}

absl::Status LogConsumer::EnterToPoll(Lock& lock, Access access) {
  while (true) {
    RETURN_IF_ERROR(Enter(lock, access));
    if (!started_) return NothingToRead();
    if (member_.standing == Standing::kEvicted) {
      engine_->coordinator.Join(member_);
      lock.unlock();
      continue;
    }
    if (!assigned_) engine_->coordinator.NotePoll(member_, core_.clock().Now());
    places_.NotePoll();
    if (!std::exchange(unannounced_, false) || !options_.on_assignment) return absl::OkStatus();
    absl::Cleanup still_owed = [&] { unannounced_ = true; };  // If memory runs out.
    member_.deadline = os::kNever;                            // The callback is part of the poll.
    lock.unlock();
    const absl::Cleanup restart_deadline = [&] {
      if (core_.forked()) return;
      const Lock again = core_.Acquire();
      engine_->coordinator.NotePoll(member_, core_.clock().Now());
    };
    options_.on_assignment(places_.Partitions());
    std::move(still_owed).Cancel();
  }
}

absl::Status LogConsumer::FindSources(bool stale, Obstacles& obstacles) {
  sources_.clear();
  read_from_.clear();
  const absl::Span<Place> all = places_.all();
  if (assigned_ && assigned_->size() != all.size()) {
    for (const TopicPartition& partition : *assigned_) {
      RETURN_IF_ERROR(core_.state->topics().Require(partition).status());
    }
  }
  ASSIGN_OR_RETURN(obstacles.pending_offsets, places_.Position(core_, options_));
  // Commit order needs every partition; otherwise a few are enough to fill one poll.
  const bool in_commit_order = options_.isolation == Isolation::kCommitOrder;
  if (in_commit_order && obstacles.pending_offsets) return absl::OkStatus();
  const std::size_t enough = in_commit_order ? all.size() : options_.max_poll_records;
  for (std::size_t i = 0; i < all.size() && sources_.size() < enough; ++i) {
    Place& place = all[(first_to_read_ + i) % all.size()];
    const state::PartitionRef partition = core_.state->topics().Find(place.stream());
    if (!place.cursor) {
      const state::Group* group = core_.state->groups().Find(options_.group);
      if (group != nullptr && group->IsPending(place.stream())) continue;
      return client::NoCommittedOffset(place.id);
    }
    if (absl::Status range = engine::CheckRange(partition, place.cursor->next); !range.ok()) {
      if (options_.reset == OffsetReset::kFail || stale) return range;
      RETURN_IF_ERROR(Reset(place, partition->end));
    }
    RETURN_IF_ERROR(engine::CheckCursor(partition, options_.isolation, *place.cursor));
    const Offset limit = engine::ReadLimit(core_, *partition.partition, options_.isolation);
    if (place.cursor->next < limit) {
      sources_.push_back(
          {&*place.cursor, place.stream(), place.id.topic, place.id.partition, limit});
      read_from_.emplace_back(&place, place.cursor->next);
    } else {
      obstacles.unsynced_records |=
          engine::NeedsSync(core_, *partition.partition, options_.isolation);
    }
  }
  return absl::OkStatus();
}

// A committed offset past the end must not stay in force: whoever started from it later, this
// consumer after Rewind() included, would pass the records that are polled meanwhile.
absl::Status LogConsumer::Reset(Place& place, Offset end) {
  const Offset position = places_.Reset(core_, place, options_);
  const state::Group* group = core_.state->groups().Find(options_.group);
  const state::GroupOffset* committed = group != nullptr ? group->Find(place.stream()) : nullptr;
  if (committed != nullptr && committed->offset > end && !group->IsPending(place.stream())) {
    if (assigned_ || core_.options.read_only) {  // It may only be looking at the group.
      place.rewinds.NoteDetour(committed->serial, position);
    } else {
      format::SetOffsets event = {std::nullopt, options_.group, OrderOf(options_.isolation)};
      event.offsets.emplace_back(place.stream(), position);
      RETURN_IF_ERROR(core_.journal->failure());
      RETURN_IF_ERROR(engine_->offsets.Write(std::move(event)));
    }
  }
  place.MoveTo(position);
  return absl::OkStatus();
}

absl::Status LogConsumer::CheckNotStuck() {
  if (!core_.has_failed()) return absl::OkStatus();
  const state::Group* group = core_.state->groups().Find(options_.group);
  // In commit order, a partition that waits for its position holds up all the others.
  const bool all_positioned = places_.AllPositioned();
  absl::Status status;
  for (const Place& place : places_.all()) {
    const state::Partition& partition = *core_.state->topics().Find(place.stream()).partition;
    if (!place.cursor) {
      if (group != nullptr && group->IsPending(place.stream())) status.Update(engine::Stuck(core_));
    } else if (place.cursor->next >= engine::ReadLimit(core_, partition, options_.isolation)) {
      status.Update(engine::CheckNotStuck(core_, partition, options_.isolation));
    } else if (options_.isolation != Isolation::kCommitOrder || all_positioned) {
      return absl::OkStatus();  // This partition still has records for it.
    }
  }
  return status;
}

absl::Status LogConsumer::ReadSources(Lock& lock, Records& records, int& failures) {
  const storage::View view = core_.Snapshot();
  lock.unlock();
  const absl::Status status =
      engine::Fetch(view, options_.isolation, options_.max_poll_records, records)
          .From(absl::MakeSpan(sources_));
  if (!status.ok()) return core_.CheckRetry(view, status, ++failures);
  failures = 0;
  for (std::size_t i = 0; i < sources_.size(); ++i) {
    auto& [place, from] = read_from_[i];
    if (place->cursor->next == from) continue;
    first_to_read_ = static_cast<std::size_t>(place - places_.all().data()) + 1;
    if (sources_[i].delivered) place->NoteDelivered();
  }
  return absl::OkStatus();
}

void LogConsumer::Wait(Lock& lock, os::Instant until, bool waits_for_offsets) {
  watcher_.streams.clear();
  for (const Place& place : places_.all()) watcher_.streams.push_back(place.stream());
  if (waits_for_offsets) watcher_.streams.push_back(engine::Watcher::kAnyEnd);
  member_.deadline = os::kNever;  // Waiting is polling.
  const absl::Cleanup stop_waiting = [&] {
    core_.visibility.Unwatch(watcher_);
    engine_->coordinator.NotePoll(member_, core_.clock().Now());
  };
  core_.visibility.Watch(watcher_);
  lock.unlock();
  core_.clock().Wait(watcher_.signal, until);
  lock.lock();
}

absl::Status LogConsumer::Seek(const TopicPartition& partition, Offset offset) {
  return OrOutOfMemory([&]() -> absl::Status {
    Lock lock;
    RETURN_IF_ERROR(Enter(lock, Access::kReadCached));
    return places_.Seek(partition, offset);
  });
}

absl::Status LogConsumer::Rewind() {
  return OrOutOfMemory([&]() -> absl::Status {
    Lock lock;
    RETURN_IF_ERROR(Enter(lock, Access::kRead));
    places_.Rewind();
    return places_.Position(core_, options_).status();
  });
}

absl::StatusOr<Offsets> LogConsumer::Positions() {
  return OrOutOfMemory([&]() -> absl::StatusOr<Offsets> {
    Lock lock;
    RETURN_IF_ERROR(Enter(lock, Access::kReadCached));
    RETURN_IF_ERROR(places_.Position(core_, options_).status());
    Offsets positions = places_.Positions();
    if (places_.TakeUnsynced()) core_.Acknowledge(lock).IgnoreError();
    return positions;
  });
}

absl::StatusOr<bool> LogConsumer::AtEnd() {
  return OrOutOfMemory([&]() -> absl::StatusOr<bool> {
    Lock lock;
    RETURN_IF_ERROR(Enter(lock, Access::kRead));
    if (!started_) return NothingToRead();
    RETURN_IF_ERROR(places_.Position(core_, options_).status());
    RETURN_IF_ERROR(CheckNotStuck());
    const auto at_end = [&](const Place& place) {
      const state::Partition& partition = *core_.state->topics().Find(place.stream()).partition;
      // Under kCommitOrder nothing of an open transaction is there to read before its commit.
      const Offset end = options_.isolation == Isolation::kCommitOrder
                             ? core_.visibility.Of(partition).end
                             : partition.end;
      return place.cursor && place.cursor->next == end;
    };
    const bool all_read =
        member_.standing != Standing::kEvicted && std::ranges::all_of(places_.all(), at_end);
    if (places_.TakeUnsynced()) RETURN_IF_ERROR(core_.Confirm(lock));
    return all_read;
  });
}

absl::Status LogConsumer::Commit() {
  absl::Status status = OrOutOfMemory([&] { return WriteOffsets(std::nullopt, nullptr); });
  if (ErrorOf(status) == Error::kTransactionAborted) places_.AcceptLoss();
  return status;
}

absl::Status LogConsumer::WriteOffsets(std::optional<TransactionId> transaction,
                                       const Offsets* offsets) {
  return core_.Intercept({engine::Request::Kind::kCommitOffsets, transaction, options_.group}, [&] {
    Lock lock;
    RETURN_IF_ERROR(Enter(lock, Access::kWrite));
    RETURN_IF_ERROR(CheckGroup());
    if (transaction) RETURN_IF_ERROR(CheckTransactable(options_));
    format::SetOffsets event = {transaction, options_.group, OrderOf(options_.isolation)};
    RETURN_IF_ERROR(places_.CheckCommit(options_.group, offsets));
    places_.ForEachOffset(offsets, [&](const Place& place, Offset offset) {
      event.offsets.emplace_back(place.stream(), offset);
    });
    RETURN_IF_ERROR(engine_->offsets.Write(std::move(event)));
    places_.NoteCommitted(offsets);
    return transaction ? absl::OkStatus() : core_.Acknowledge(lock);
  });
}

}  // namespace oncelog::embedded
