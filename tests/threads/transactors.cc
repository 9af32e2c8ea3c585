// Clients of transactions, through TransactionManager and through Producer.
#include <algorithm>
#include <map>
#include <string>
#include <vector>

#include "base/status.h"
#include "threads/async_calls.h"
#include "threads/clients.h"
#include "threads/require.h"

namespace oncelog::threads {
namespace {

// What a rival with the same id, a timeout or an operator can cause at any time.
const Errors kEnded = {Error::kFenced, Error::kTransactionAborted, Error::kInvalidState};

bool HasEnded(const absl::Status& status) {
  return std::ranges::find(kEnded, ErrorOf(status)) != kEnded.end();
}

std::string AnyTransactionalId(World& world) { return world.OneOf({"teller", "clerk", "cashier"}); }
Duration AnyTimeout(World& world) { return Duration(world.OneOf({2, 5, 60'000, 60'000, 60'000})); }

void NoteCommit(World& world, Unit& unit, const absl::Status& answer) {
  if (answer.ok()) {
    world.ledger.Stored(unit);
    unit.outcome_is_synced = unit.prepared;
    ++world.tally["commits"];
  } else if (ErrorOf(answer) != Error::kOutcomeUnknown && !unit.prepared) {
    world.ledger.Refused(unit);
  }
}

absl::Status Commit(Opening& opening, Unit& unit) {
  TransactionManager& manager = opening.log->transactions();
  opening.world.ledger.Submit(unit);
  absl::Status status;
  const auto note = [&](const absl::Status& answer) {
    NoteCommit(opening.world, unit, answer);
    status = answer;
  };
  const Errors expected = unit.prepared ? Errors() : kEnded;
  if (opening.world.dice.Percent(60)) {
    note(CALL_OR(expected, manager.Commit(*unit.transaction)));
  } else {
    const auto start = [&](auto done) { manager.CommitAsync(*unit.transaction, done); };
    AsyncCalls(opening).Make("CommitAsync()", expected, start, note);
  }
  return status;
}

absl::Status Abort(Opening& opening, Unit& unit) {
  unit.abort_asked = true;
  RETURN_IF_ERROR(CALL_OR(kEnded, opening.log->transactions().Abort(*unit.transaction)));
  opening.world.ledger.Refused(unit);
  return absl::OkStatus();
}

absl::Status Fill(Opening& opening, Unit& unit) {
  World& world = opening.world;
  TransactionManager& manager = opening.log->transactions();
  const TransactionId id = *unit.transaction;
  const int sender = world.ledger.NewSender();
  std::map<TopicPartition, Sequence> sequences;
  for (int left = 1 + world.dice.Below(3); left > 0; --left) {
    const TopicPartition partition = world.AnyPartitionOf(kOrders);
    Entry& entry = world.NewEntry(unit, partition, sender);
    const Sequence sequence = sequences[partition]++;
    ASSIGN_OR_RETURN(const Appended answer,
                     CALL_OR(kEnded, manager.Append(id, partition, sequence, {entry.record()})));
    world.ledger.Placed(entry, answer.first_offset.value_or(-1));
    opening.Pause();
  }
  unit.has_bookmark = world.dice.Percent(40);
  if (unit.has_bookmark)
    RETURN_IF_ERROR(CALL_OR(kEnded, manager.SetBookmark(id, unit.name(), "x")));
  unit.has_offsets = world.dice.Percent(30);
  if (!unit.has_offsets) return absl::OkStatus();
  return CALL_OR(kEnded, manager.AddOffsets(id, unit.name(), {{{kEvents, 0}, 0}}));
}

absl::Status TransactOnce(Opening& opening, ProducerIdentity producer) {
  World& world = opening.world;
  TransactionManager& manager = opening.log->transactions();
  ASSIGN_OR_RETURN(const TransactionId id, CALL_OR(kEnded, manager.Begin(producer)));
  Require(world.transaction_ids.insert(id).second, "a transaction id was issued twice");
  Unit& unit = world.ledger.NewUnit();
  unit.transaction = id;
  RETURN_IF_ERROR(Fill(opening, unit));
  if (world.dice.Percent(10)) return absl::CancelledError("it is left to its timeout");
  if (world.dice.Percent(30)) {
    RETURN_IF_ERROR(CALL_OR(kEnded, manager.Prepare(id)));
    unit.prepared = true;
    ++world.tally["transactions prepared"];
    if (world.dice.Percent(30)) return absl::CancelledError("the next opening will decide");
    opening.Pause();
  }
  RETURN_IF_ERROR(world.dice.Percent(75) ? Commit(opening, unit) : Abort(opening, unit));
  return CheckWatermarks(opening, unit.entries[0]->partition);
}

absl::Status TransactOnce(Opening& opening, Producer& producer) {
  World& world = opening.world;
  RETURN_IF_ERROR(CALL_OR(kEnded, producer.BeginTransaction()));
  Unit& unit = world.ledger.NewUnit();
  const int sender = world.ledger.NewSender();
  for (int left = 1 + world.dice.Below(3); left > 0; --left) {
    const Entry& entry = world.NewEntry(unit, world.AnyPartitionOf(kOrders), sender);
    RETURN_IF_ERROR(
        CALL_OR(kEnded, producer.Send(kOrders, entry.partition.partition, entry.record())));
    opening.Pause();
  }
  unit.has_bookmark = world.dice.Percent(40);
  if (unit.has_bookmark) RETURN_IF_ERROR(CALL_OR(kEnded, producer.SetBookmark(unit.name(), "x")));
  if (world.dice.Percent(15)) RETURN_IF_ERROR(CALL_OR(kEnded, producer.Flush()));
  if (world.dice.Percent(20)) return CALL_OR(kEnded, producer.AbortTransaction());
  world.ledger.Submit(unit);
  const absl::Status status = CALL_OR(kEnded, producer.CommitTransaction());
  NoteCommit(world, unit, status);
  return status;
}

// Whether some part of the transaction shows, if that can be asked.
absl::StatusOr<bool> Shows(Opening& opening, Unit& unit) {
  Log& log = *opening.log;
  if (unit.has_bookmark && opening.world.dice.Percent(70)) {
    ASSIGN_OR_RETURN(const auto value, CALL(log.Bookmark(unit.name())));
    return value.has_value();
  }
  if (unit.has_offsets && opening.world.dice.Percent(70)) {
    ASSIGN_OR_RETURN(const Offsets offsets, CALL(log.CommittedOffsets(unit.name())));
    return !offsets.empty();
  }
  if (!unit.transaction) return unit.acknowledged.tick != kNotYet;
  ASSIGN_OR_RETURN(const auto state, CALL(log.transactions().StateOf(*unit.transaction)));
  if (state == TransactionState::kAborted) opening.world.ledger.Refused(unit);
  if (state == TransactionState::kPrepared) unit.prepared = true;
  if (state == TransactionState::kCommitted && unit.prepared) unit.outcome_is_synced = true;
  if (state == TransactionState::kForgotten) return unit.acknowledged.tick != kNotYet;
  return state == TransactionState::kCommitted;
}

}  // namespace

absl::Status TransactByManager(Opening& opening, int steps) {
  const std::string id = AnyTransactionalId(opening.world);
  const TransactionOptions options = {.timeout = AnyTimeout(opening.world)};
  for (int step = 0; step < steps; step += 2) {
    ASSIGN_OR_RETURN(const auto producer, CALL(opening.log->transactions().Init(id, options)));
    absl::Status status = TransactOnce(opening, producer);
    for (; status.ok() && step + 2 < steps; step += 2) status = TransactOnce(opening, producer);
    if (!HasEnded(status)) return status;
    ++opening.world.tally["transactions fenced or timed out"];
  }
  return absl::OkStatus();
}

absl::Status TransactByProducer(Opening& opening, int steps) {
  World& world = opening.world;
  const ProducerOptions options = {.transactional_id = AnyTransactionalId(world),
                                   .transaction_timeout = AnyTimeout(world),
                                   .call_timeout = Duration(20),
                                   .linger = Duration(world.OneOf({0, 1, 5}))};
  ASSIGN_OR_RETURN(const auto producer, CALL(opening.log->NewProducer(options)));
  RETURN_IF_ERROR(CALL(producer->InitTransactions()));
  for (int step = 0; step < steps; step += 2) {
    const absl::Status status = TransactOnce(opening, *producer);
    const bool doomed = ErrorOf(status) == Error::kTransactionAborted;
    RETURN_IF_ERROR(doomed ? CALL_OR(kEnded, producer->AbortTransaction()) : status);
  }
  return absl::OkStatus();
}

absl::Status WatchTransactions(Opening& opening, int steps) {
  World& world = opening.world;
  for (int step = 0; step < 2 * steps; ++step) {
    // The newest whose commit is under way, as its answer is the most likely to come too early.
    Unit* watched = nullptr;
    for (Unit& unit : world.ledger.units()) {
      const bool askable = unit.transaction || unit.has_bookmark;
      const bool better = watched == nullptr || watched->fate != Unit::Fate::kInDoubt ||
                          unit.fate == Unit::Fate::kInDoubt;
      if (askable && better) watched = &unit;
    }
    if (watched != nullptr) {
      const bool acknowledged = watched->acknowledged.tick != kNotYet;
      ASSIGN_OR_RETURN(const bool shows, Shows(opening, *watched));
      Require(shows || !acknowledged, "the committed unit %d does not show", watched->number);
      if (shows) world.ledger.Stored(*watched);
    }
    opening.Step();
    test::SleepFor(Duration(world.dice.Below(2)));
    os::Yield();
  }
  return absl::OkStatus();
}

absl::Status DecidePrepared(Opening& opening) {
  const std::vector<TransactionInfo> open = opening.log->transactions().ListOpen();
  std::size_t known = 0;
  for (Unit& unit : opening.world.ledger.units()) {
    if (!unit.transaction) continue;
    const auto info = std::ranges::find(open, *unit.transaction, &TransactionInfo::id);
    if (info == open.end()) {
      const bool decided = unit.abort_asked || unit.fate != Unit::Fate::kUncommitted;
      Require(!unit.prepared || decided, "the prepared unit %d is gone", unit.number);
      // Nothing but a commit can have ended it.
      if (unit.prepared && !unit.abort_asked) NoteCommit(opening.world, unit, absl::OkStatus());
      continue;
    }
    ++known;
    ++opening.world.tally["prepared transactions recovered"];
    Require(info->state == TransactionState::kPrepared, "unit %d is still open", unit.number);
    Require(unit.fate != Unit::Fate::kRefused, "the aborted unit %d is open again", unit.number);
    opening.world.ledger.Lost(unit);
    unit.prepared = true;
    RETURN_IF_ERROR(opening.world.dice.Percent(50) ? Commit(opening, unit) : Abort(opening, unit));
  }
  Require(known == open.size(), "a transaction that nobody prepared is still open");
  return absl::OkStatus();
}

}  // namespace oncelog::threads
