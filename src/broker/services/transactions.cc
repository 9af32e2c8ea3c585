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
  const bool renews = claimed.id != WireProducer().id;
  if (renews) {
    if (const Code error = CheckRenewal(transactional_id, claimed); error != Code::kNone) {
      return {error};
    }
    // It has missed the answer.
    if (known != holders_.end() && claimed == known->second.renewed) {
      return {.value = known->second.producer};
    }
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
  holder = {.producer = next, .identity = *identity};
  if (renews) holder.renewed = claimed;
  sequences_.Register(InTable(next));
  return {.value = next};
}

// A client that names its epoch wants to go on, not to take over. The log's Init() always takes
// over, so without this check a zombie would fence its successor.
Code TransactionService::CheckRenewal(const std::string& transactional_id, WireProducer claimed) {
  const absl::StatusOr<std::vector<ProducerInfo>> all = cluster_.log.ListProducers();
  if (!all.ok()) return cluster_.CodeOf(all.status(), Role::kCoordinator);
  const auto in_log = std::ranges::find(*all, transactional_id, &ProducerInfo::transactional_id);
  const auto known = holders_.find(transactional_id);
  if (known == holders_.end()) {
    return in_log == all->end() ? Code::kNone : Code::kInvalidProducerEpoch;
  }

  Holder& holder = known->second;
  NoticeAbort(holder);
  // The test or another broker has taken the id.
  if (in_log != all->end() && in_log->identity != holder.identity) Revoke(holder);
  const bool is_latest =
      claimed == holder.producer || claimed == holder.renewed || claimed == holder.aborted;
  return is_latest ? Code::kNone : Code::kInvalidProducerEpoch;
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
  if (state != TransactionState::kAborted && state != TransactionState::kForgotten) return;
  const WireProducer producer = holder.producer;
  cluster_.Tell(Severity::kWarning,
                Formatted("producer %d is fenced, because the log has aborted its transaction: "
                          "that timed out, lost a topic, or was ended through the log",
                          producer.id));
  Revoke(holder);
  holder.aborted = producer;  // It may ask for a new epoch, which says that it knows.
}

void TransactionService::Revoke(Holder& holder) {
  WireProducer raised = holder.producer;
  if (raised.epoch < kLastEpoch) ++raised.epoch;
  holder = {.producer = raised, .identity = holder.identity};
}

// Kafka has no request for it: a transaction begins when the first thing is added.
Code TransactionService::Begin(Holder& holder) {
  if (holder.open) return Code::kNone;
  const absl::StatusOr<TransactionId> id = manager_.Begin(holder.identity);
  if (id.ok()) holder.open = {*id};
  return cluster_.CodeOf(id.status(), Role::kCoordinator);
}

AddPartitionsToTxnResponse TransactionService::Handle(const AddPartitionsToTxnRequest& request,
                                                      const Arrival& arrival) {
  auto [error, holder] = Authorize(request.transactional_id, request.producer);
  // All are added, or none.
  bool all_exist = true;
  ByTopic<PartitionResult> refusals =
      AnswerEach(request.topics, [&](const TopicPartition& partition, std::int32_t /*index*/) {
        const absl::Status found = cluster_.log.WatermarksOf(partition).status();
        all_exist &= found.ok();
        return PartitionResult{.error = found.ok() ? Code::kOperationNotAttempted
                                                   : cluster_.CodeOf(found, Role::kCoordinator)};
      });
  if (error == Code::kNone && !all_exist) return {.topics = std::move(refusals)};
  if (error == Code::kNone) error = Begin(*holder);
  if (error == Code::kNone) {
    for (TopicPartition& each : PartitionsOf(request.topics)) {
      holder->open->partitions.try_emplace(std::move(each));
    }
  }
  return {.topics = EachWith<PartitionResult>(request.topics, InVersion(error, arrival, 2))};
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
  return cluster_.CodeOf(status, Role::kCoordinator);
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
  if (!appended.ok()) return {cluster_.CodeOf(appended.status(), Role::kLeader)};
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
