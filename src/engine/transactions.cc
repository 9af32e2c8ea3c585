#include "engine/transactions.h"

#include <algorithm>

#include "base/checks.h"
#include "base/formatted.h"
#include "base/ids.h"
#include "base/shortage.h"
#include "oncelog/limits.h"
#include "state/rules.h"

namespace oncelog::engine {

using format::Outcome;

absl::StatusOr<ProducerIdentity> Transactions::Init(std::string_view transactional_id,
                                                    Duration timeout) {
  RETURN_IF_ERROR(CheckName(transactional_id, "transactional id"));
  RETURN_IF_ERROR(CheckPositive(timeout, "a transaction's timeout"));
  ProducerIdentity producer = {};
  RETURN_IF_ERROR(core_.Intercept({Request::Kind::kInit}, [&]() -> absl::Status {
    ASSIGN_OR_RETURN(producer, TakeOver(transactional_id, timeout));
    return absl::OkStatus();
  }));
  return producer;
}

absl::StatusOr<ProducerIdentity> Transactions::TakeOver(std::string_view transactional_id,
                                                        Duration timeout) {
  Lock lock;
  RETURN_IF_ERROR(ids_.Enter(lock));
  const state::Transactions& known = core_.state->transactions();
  const std::optional<ProducerId> id = known.ProducerOf(transactional_id);
  absl::Span<const TransactionId> fenced;
  const std::optional<TransactionId> open = id ? known.FindHolder(*id)->open : std::nullopt;
  if (!id) {
    RETURN_IF_ERROR(CheckLimit(known.holders().size() + 1, limits::kTransactionalIds,
                               "transactional ids", "reuse ids, or let them expire sooner"));
  } else if (open) {
    Expire(*open, core_.clock().Now());
    if (running_.contains(*open)) fenced = {&*open, 1};
  }
  const ProducerIdentity producer = {id.value_or(ProducerId{ids_.next()}), Epoch{ids_.next()}};
  RETURN_IF_ERROR(AbortFor(format::InitHolder{std::string(transactional_id), producer, timeout,
                                              core_.clock().WallTime()},
                           fenced, Outcome::kFenced));
  RETURN_IF_ERROR(core_.Acknowledge(lock));
  return producer;
}

absl::Status Transactions::CheckHolder(ProducerIdentity producer) const {
  const state::Holder* holder = core_.state->transactions().FindHolder(producer.id);
  if (holder != nullptr && holder->epoch == producer.epoch) {
    return holder->is_fenced() ? state::FencedProducer(producer) : absl::OkStatus();
  }
  if (holder != nullptr && holder->epoch > producer.epoch) return state::FencedProducer(producer);
  if (holder == nullptr ? !core_.state->IsRegistered(producer)
                        : ids_.WasLost(NumberOf(producer.epoch))) {
    return state::UnknownProducer(producer);
  }
  return Fail(
      Error::kInvalidState,
      "producer %d with epoch %d did not come from TransactionManager::Init(); use one that did",
      NumberOf(producer.id), NumberOf(producer.epoch));
}

absl::StatusOr<TransactionId> Transactions::Begin(ProducerIdentity producer) {
  TransactionId id = {};
  RETURN_IF_ERROR(core_.Intercept({Request::Kind::kBegin}, [&]() -> absl::Status {
    Lock lock;
    RETURN_IF_ERROR(ids_.Enter(lock));
    RETURN_IF_ERROR(CheckHolder(producer));
    const state::Transactions& known = core_.state->transactions();
    const state::Holder& holder = *known.FindHolder(producer.id);
    const os::Instant now = core_.clock().Now();
    if (holder.open) Expire(*holder.open, now);
    if (holder.open) {
      return Fail(Error::kInvalidState,
                  "transactional id %s still has transaction %d; commit or abort that first",
                  Quoted(holder.transactional_id), NumberOf(*holder.open));
    }
    RETURN_IF_ERROR(CheckLimit(known.open().size() + 1, limits::kOpenTransactions,
                               "open transactions", "end some first"));
    id = TransactionId{ids_.next()};
    running_.MakeRoom();
    RETURN_IF_ERROR(core_.Write(format::Begin{id, producer.id, core_.clock().WallTime()}));
    const os::Instant deadline = os::After(now, holder.timeout);
    core_.alarm(Job::kTimers).WakeBy(deadline);
    return core_.Indivisibly([&] {
      running_[id] = {now, deadline};
      by_deadline_.emplace(deadline, id);
      return absl::OkStatus();
    });
  }));
  return id;
}

absl::StatusOr<std::optional<TransactionId>> Transactions::OpenOf(ProducerIdentity producer) {
  Lock lock;
  RETURN_IF_ERROR(core_.Enter(lock, Access::kRead));
  RETURN_IF_ERROR(CheckHolder(producer));
  const auto open = core_.state->transactions().FindHolder(producer.id)->open;
  return open && running_.contains(*open) ? open : std::nullopt;
}

std::optional<Outcome> Transactions::OutcomeOf(TransactionId id) const {
  if (const auto outcome = core_.state->transactions().OutcomeOf(id)) return outcome;
  if (ids_.WasLost(NumberOf(id))) return Outcome::kRestarted;
  return std::nullopt;
}

std::optional<Outcome> Transactions::Expire(TransactionId id, os::Instant now) {
  const auto found = running_.find(id);
  if (found == running_.end() || found->second.deadline > now) return std::nullopt;
  const Outcome outcome =
      found->second.deadline == kRecovered ? Outcome::kRestarted : Outcome::kTimedOut;
  const state::Transactions& known = core_.state->transactions();
  const std::string& name = known.FindHolder(known.FindOpen(id)->producer)->transactional_id;
  if (End(id, outcome).ok()) {
    core_.Tell(Severity::kWarning,
               Formatted("aborted transaction %d of %s, which %s", NumberOf(id), Quoted(name),
                         outcome == Outcome::kTimedOut ? "timed out" : "a restart left open"));
    if (core_.awaits_sync) core_.alarm(Job::kSync).Wake();
  }
  return outcome;
}

absl::Status Transactions::CheckWritable(TransactionId id) {
  const auto found = running_.find(id);
  if (found != running_.end()) {
    const os::Instant now = core_.clock().Now();
    return now < found->second.deadline ? absl::OkStatus() : state::EndedError(id, Expire(id, now));
  }
  if (core_.state->transactions().FindOpen(id) == nullptr) {
    return state::EndedError(id, OutcomeOf(id));
  }
  return Fail(Error::kInvalidState, "transaction %d is prepared; commit or abort it", NumberOf(id));
}

absl::Status Transactions::End(TransactionId id, Outcome outcome) {
  RETURN_IF_ERROR(core_.Write(core_.state->DecideEnd(id, outcome, core_.clock().WallTime())));
  ClearDeadline(id);
  return absl::OkStatus();
}

absl::Status Transactions::AbortFor(const format::Event& reason,
                                    absl::Span<const TransactionId> ids, Outcome outcome) {
  if (ids.empty()) return core_.Write(reason);
  std::size_t bytes = 0;
  for (const TransactionId id : ids) {
    const std::size_t markers = core_.state->transactions().FindOpen(id)->first_offsets.size();
    bytes += format::Frame::kMaxOverhead + format::End::MostBytes(markers);
  }
  RETURN_IF_ERROR(core_.MakeRoomFor(reason, bytes));
  core_.state->MakeRoomFor(reason);
  core_.state->MakeRoomForEnds(ids.size());
  RETURN_IF_ERROR(End(ids.front(), outcome));
  return core_.Indivisibly([&] {
    const Timestamp now = core_.clock().WallTime();
    for (const TransactionId id : ids.subspan(1)) {
      RETURN_IF_ERROR(core_.WriteSequel(core_.state->DecideEnd(id, outcome, now)));
      ClearDeadline(id);
    }
    return core_.WriteSequel(reason);
  });
}

void Transactions::ClearDeadline(TransactionId id) {
  if (const auto entry = running_.extract(id)) by_deadline_.erase({entry.mapped().deadline, id});
}

absl::Status Transactions::SetBookmark(TransactionId id, std::string_view name,
                                       std::string_view value) {
  RETURN_IF_ERROR(CheckName(name, "bookmark's name"));
  RETURN_IF_ERROR(CheckLimit(value.size(), limits::kBookmarkBytes, "bytes in a bookmark",
                             "keep larger state in a compacted topic"));
  Lock lock;
  RETURN_IF_ERROR(core_.Enter(lock, Access::kWrite));
  RETURN_IF_ERROR(CheckWritable(id));
  RETURN_IF_ERROR(core_.state->CheckRoomForBookmark(id, name));
  return core_.Write(format::SetBookmark{id, std::string(name), std::string(value)});
}

absl::Status Transactions::Prepare(TransactionId id) {
  return core_.Intercept({Request::Kind::kPrepare, id}, [&] {
    Lock lock;
    RETURN_IF_ERROR(core_.Enter(lock, Access::kWrite));
    const state::Transaction* open = core_.state->transactions().FindOpen(id);
    if (open == nullptr || !open->prepared) {
      RETURN_IF_ERROR(CheckWritable(id));
      RETURN_IF_ERROR(core_.Write(format::Prepare{id}));
      ClearDeadline(id);
    }
    return core_.Sync(lock, core_.end());
  });
}

absl::Status Transactions::Decide(TransactionId id, Outcome wanted, bool& sync) {
  std::optional<Outcome> outcome = Expire(id, core_.clock().Now());
  const state::Transaction* open = core_.state->transactions().FindOpen(id);
  if (open != nullptr && (!outcome || wanted != Outcome::kCommitted)) {
    const bool prepared = open->prepared;
    RETURN_IF_ERROR(End(id, wanted));
    sync = prepared || core_.awaits_sync;
    return absl::OkStatus();
  }
  // It may have been prepared, and its end may still be on the way to the disk.
  sync = true;
  if (!outcome) outcome = OutcomeOf(id);
  if (outcome && (*outcome == Outcome::kCommitted) == (wanted == Outcome::kCommitted)) {
    return absl::OkStatus();
  }
  return state::EndedError(id, outcome);
}

absl::Status Transactions::Finish(TransactionId id, Outcome wanted) {
  Lock lock;
  RETURN_IF_ERROR(core_.Enter(lock, Access::kWrite));
  bool sync = false;
  absl::Status answer = Decide(id, wanted, sync);
  if (sync) RETURN_IF_ERROR(core_.Sync(lock, core_.end()));
  return answer;
}

absl::Status Transactions::Commit(TransactionId id) {
  return core_.Intercept({Request::Kind::kCommit, id},
                         [&] { return Finish(id, Outcome::kCommitted); });
}

absl::Status Transactions::Abort(TransactionId id) {
  return core_.Intercept({Request::Kind::kAbort, id},
                         [&] { return Finish(id, Outcome::kAborted); });
}

void Transactions::CommitAsync(TransactionId id, StatusCallback done) {
  if (!done) done = [](const absl::Status&) {};
  const auto commit = [&] {
    Lock lock;
    RETURN_IF_ERROR(core_.Enter(lock, Access::kWrite));
    if (core_.awaits_sync) RETURN_IF_ERROR(completions_.CheckRoom());
    completions_.ReserveSlot();  // A prepared transaction's commit waits in either mode.
    bool sync = false;
    absl::Status answer = Decide(id, Outcome::kCommitted, sync);
    // Of the refusals, only an abort after Prepare() could be undone by a crash.
    if (!sync || (!answer.ok() && OutcomeOf(id) != Outcome::kAborted)) return answer;
    if (core_.journal->durable() == core_.end() || core_.environment.interceptor) {
      RETURN_IF_ERROR(core_.Sync(lock, core_.end()));
    } else {
      completions_.Add(std::exchange(done, nullptr), answer);
    }
    return answer;
  };
  const absl::Status told =
      OrOutOfMemory([&] { return core_.Intercept({Request::Kind::kCommit, id}, commit); });
  if (done) done(told);
}

bool Transactions::TwoPhaseIsUnsynced() const {
  return core_.journal && core_.journal->durable() < core_.two_phase_end;
}

absl::StatusOr<TransactionState> Transactions::StateOf(TransactionId id) {
  Lock lock;
  RETURN_IF_ERROR(core_.Enter(lock, Access::kRead));
  std::optional<Outcome> outcome = Expire(id, core_.clock().Now());
  const state::Transaction* open = core_.state->transactions().FindOpen(id);
  TransactionState found = TransactionState::kForgotten;
  if (open != nullptr && !outcome) {
    found = open->prepared ? TransactionState::kPrepared : TransactionState::kOpen;
  } else if (outcome || (outcome = OutcomeOf(id))) {
    found =
        outcome == Outcome::kCommitted ? TransactionState::kCommitted : TransactionState::kAborted;
  }
  if (found == TransactionState::kOpen) return found;
  const absl::Status status =
      TwoPhaseIsUnsynced() ? core_.Sync(lock, core_.end()) : core_.Acknowledge(lock);
  if (!status.ok()) return Core::Unconfirmed(status);
  return found;
}

std::vector<TransactionInfo> Transactions::ListOpen() {
  std::vector<TransactionInfo> list;
  Lock lock;
  if (!core_.Enter(lock, Access::kRead).ok() && !core_.Enter(lock, Access::kReadCached).ok()) {
    return list;
  }
  const state::Transactions& known = core_.state->transactions();
  for (const auto& [id, open] : known.open()) {
    list.push_back({id, known.FindHolder(open.producer)->transactional_id,
                    open.prepared ? TransactionState::kPrepared : TransactionState::kOpen,
                    open.started});
    std::vector<TopicPartition>& partitions = list.back().partitions;
    for (const auto& [stream, first] : open.first_offsets) {
      partitions.push_back(core_.state->topics().Find(stream).id());
    }
    std::sort(partitions.begin(), partitions.end());
  }
  // Any other transaction that a power cut brings back is aborted, and so stays off the list.
  if (TwoPhaseIsUnsynced()) core_.Sync(lock, core_.two_phase_end).IgnoreError();
  return list;
}

absl::StatusOr<os::Instant> Transactions::AbortOverdue(os::Instant now) {
  Lock lock;
  RETURN_IF_ERROR(core_.Enter(lock, Access::kWrite));
  const Position before = core_.end();
  while (!by_deadline_.empty() && by_deadline_.begin()->first <= now) {
    const TransactionId id = by_deadline_.begin()->second;
    const Outcome outcome = Expire(id, now).value_or(Outcome::kTimedOut);
    if (running_.contains(id)) RETURN_IF_ERROR(End(id, outcome));
  }
  const os::Instant next = by_deadline_.empty() ? os::kNever : by_deadline_.begin()->first;
  if (core_.end() != before) RETURN_IF_ERROR(core_.Acknowledge(lock));
  return next;
}

std::optional<Duration> Transactions::OldestAge() const {
  const auto& open = core_.state->transactions().open();
  if (open.empty()) return std::nullopt;
  const auto found = running_.find(open.begin()->first);
  if (found != running_.end() && found->second.begun != kRecovered) {
    return std::chrono::duration_cast<Duration>(core_.clock().Now() - found->second.begun);
  }
  const Timestamp now = std::max(core_.clock().WallTime(), Timestamp());
  return now - std::clamp(open.begin()->second.started, Timestamp(), now);
}

void Transactions::DoomRecovered() {
  for (const auto& [id, open] : core_.state->transactions().open()) {
    if (open.prepared) continue;
    running_[id] = {kRecovered, kRecovered};
    by_deadline_.emplace(kRecovered, id);
  }
}

}  // namespace oncelog::engine
