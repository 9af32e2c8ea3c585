#include "engine/write/transactions.h"

#include <algorithm>
#include <string>

#include "base/checks.h"
#include "base/ids.h"
#include "engine/slices.h"
#include "oncelog/limits.h"
#include "state/rules.h"

namespace oncelog::engine {
namespace {

using format::Outcome;

// How a transaction that is not open has ended. None if it is forgotten.
std::optional<Outcome> OutcomeOf(ReadAccess& log, TransactionId id) {
  const std::optional<Outcome> outcome = log.state().transactions().OutcomeOf(id);
  // A crash could undo a commit, or the abort of a prepared transaction. Recovery would abort any
  // other again.
  if (outcome == Outcome::kCommitted || outcome == Outcome::kAborted) {
    log.RequireAcknowledged();
    log.RequireTwoPhaseSynced();
  }
  return !outcome && log.WasLost(NumberOf(id)) ? Outcome::kRestarted : outcome;
}

absl::Status WriteEnd(WriteAccess& log, TransactionId id, Outcome outcome) {
  return log.Write(log.state().DecideEnd(id, outcome, log.context().clock().WallTime()));
}

Outcome WhyOverdue(const ReadAccess& log, TransactionId id) {
  const bool is_recovered = log.deadlines().Find(id)->deadline == Deadlines::kRecovered;
  return is_recovered ? Outcome::kRestarted : Outcome::kTimedOut;
}

absl::Status WriteTimeout(WriteAccess& log, TransactionId id) {
  const Outcome outcome = WhyOverdue(log, id);
  const state::Transactions& known = log.state().transactions();
  const std::string& name = known.FindHolder(known.FindOpen(id)->producer)->transactional_id;
  RETURN_IF_ERROR(WriteEnd(log, id, outcome));
  // It holds up readers until it is acknowledged.
  if (const Position end = log.unacknowledged_end()) log.context().RequestSync(end);
  log.Report(Severity::kWarning, "aborted transaction %d of %s, which %s", NumberOf(id),
             Quoted(name), outcome == Outcome::kTimedOut ? "timed out" : "a restart left open");
  return absl::OkStatus();
}

// Aborts it if it is overdue, and says how. A full disk may leave it open, yet it never commits.
std::optional<Outcome> Expire(WriteAccess& log, TransactionId id) {
  const Deadlines::Lifetime* lifetime = log.deadlines().Find(id);
  if (lifetime == nullptr || lifetime->deadline > log.context().clock().Now()) return std::nullopt;
  const Outcome outcome = WhyOverdue(log, id);
  WriteTimeout(log, id).IgnoreError();  // If it has asked for a retry, the store still makes that.
  return outcome;
}

absl::StatusOr<ProducerIdentity> TakeOver(WriteAccess& log, std::string_view transactional_id,
                                          Duration timeout) {
  ASSIGN_OR_RETURN(const std::int64_t next, log.NextId());
  const state::Transactions& known = log.state().transactions();
  const std::optional<ProducerId> id = known.ProducerOf(transactional_id);
  absl::Span<const TransactionId> fenced;
  const std::optional<TransactionId> open = id ? known.FindHolder(*id)->open : std::nullopt;
  if (!id) {
    RETURN_IF_ERROR(CheckLimit(known.holders().size() + 1, limits::kTransactionalIds,
                               "transactional ids", "reuse ids, or let them expire sooner"));
  } else if (open) {
    Expire(log, *open);
    if (log.deadlines().Find(*open) != nullptr) fenced = {&*open, 1};
  }
  const ProducerIdentity producer = {id.value_or(ProducerId{next}), Epoch{next}};
  RETURN_IF_ERROR(log.AbortFor(format::InitHolder{std::string(transactional_id), producer, timeout,
                                                  log.context().clock().WallTime()},
                               fenced, Outcome::kFenced));
  return producer;
}

absl::StatusOr<TransactionId> WriteBegin(WriteAccess& log, ProducerIdentity producer) {
  log.MarkProvisional();
  RETURN_IF_ERROR(CheckHolder(log, producer));
  const state::Transactions& known = log.state().transactions();
  const state::Holder& holder = *known.FindHolder(producer.id);
  if (holder.open) Expire(log, *holder.open);
  if (holder.open) {
    return Fail(Error::kInvalidState,
                "transactional id %s still has transaction %d; commit or abort that first",
                Quoted(holder.transactional_id), NumberOf(*holder.open));
  }
  RETURN_IF_ERROR(CheckLimit(known.open().size() + 1, limits::kOpenTransactions,
                             "open transactions", "end some first"));
  ASSIGN_OR_RETURN(const std::int64_t next, log.NextSafeId());
  const TransactionId id{next};
  RETURN_IF_ERROR(log.Write(format::Begin{id, producer.id, log.context().clock().WallTime()}));
  return id;
}

// Ends the transaction as `wanted`, or finds that it has ended so already.
absl::Status Decide(WriteAccess& log, TransactionId id, Outcome wanted) {
  std::optional<Outcome> outcome = Expire(log, id);
  const bool is_open = log.state().transactions().FindOpen(id) != nullptr;
  if (is_open && (!outcome || wanted != Outcome::kCommitted)) return WriteEnd(log, id, wanted);
  if (!outcome) outcome = OutcomeOf(log, id);
  const bool as_wanted =
      outcome && (*outcome == Outcome::kCommitted) == (wanted == Outcome::kCommitted);
  return as_wanted ? absl::OkStatus() : state::EndedError(id, outcome);
}

absl::Status Finish(Store& store, const Request& request, Outcome wanted) {
  const auto finish = [&](WriteAccess& log) {
    absl::Status status = Decide(log, *request.transaction, wanted);
    // A caller who is told that it has ended finds that readers have passed it.
    if (ErrorOf(status) != Error::kDiskFull && !IsShortage(status)) log.RequireAcknowledged();
    return status;
  };
  return store.Perform(request, finish);
}

absl::StatusOr<TransactionState> FindState(ReadAccess& log, TransactionId id) {
  std::optional<Outcome> outcome = log.writable() ? Expire(*log.writable(), id) : std::nullopt;
  const state::Transaction* open = outcome ? nullptr : log.state().transactions().FindOpen(id);
  if (open != nullptr && !open->prepared) {
    log.MarkProvisional();
    return TransactionState::kOpen;
  }
  log.RequireTwoPhaseSynced();
  if (open != nullptr) return TransactionState::kPrepared;
  if (!outcome) outcome = OutcomeOf(log, id);
  if (!outcome) return TransactionState::kForgotten;
  return outcome == Outcome::kCommitted ? TransactionState::kCommitted : TransactionState::kAborted;
}

std::vector<TransactionInfo> DescribeOpen(const state::State& state) {
  std::vector<TransactionInfo> list;
  const state::Transactions& known = state.transactions();
  for (const auto& [id, open] : known.open()) {
    list.push_back({id, known.FindHolder(open.producer)->transactional_id,
                    open.prepared ? TransactionState::kPrepared : TransactionState::kOpen,
                    open.started});
    std::vector<TopicPartition>& partitions = list.back().partitions;
    for (const auto& [stream, first] : open.first_offsets) {
      partitions.push_back(state.topics().Find(stream).id());
    }
    std::sort(partitions.begin(), partitions.end());
  }
  return list;
}

}  // namespace

absl::StatusOr<ProducerIdentity> InitHolder(Store& store, std::string_view transactional_id,
                                            Duration timeout) {
  RETURN_IF_ERROR(OrOutOfMemory([&] { return CheckName(transactional_id, "transactional id"); }));
  RETURN_IF_ERROR(CheckPositive(timeout, "a transaction's timeout"));
  return store.Perform({Request::Kind::kInit, {}, transactional_id}, TakeOver, transactional_id,
                       timeout);
}

absl::StatusOr<TransactionId> Begin(Store& store, ProducerIdentity producer) {
  return store.Perform({Request::Kind::kBegin}, WriteBegin, producer);
}

absl::Status SetBookmark(Store& store, TransactionId id, std::string_view name,
                         std::string_view value) {
  const auto set = [&](WriteAccess& log) {
    log.MarkProvisional();
    RETURN_IF_ERROR(CheckName(name, "bookmark's name"));
    RETURN_IF_ERROR(CheckLimit(value.size(), limits::kBookmarkBytes, "bytes in a bookmark",
                               "keep larger state in a compacted topic"));
    RETURN_IF_ERROR(CheckWritable(log, id));
    RETURN_IF_ERROR(log.state().CheckRoomForBookmark(id, name));
    return log.Write(format::SetBookmark{id, std::string(name), std::string(value)});
  };
  store.context().Tell({.bookmark = name, .value = value});
  return store.Change(set).Await();
}

absl::Status Prepare(Store& store, TransactionId id) {
  const auto prepare = [&](WriteAccess& log) {
    const state::Transaction* open = log.state().transactions().FindOpen(id);
    if (open == nullptr || !open->prepared) {
      RETURN_IF_ERROR(CheckWritable(log, id));
      RETURN_IF_ERROR(log.Write(format::Prepare{id}));
    }
    log.RequireTwoPhaseSynced();
    return absl::OkStatus();
  };
  return store.Perform({Request::Kind::kPrepare, id}, prepare);
}

absl::Status Commit(Store& store, TransactionId id) {
  return Finish(store, {Request::Kind::kCommit, id}, Outcome::kCommitted);
}

void CommitAsync(Store& store, TransactionId id, Callback<absl::Status> done) {
  store.Async<WriteAccess>([&](WriteAccess& log) { return Decide(log, id, Outcome::kCommitted); },
                           std::move(done), Request{Request::Kind::kCommit, id});
}

absl::Status Abort(Store& store, TransactionId id) {
  return Finish(store, {Request::Kind::kAbort, id}, Outcome::kAborted);
}

absl::Status AbortUnlessPrepared(Store& store, TransactionId id) {
  const auto abort = [&](WriteAccess& log) {
    const state::Transaction* open = log.state().transactions().FindOpen(id);
    if (open == nullptr || !open->prepared) return Decide(log, id, Outcome::kAborted);
    return Fail(Error::kInvalidState,
                "transaction %d is prepared, so only its owner knows which way it must go; leave "
                "it to that, or find out and decide it",
                NumberOf(id));
  };
  return store.Change(abort).Await();
}

absl::StatusOr<TransactionState> StateOf(Store& store, TransactionId id) {
  return store.Query(FindState, id).Await();
}

// It has no way to report an error, so it gives what it knows.
std::vector<TransactionInfo> ListOpen(Store& store) {
  store.CatchUp().IgnoreError();
  std::vector<TransactionInfo> list;
  const absl::Status status = store.Peek([&](ReadAccess& log) {
    list = DescribeOpen(log.state());
    // Any other transaction that a power cut brings back is aborted, and so stays off the list.
    log.RequireTwoPhaseSynced();
  });
  if (status == OutOfMemory()) ThrowBadAlloc();
  return list;
}

absl::StatusOr<std::optional<TransactionId>> OpenOf(Store& store, ProducerIdentity producer) {
  return store.Peek([&](ReadAccess& log) -> absl::StatusOr<std::optional<TransactionId>> {
    RETURN_IF_ERROR(CheckHolder(log, producer));
    const auto open = log.state().transactions().FindHolder(producer.id)->open;
    return open && log.deadlines().Find(*open) != nullptr ? open : std::nullopt;
  });
}

absl::StatusOr<os::Instant> AbortOverdue(Store& store, os::Instant now) {
  // None if more are overdue.
  const auto abort_some = [&](WriteAccess& log) -> absl::StatusOr<std::optional<os::Instant>> {
    for (std::size_t done = 0; const auto id = log.deadlines().FirstOverdue(now); ++done) {
      if (done == kSlice) return std::nullopt;
      RETURN_IF_ERROR(WriteTimeout(log, *id));
      if (!log.deadlines().FirstOverdue(now)) log.RequireAcknowledged();
    }
    return log.deadlines().next();
  };
  while (true) {
    ASSIGN_OR_RETURN(const std::optional<os::Instant> next, store.Upkeep(abort_some));
    if (next) return *next;
  }
}

absl::Status CheckHolder(const ReadAccess& log, ProducerIdentity producer) {
  const state::Holder* holder = log.state().transactions().FindHolder(producer.id);
  if (holder != nullptr && holder->epoch == producer.epoch) {
    return holder->is_fenced() ? state::FencedProducer(producer) : absl::OkStatus();
  }
  if (holder != nullptr && holder->epoch > producer.epoch) return state::FencedProducer(producer);
  if (holder == nullptr ? !log.state().IsRegistered(producer)
                        : log.WasLost(NumberOf(producer.epoch))) {
    return state::UnknownProducer(producer);
  }
  return Fail(
      Error::kInvalidState,
      "producer %d with epoch %d did not come from TransactionManager::Init(); use one that did",
      NumberOf(producer.id), NumberOf(producer.epoch));
}

absl::Status CheckWritable(WriteAccess& log, TransactionId id) {
  if (const Deadlines::Lifetime* lifetime = log.deadlines().Find(id)) {
    const bool in_time = log.context().clock().Now() < lifetime->deadline;
    return in_time ? absl::OkStatus() : state::EndedError(id, Expire(log, id));
  }
  if (log.state().transactions().FindOpen(id) == nullptr) {
    return state::EndedError(id, OutcomeOf(log, id));
  }
  return Fail(Error::kInvalidState, "transaction %d is prepared; commit or abort it", NumberOf(id));
}

}  // namespace oncelog::engine
