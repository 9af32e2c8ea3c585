// The choice of a History's next step, and its calls on topics and producers, each with the answer
// that the contract demands.
#include <algorithm>
#include <array>

#include "crash/history.h"

namespace oncelog::crash {
namespace {

using std::chrono::hours;
using std::chrono::seconds;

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
      {3, &History::ChangeDescriptors},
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
  FinishIfHalfDone(status);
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

}  // namespace oncelog::crash
