// A History's calls on transactions and groups, each with the answer that the contract demands.
#include <algorithm>

#include "crash/history.h"

namespace oncelog::crash {
namespace {

// Each transactional id has its own.
Duration TimeoutOf(const std::string& owner) {
  return owner.back() == '0' ? std::chrono::hours(30) : std::chrono::seconds(60);
}

}  // namespace

std::optional<TransactionId> History::AnyTransaction(bool undecided) {
  std::vector<TransactionId> ids;
  for (const auto& [id, transaction] : model_.transactions) {
    if (transaction.undecided() == undecided) ids.push_back(id);
  }
  if (ids.empty()) return std::nullopt;
  // Of those that have ended, the recent ones have more to go wrong.
  return ids[ids.size() - 1 - dice_.Below(std::min<std::size_t>(ids.size(), 6))];
}

void History::InitTransactions() {
  const std::string owner = AnyName("owner", 3);
  const auto result = log().transactions().Init(owner, {.timeout = TimeoutOf(owner)});
  const ProducerIdentity identity = result.value_or(ProducerIdentity());
  if (result.ok()) {
    Require(identities_.emplace(identity.id, identity.epoch).second, "an epoch was issued twice");
  }
  if (!Settle(Say("Init", owner, identity), result.status(), Error::kNone, Promise::kDurable,
              [=](Model& model) {
                const auto id = model.UndecidedOf(owner);
                if (id && model.transactions.at(*id).state == TransactionState::kOpen) {
                  model.End(*id, TransactionState::kAborted);
                }
              })) {
    return FinishIfHalfDone(result.status());
  }
  if (owners_.contains(owner)) fenced_.push_back(owners_.at(owner));
  owners_[owner] = {identity, model_.now};
}

void History::Begin() {
  const auto* holder = AnyOf(owners_);
  if (holder == nullptr) return InitTransactions();
  const std::string owner = holder->first;
  const bool busy = model_.UndecidedOf(owner).has_value();
  if (busy && dice_.Percent(80)) return dice_.Percent(40) ? InitTransactions() : EndTransaction();
  const auto result = log().transactions().Begin(holder->second.identity);
  if (ErrorOf(result.status()) == Error::kUnknownProducer && !busy &&
      model_.MayHaveExpired(holder->second.used)) {
    ++tally_["expired transactional ids"];
    owners_.erase(owner);
    return;
  }
  const TransactionId id = result.value_or(TransactionId{-1});
  if (result.ok()) {
    Require(std::ranges::count(issued_.transactions, id) == 0, "a transaction id was issued twice");
    issued_.transactions.push_back(id);
  }
  const os::Instant deadline = rig_.clock->Now() + TimeoutOf(owner);
  Settle(Say("Begin", owner, id), result.status(), ErrorIf(busy, Error::kInvalidState),
         Promise::kNothing, [=, known = result.ok()](Model& model) {
           model.last_begun.erase(owner);
           if (!known) return;
           model.last_begun[owner] = id;
           model.transactions[id] = {.owner = owner, .begun = model.now, .deadline = deadline};
         });
}

void History::AppendInTransaction() {
  const std::optional<TransactionId> id = AnyTransaction(/*undecided=*/true);
  if (!id) return Begin();
  const Model::Transaction& transaction = model_.transactions.at(*id);
  const bool prepared = transaction.state == TransactionState::kPrepared;
  if (prepared && dice_.Percent(80)) return Begin();
  const TopicPartition partition = AnyPartition();
  const auto sent = transaction.batches.find(partition);
  const bool first = sent == transaction.batches.end();
  const bool retry = !first && dice_.Percent(20);
  const Model::Batch batch =
      retry ? sent->second.back() : NewBatch(first ? Model::Batches() : sent->second);
  const Appended wanted = {retry ? batch.offset : model_.At(partition).end, retry};
  const auto result =
      log().transactions().Append(*id, partition, batch.sequence, BatchFrom(batch.seed));
  if (Settle(
          Say("Append in", *id, partition, batch.sequence), result.status(),
          ErrorIf(prepared, Error::kInvalidState), retry ? Promise::kNothing : Promise::kWritten,
          retry ? Event() : [=](Model& model) { model.Append(partition, batch, {}, id); })) {
    Require(*result == wanted, Say("wrong answer", *result, wanted));
  }
}

void History::AddToTransaction() {
  const std::optional<TransactionId> id = AnyTransaction(/*undecided=*/true);
  if (!id) return Begin();
  const Error expected = ErrorIf(model_.transactions.at(*id).state == TransactionState::kPrepared,
                                 Error::kInvalidState);
  if (dice_.Percent(40)) {
    const std::string name = kBookmarkNames[dice_.Below(kBookmarkNames.size())];
    const std::string value = AnyName("", 1'000'000);
    Settle(Say("SetBookmark", *id, name, value), log().transactions().SetBookmark(*id, name, value),
           expected, Promise::kNothing,
           [=](Model& model) { model.transactions.at(*id).bookmarks[name] = value; });
    return;
  }
  const std::string group = AnyName("group", 2);
  const TopicPartition partition = AnyPartition();
  const Offset offset = dice_.Below(model_.At(partition).LastStable() + 1);
  Settle(Say("AddOffsets", *id, group, partition, offset),
         log().transactions().AddOffsets(*id, group, {{partition, offset}}), expected,
         Promise::kNothing, [=](Model& model) { model.AddOffset(*id, group, partition, offset); });
}

void History::EndTransaction() {
  const std::optional<TransactionId> id = AnyTransaction(/*undecided=*/true);
  if (!id) return Begin();
  TransactionManager& manager = log().transactions();
  const bool prepared = model_.transactions.at(*id).state == TransactionState::kPrepared;
  const Promise promise = prepared ? Promise::kSynced : Promise::kDurable;
  const auto end = [=](TransactionState outcome) {
    return [=](Model& model) { model.End(*id, outcome); };
  };
  const int roll = dice_.Below(100);
  if (roll < 20) {
    Settle(Say("Prepare", *id), manager.Prepare(*id), Error::kNone,
           prepared ? Promise::kNothing : Promise::kSynced,
           [=](Model& model) { model.transactions.at(*id).state = TransactionState::kPrepared; });
  } else if (roll < 45) {
    Settle(Say("Abort", *id), manager.Abort(*id), Error::kNone, promise,
           end(TransactionState::kAborted));
  } else if (roll < 85 || prepared) {
    Settle(Say("Commit", *id), manager.Commit(*id), Error::kNone, promise,
           end(TransactionState::kCommitted));
  } else {
    SettleAsync(Say("CommitAsync", *id), end(TransactionState::kCommitted),
                [&](const auto& done) { manager.CommitAsync(*id, done); });
  }
}

// Nothing here may change the log; the next look at it would tell.
void History::CallLate() {
  TransactionManager& manager = log().transactions();
  if (const Owner* zombie = AnyOf(fenced_); zombie != nullptr && dice_.Percent(30)) {
    if (model_.MayHaveExpired(zombie->used)) return;
    Settle(Say("Begin as zombie", zombie->identity), manager.Begin(zombie->identity).status(),
           Error::kFenced, Promise::kNothing);
    return;
  }
  const std::optional<TransactionId> id = AnyTransaction(/*undecided=*/false);
  if (!id) return;
  const bool committed = model_.transactions.at(*id).state == TransactionState::kCommitted;
  const int roll = dice_.Below(3);
  const absl::Status status = roll == 0 ? manager.Commit(*id)
                              : roll == 1
                                  ? manager.Abort(*id)
                                  : manager.Append(*id, AnyPartition(), 0, BatchFrom(0)).status();
  trace_.push_back(Say("     late call", roll, *id, status.ToString()));
  if (IsExcused(status)) {
    finished_ = true;
  } else if (roll == (committed ? 0 : 1)) {
    Require(status.ok() || model_.MayForget(*id), "an outcome was not repeated");
  } else {
    Require(!status.ok(), "a transaction that had ended took a call");
    Require(!committed || ErrorOf(status) == Error::kInvalidState, "a commit was called an abort");
  }
}

void History::ChangeGroup() {
  const std::string group = AnyName("group", 2);
  const bool pending = model_.HasPendingOffsets(group);
  const Error expected = ErrorIf(pending, Error::kInvalidState);
  const TopicPartition partition = AnyPartition();
  const Offsets offsets = {
      {partition, dice_.Below(log().WatermarksOf(partition).value_or(Watermarks()).end + 1)}};
  if (dice_.Percent(30)) {
    Settle(Say("StableOffsets", group), log().transactions().StableOffsets(group).status(),
           ErrorIf(pending, Error::kUnavailable), Promise::kNothing);
  } else if (dice_.Percent(80) || !model_.groups.contains(group)) {
    Settle(Say("ResetOffsets", group, offsets), log().ResetOffsets(group, offsets), expected,
           Promise::kDurable, [=](Model& model) { model.SetOffsets(group, offsets); });
  } else {
    Settle(Say("DeleteGroup", group), log().DeleteGroup(group), expected, Promise::kDurable,
           [=](Model& model) { model.groups.erase(group); });
  }
}

// A member of a group reads on from the group's offset, and commits.
void History::Consume() {
  const std::string group = AnyName("group", 2);
  const TopicPartition partition = AnyPartition();
  if (model_.HasPendingOffsets(group) || model_.topics.at(partition.topic).options.compact) return;
  Sync();
  if (hampered()) return;
  Offset from = log().WatermarksOf(partition).value_or(Watermarks()).start;
  if (model_.groups.contains(group) && model_.groups[group].offsets.contains(partition)) {
    from = std::max(from, model_.groups[group].offsets[partition]);
  }
  Records records;
  Offsets positions;
  const auto consumer = log().NewConsumer({.group = group, .max_poll_records = 3});
  const auto poll = [&]() -> absl::Status {
    RETURN_IF_ERROR(consumer.status());
    RETURN_IF_ERROR((*consumer)->Assign({partition}));
    RETURN_IF_ERROR((*consumer)->Poll({}, records));
    ASSIGN_OR_RETURN(positions, (*consumer)->Positions());
    return absl::OkStatus();
  };
  if (!Settle(Say("Poll", group, partition), poll(), Error::kNone, Promise::kNothing)) return;
  std::vector<Offset> wanted;
  for (const Model::Entry& entry : model_.At(partition).entries) {
    if (entry.offset >= from && entry.offset < positions[partition] &&
        entry.state != TransactionState::kAborted) {
      wanted.push_back(entry.offset);
    }
  }
  std::vector<Offset> got;
  for (const StoredRecord& record : records) got.push_back(record.offset);
  Require(got == wanted, Say("a consumer was given", got, wanted));
  if (got.empty()) return;
  Settle(Say("Commit", group, positions), (*consumer)->Commit(), Error::kNone, Promise::kDurable,
         [=](Model& model) { model.SetOffsets(group, positions); });
}

}  // namespace oncelog::crash
