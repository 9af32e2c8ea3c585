#include "broker/services/transactions.h"

#include <algorithm>
#include <utility>

#include "base/status.h"

namespace oncelog::broker {
namespace {

using Role = Cluster::Role;

// It is kept for Revoke(), so no client ever holds it.
constexpr std::int16_t kLastEpoch = INT16_MAX;

// Later versions of the coordinator's requests have a code of their own for a fenced producer.
Code InVersion(Code code, const Arrival& arrival, int first_with_fenced) {
  const bool is_new = arrival.version >= first_with_fenced;
  return is_new && code == Code::kInvalidProducerEpoch ? Code::kProducerFenced : code;
}

ProducerIdentity InTable(WireProducer producer) {
  return {ProducerId{producer.id}, Epoch{producer.epoch}};
}

}  // namespace

InitProducerIdResponse TransactionService::Handle(const InitProducerIdRequest& request,
                                                  const Arrival& arrival) {
  if (!request.transactional_id) {
    const absl::StatusOr<WireProducer> producer = producers_.Init();
    return {.error = cluster_.CodeOf(producer.status(), Role::kCoordinator),
            .producer = producer.value_or(WireProducer())};
  }
  const auto [error, producer] =
      Init(*request.transactional_id, Duration(request.timeout_ms), request.producer);
  return {.error = InVersion(error, arrival, 4), .producer = producer};
}

Coded<WireProducer> TransactionService::Init(const std::string& transactional_id, Duration timeout,
                                             WireProducer claimed) {
  if (timeout <= Duration(0) || timeout > kLongestTransaction) {
    return {Code::kInvalidTransactionTimeout};
  }
  const auto known = holders_.find(transactional_id);
  // A client that names its epoch wants to go on, not to take over. The log's Init() always takes
  // over, so without this check a zombie would fence its successor.
  const bool renews = known != holders_.end() && claimed.id != WireProducer().id;
  if (renews) {
    Holder& holder = known->second;
    NoticeAbort(holder);
    if (WasTakenInLog(holder)) Revoke(holder);
    if (claimed == holder.renewed) return {.value = holder.producer};  // It missed the answer.
    if (claimed != holder.producer) return {Code::kInvalidProducerEpoch};
  }

  const absl::StatusOr<ProducerIdentity> identity = manager_.Init(transactional_id, {timeout});
  if (!identity.ok()) return {cluster_.CodeOf(identity.status(), Role::kCoordinator)};
  Holder& holder = holders_[transactional_id];
  WireProducer next = holder.producer;
  sequences_.Forget(ProducerId{next.id});
  if (known == holders_.end() || next.epoch >= kLastEpoch - 1) {
    next = producers_.NewId();
  } else {
    ++next.epoch;
  }
  holder = {next, renews ? std::optional(claimed) : std::nullopt, *identity};
  sequences_.Register(InTable(next));
  return {.value = next};
}

// A test can take the id by calling the log.
bool TransactionService::WasTakenInLog(const Holder& holder) const {
  const absl::StatusOr<std::vector<ProducerInfo>> all = cluster_.log.ListProducers();
  return all.ok() && std::ranges::any_of(*all, [&](const ProducerInfo& each) {
           return each.identity.id == holder.identity.id && each.identity != holder.identity;
         });
}

Coded<TransactionService::Holder*> TransactionService::Authorize(
    const std::string& transactional_id, WireProducer producer) {
  const auto known = holders_.find(transactional_id);
  if (known == holders_.end() || known->second.producer.id != producer.id) {
    return {Code::kInvalidProducerIdMapping};
  }
  NoticeAbort(known->second);
  if (known->second.producer != producer) return {Code::kInvalidProducerEpoch};
  return {.value = &known->second};
}

// The log aborts by itself at a timeout, and when a topic of the transaction is deleted.
void TransactionService::NoticeAbort(Holder& holder) {
  if (!holder.open) return;
  const auto state = manager_.StateOf(holder.open->id).value_or(TransactionState::kOpen);
  if (state == TransactionState::kAborted || state == TransactionState::kForgotten) Revoke(holder);
}

void TransactionService::Revoke(Holder& holder) {
  WireProducer raised = holder.producer;
  if (raised.epoch < kLastEpoch) ++raised.epoch;
  holder = {.producer = raised, .identity = holder.identity};
}

Code TransactionService::CodeOf(Holder& holder, const absl::Status& status, Role role) {
  const Code code = cluster_.CodeOf(status, role);
  if (code == Code::kInvalidProducerEpoch) Revoke(holder);
  return code;
}

// Kafka has no request for it: a transaction begins when the first thing is added.
Code TransactionService::Begin(Holder& holder) {
  if (holder.open) return Code::kNone;
  const absl::StatusOr<TransactionId> id = manager_.Begin(holder.identity);
  if (id.ok()) holder.open = {*id};
  return CodeOf(holder, id.status(), Role::kCoordinator);
}

AddPartitionsToTxnResponse TransactionService::Handle(const AddPartitionsToTxnRequest& request,
                                                      const Arrival& arrival) {
  auto [error, holder] = Authorize(request.transactional_id, request.producer);
  std::vector<TopicPartition> added;
  ByTopic<PartitionResult> results =
      AnswerEach(request.topics, [&](const TopicPartition& partition, std::int32_t /*index*/) {
        added.push_back(partition);
        const absl::Status found = cluster_.log.WatermarksOf(partition).status();
        return PartitionResult{.error = cluster_.CodeOf(found, Role::kCoordinator)};
      });
  const auto each_result = [&](const auto& visit) {
    for (auto& topic : results)
      std::ranges::for_each(topic.partitions, visit, &PartitionResult::error);
  };
  // All are added, or none.
  bool any_missing = false;
  each_result([&](Code code) { any_missing |= code != Code::kNone; });
  if (error == Code::kNone && any_missing) {
    each_result(
        [](Code& code) { code = code == Code::kNone ? Code::kOperationNotAttempted : code; });
    return {.topics = std::move(results)};
  }
  if (error == Code::kNone) error = Begin(*holder);
  if (error == Code::kNone) {
    for (const TopicPartition& partition : added) holder->open->partitions.try_emplace(partition);
  }
  return {.topics = RefuseEach<PartitionResult>(request.topics, InVersion(error, arrival, 2))};
}

TxnResponse TransactionService::Handle(const AddOffsetsToTxnRequest& request,
                                       const Arrival& arrival) {
  auto [error, holder] = Authorize(request.transactional_id, request.producer);
  if (error == Code::kNone) error = Begin(*holder);
  if (error == Code::kNone) holder->open->groups.insert(request.group);
  return {.error = InVersion(error, arrival, 2)};
}

TxnResponse TransactionService::Handle(const EndTxnRequest& request, const Arrival& arrival) {
  const auto [error, holder] = Authorize(request.transactional_id, request.producer);
  return {.error = InVersion(holder != nullptr ? End(*holder, request.commit) : error, arrival, 2)};
}

// The request names no transaction, so with none open it can only be a retry.
Code TransactionService::End(Holder& holder, bool commit) {
  if (!holder.open) return holder.last_committed == commit ? Code::kNone : Code::kInvalidTxnState;
  const TransactionId id = holder.open->id;
  const absl::Status status = commit ? manager_.Commit(id) : manager_.Abort(id);
  if (status.ok()) {
    holder.open.reset();
    holder.last_committed = commit;
  }
  return CodeOf(holder, status, Role::kCoordinator);
}

Coded<Offset> TransactionService::Append(const std::string& transactional_id,
                                         const Delivery& delivery) {
  const BatchHeader& header = delivery.batch.header;
  const auto [error, holder] = Authorize(transactional_id, header.producer);
  if (holder == nullptr) return {error};

  SequenceRun& run =
      holder->runs.For(delivery.partition, delivery.topic_identity, header.base_sequence);
  const BatchStamp stamp = {InTable(header.producer), run.Widen(header.base_sequence),
                            header.count};
  const ProducerStateTable::Decision decision = sequences_.Check(run.stream, stamp);
  if (decision.original_offset) return {.value = *decision.original_offset};
  if (!holder->open || !holder->open->partitions.contains(delivery.partition)) {
    return {Code::kInvalidTxnState};
  }
  if (decision.verdict != ProducerStateTable::Verdict::kAppend) {
    return {cluster_.CodeOf(OutOfOrder(delivery, run), Role::kLeader)};
  }

  Sequence& in_transaction = holder->open->partitions[delivery.partition];
  const absl::StatusOr<Appended> appended =
      manager_.Append(holder->open->id, delivery.partition, in_transaction, delivery.batch.records);
  if (!appended.ok()) return {CodeOf(*holder, appended.status(), Role::kLeader)};
  const Offset offset = appended->first_offset.value_or(-1);
  sequences_.Apply(run.stream, stamp, offset);
  in_transaction += header.count;
  run.next += header.count;
  return {.value = offset};
}

Coded<TransactionId> TransactionService::TransactionFor(const std::string& transactional_id,
                                                        WireProducer producer,
                                                        const std::string& group) {
  const auto [error, holder] = Authorize(transactional_id, producer);
  if (holder == nullptr) return {error};
  if (!holder->open || !holder->open->groups.contains(group)) return {Code::kInvalidTxnState};
  return {.value = holder->open->id};
}

bool TransactionService::HasBegun(const std::string& transactional_id) const {
  const auto known = holders_.find(transactional_id);
  return known != holders_.end() && known->second.open;
}

void TransactionService::Fence(const NullableString& transactional_id) {
  for (auto& [id, holder] : holders_) {
    if (transactional_id && transactional_id != id) continue;
    // If the log refuses, the transaction stays open until its timeout or the next Init().
    if (holder.open) manager_.Abort(holder.open->id).IgnoreError();
    Revoke(holder);
  }
}

}  // namespace oncelog::broker
