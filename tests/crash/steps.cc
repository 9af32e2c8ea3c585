// The calls that a History makes, each with the answer that the contract demands.
#include <algorithm>
#include <array>

#include "absl/strings/str_format.h"
#include "crash/history.h"
#include "gtest/gtest.h"

namespace oncelog::crash {
namespace {

using std::chrono::hours;
using std::chrono::seconds;

template <typename... Values>
std::string Say(const char* call, const Values&... values) {
  return (call + ... + (" " + testing::PrintToString(values)));
}

constexpr Error ErrorIf(bool condition, Error error) { return condition ? error : Error::kNone; }

// Each transactional id has its own.
Duration TimeoutOf(const std::string& owner) {
  return owner.back() == '0' ? hours(30) : seconds(60);
}

}  // namespace

void History::Step() {
  struct Choice {
    int weight;
    void (History::*step)();
  };
  static constexpr auto kChoices = std::to_array<Choice>({
      {6, &History::ChangeTopic},
      {1, &History::DeleteTopic},
      {3, &History::DeleteBefore},
      {5, &History::InitProducer},
      {1, &History::CloseProducer},
      {18, &History::Append},
      {10, &History::AppendAsync},
      {4, &History::AppendWithoutDedup},
      {8, &History::Retry},
      {3, &History::InitTransactions},
      {14, &History::Begin},
      {34, &History::AppendInTransaction},
      {9, &History::AddToTransaction},
      {14, &History::EndTransaction},
      {4, &History::CallLate},
      {3, &History::ChangeGroup},
      {3, &History::Consume},
      {12, &History::PassTime},
      {4, &History::Clean},
      {2, &History::Sync},
      {3, &History::Checkpoint},
      {2, &History::ChangeCapacity},
      {5, &History::CheckLive},
      {1, &History::CheckReadOnly},
      {1, &History::CheckReplay},
      {1, &History::CheckBackup},
  });
  if (model_.topics.empty()) return ChangeTopic();
  int total = 0;
  for (const Choice& choice : kChoices) total += choice.weight;
  int roll = dice_.Below(total);
  for (const Choice& choice : kChoices) {
    roll -= choice.weight;
    if (roll < 0) return (this->*choice.step)();
  }
}

TopicPartition History::AnyPartition() {
  const auto& [name, topic] = *AnyOf(model_.topics);
  return {name, dice_.Below(topic.options.partitions)};
}

std::optional<TransactionId> History::AnyTransaction(bool undecided) {
  std::vector<TransactionId> ids;
  for (const auto& [id, transaction] : model_.transactions) {
    if (transaction.undecided() == undecided) ids.push_back(id);
  }
  if (ids.empty()) return std::nullopt;
  // Of those that have ended, the recent ones have more to go wrong.
  return ids[ids.size() - 1 - dice_.Below(std::min<std::size_t>(ids.size(), 6))];
}

void History::ChangeTopic() {
  const std::string name = AnyName("topic", 3);
  TopicOptions options = {.partitions = 1 + dice_.Below(2), .compact = dice_.Percent(35)};
  if (dice_.Percent(20)) options.retention = dice_.Percent(50) ? seconds(30) : hours(2);
  if (dice_.Percent(20)) options.retention_bytes = 1 + dice_.Below(8000);
  options.compression = static_cast<Compression>(dice_.Percent(50) ? 0 : dice_.Below(3));
  options.tombstone_retention = dice_.Percent(60) ? seconds(1) : hours(3);
  const bool exists = model_.topics.contains(name);
  if (exists) {
    const TopicOptions& old = model_.topics.at(name).options;
    options.compact = old.compact;
    options.tombstone_retention = old.tombstone_retention;
    options.partitions = std::max(options.partitions, old.partitions);
    if (options == old) return;
  }
  Settle(Say(exists ? "AlterTopic" : "CreateTopic", name, options),
         exists ? log().AlterTopic(name, options) : log().CreateTopic(name, options), Error::kNone,
         Promise::kDurable, [=](Model& model) { model.SetTopic(name, options); });
  if (!finished_) NoticeTimeoutsAndExpiry();
}

void History::DeleteTopic() {
  const std::string name = AnyPartition().topic;
  const bool prepared = std::ranges::any_of(model_.transactions, [&](const auto& each) {
    return each.second.state == TransactionState::kPrepared &&
           std::ranges::any_of(each.second.batches,
                               [&](const auto& batch) { return batch.first.topic == name; });
  });
  const absl::Status status = log().DeleteTopic(name);
  Settle(Say("DeleteTopic", name), status, ErrorIf(prepared, Error::kInvalidState),
         Promise::kDurable, [=](Model& model) { model.DeleteTopic(name); });
  finished_ |= IsExcused(status);  // It may have aborted some transactions on the way.
}

void History::DeleteBefore() {
  const TopicPartition partition = AnyPartition();
  const Offset offset = dice_.Below(log().WatermarksOf(partition).value_or(Watermarks()).end + 1);
  const Offset start = std::min(offset, model_.At(partition).LastStable());
  // If there is nothing to delete, there may be nothing to wait for.
  const bool raises = start > std::max(model_.At(partition).start, model_.At(partition).deletable);
  Settle(Say("DeleteBefore", partition, offset), log().DeleteBefore(partition, offset),
         Error::kNone, raises ? Promise::kDurable : Promise::kNothing, [=](Model& model) {
           model.At(partition).start = std::max(model.At(partition).start, start);
         });
}

void History::InitProducer() {
  std::string name = dice_.Percent(50) ? "" : AnyName("producer", 2);
  while (names_in_doubt_.contains(name)) name += '+';
  const auto result = name.empty() ? log().InitProducer() : log().InitProducer(name);
  const auto known = std::ranges::find_if(model_.producers, [&](const auto& each) {
    return !name.empty() && each.second.name == name;
  });
  const bool fresh = known == model_.producers.end();
  const ProducerIdentity identity = result.value_or(ProducerIdentity());
  if (!result.ok() && fresh && !name.empty()) names_in_doubt_.insert(name);
  if (result.ok() && fresh) {
    Require(issued_.producers.emplace(identity.id, identity).second &&
                identities_.emplace(identity.id, identity.epoch).second,
            "a producer id was issued twice");
    if (!name.empty()) issued_.named.insert(identity.id);
    Happen([=](Model& model) { model.producers[identity.id] = {name, model.now}; });
  } else if (result.ok()) {
    Require(identity == issued_.producers.at(known->first),
            "a named producer changed its identity");
  }
  Settle(Say("InitProducer", name, identity), result.status(), Error::kNone,
         fresh ? Promise::kDurable : Promise::kNothing);
}

void History::CloseProducer() {
  const auto* producer = AnyOf(model_.producers);
  if (producer == nullptr) return;
  const ProducerId id = producer->first;
  Settle(Say("CloseProducer", id), log().CloseProducer(issued_.producers.at(id)), Error::kNone,
         Promise::kDurable, [=](Model& model) { model.producers.erase(id); });
}

Model::Batch History::NewBatch(const Model::Batches& earlier) {
  return {.seed = dice_.Below(std::uint64_t{1'000'000'000}),
          .sequence = NextAfter(earlier),
          .event = EventCount()};
}

void History::Append() {
  const auto* producer = AnyOf(model_.producers);
  if (producer == nullptr) return InitProducer();
  const ProducerId id = producer->first;
  const TopicPartition partition = AnyPartition();
  Model::Batch batch = NewBatch(model_.At(partition).batches[id]);
  const bool gap = dice_.Percent(4);
  batch.sequence += gap ? 1 : 0;
  const Appended wanted = {model_.At(partition).end};
  const auto result =
      log().Append(issued_.producers.at(id), partition, batch.sequence, BatchFrom(batch.seed));
  if (Settle(Say("Append", id, partition, batch.sequence), result.status(),
             ErrorIf(gap, Error::kOutOfOrderSequence), Promise::kDurable,
             [=](Model& model) { model.Append(partition, batch, id, {}); })) {
    Require(*result == wanted, Say("wrong answer", *result, wanted));
  }
}

void History::AppendWithoutDedup() {
  const TopicPartition partition = AnyPartition();
  const Model::Batch batch = NewBatch({});
  Settle(Say("Append", partition), log().Append(partition, BatchFrom(batch.seed)).status(),
         Error::kNone, Promise::kDurable,
         [=](Model& model) { model.Append(partition, batch, {}, {}); });
}

void History::SettleAsync(const std::string& call, const Event& event,
                          const std::function<void(std::function<void(absl::Status)>)>& start) {
  const auto early = std::make_shared<std::optional<absl::Status>>();
  const std::int64_t events = EventCount() + 1;
  start([this, early, events](const absl::Status& status) {
    if (!early->has_value()) {
      *early = status;
    } else if (!status.ok() || rig_.disk->dead()) {
      Require(troubled() || rig_.disk->dead(), "a callback was given " + status.ToString());
      finished_ = true;
    } else {
      Keep(Promise::kDurable, events);
    }
  });
  const Promise promise = early->has_value() ? Promise::kDurable : Promise::kNothing;
  *early = early->value_or(absl::OkStatus());
  Settle(call, **early, Error::kNone, promise, event);
}

void History::AppendAsync() {
  const auto* producer = AnyOf(model_.producers);
  if (producer == nullptr) return InitProducer();
  const ProducerId id = producer->first;
  const TopicPartition partition = AnyPartition();
  const Model::Batch batch = NewBatch(model_.At(partition).batches[id]);
  SettleAsync(
      Say("AppendAsync", id, partition, batch.sequence),
      [=](Model& model) { model.Append(partition, batch, id, {}); },
      [&](const auto& done) {
        log().AppendAsync(
            issued_.producers.at(id), partition, batch.sequence, BatchFrom(batch.seed),
            [done](const absl::StatusOr<Appended>& result) { done(result.status()); });
      });
}

void History::Retry() {
  const TopicPartition partition = AnyPartition();
  const auto* sent = AnyOf(model_.At(partition).batches);
  if (sent == nullptr || sent->second.empty()) return;
  const std::size_t age = dice_.Below(std::min<std::size_t>(sent->second.size(), 7));
  const Model::Batch batch = sent->second[sent->second.size() - 1 - age];
  const bool changed = age < 5 && dice_.Percent(15);
  const Error expected = model_.producers.contains(sent->first)
                             ? ErrorIf(changed, Error::kSequenceReused)
                             : Error::kUnknownProducer;
  // A seed that is 4 higher gives as many records.
  const auto result = log().Append(issued_.producers.at(sent->first), partition, batch.sequence,
                                   BatchFrom(batch.seed + (changed ? 4 : 0)));
  if (Settle(Say("Retry", sent->first, partition, batch.sequence), result.status(), expected,
             Promise::kNothing)) {
    const Appended wanted = {age < 5 ? std::optional(batch.offset) : std::nullopt, true};
    Require(*result == wanted, Say("a retry was not known as one:", *result, wanted));
    Keep(Promise::kDurable, batch.event + 1);
    ++tally_[batch.event < opened_at_ ? "retries across a crash" : "retries"];
  }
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
    finished_ |= model_.UndecidedOf(owner).has_value();  // It may have aborted on the way.
    return;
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
  if (troubled() || limited_) return;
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
