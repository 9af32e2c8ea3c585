#include "broker/faults.h"

namespace oncelog::broker {
namespace {

Effects EffectsOf(harness::Fault fault) {
  using enum harness::Fault;
  switch (fault) {
    case kLoseRequest:
      return {.before = {.disconnect = true}};
    case kLoseAck:
      return {.after = {.disconnect = true}};
    case kKill:
    case kKillApp:
    case kKillAtCrashPoint:
    case kPowerCut:
    case kPowerCutInDisk:
      return {.before = {.disconnect_all = true}};
    case kKillAfter:
      return {.after = {.disconnect_all = true}};
    case kDiskFull:
    case kDiskError:
      return {.refuse = true};
    case kTimeOut:
      return {.before = {.time_out = true}};
    case kFence:
      return {.before = {.fence = true}};
    case kSlowStart:
      return {.after = {.fence = true}};
    case kRebalance:
      return {.before = {.evict = true}};
    case kZombie:
    case kStallAtCrashPoint:
      return {.before = {.fence = true, .evict = true}};
    case kStall:
      return {.after = {.fence = true, .evict = true}};
    case kAbortedInput:
      return {.before = {.abort_input = true}};
    case kShortPoll:
      return {.most_records = 1};
    case kEmptyPoll:
      return {.most_records = 0};
  }
  return {};
}

}  // namespace

void Faults::Add(harness::Call call, harness::Fault fault) {
  const os::Lock lock(mutex_);
  pending_[call].push_back(fault);
}

int Faults::pending() const {
  const os::Lock lock(mutex_);
  std::size_t count = 0;
  for (const auto& [call, faults] : pending_) count += faults.size();
  return static_cast<int>(count);
}

Effects Faults::Take(harness::Call call) {
  const os::Lock lock(mutex_);
  std::deque<harness::Fault>& faults = pending_[call];
  if (faults.empty()) return {};
  const Effects effects = EffectsOf(faults.front());
  faults.pop_front();
  return effects;
}

ProduceResponse Refusal(const ProduceRequest& request) {
  return {EachWith<ProduceResponse::Partition>(request.topics, Code::kKafkaStorageError)};
}

FetchResponse Refusal(const FetchRequest& request) {
  return {.topics = EachWith<FetchResponse::Partition>(request.topics, Code::kKafkaStorageError)};
}

AddPartitionsToTxnResponse Refusal(const AddPartitionsToTxnRequest& request) {
  return {.topics = EachWith<PartitionResult>(request.topics, Code::kCoordinatorNotAvailable)};
}

TxnResponse Refusal(const AddOffsetsToTxnRequest& /*request*/) {
  return {.error = Code::kCoordinatorNotAvailable};
}

TxnResponse Refusal(const EndTxnRequest& /*request*/) {
  return {.error = Code::kCoordinatorNotAvailable};
}

OffsetCommitResponse Refusal(const OffsetCommitRequest& request) {
  return {.topics = EachWith<PartitionResult>(request.topics, Code::kCoordinatorNotAvailable)};
}

TxnOffsetCommitResponse Refusal(const TxnOffsetCommitRequest& request) {
  return {.topics = EachWith<PartitionResult>(request.topics, Code::kCoordinatorNotAvailable)};
}

// As when the producer's state has expired. Without a start of the log, Java would only retry.
ProduceResponse Rejection(const ProduceRequest& request) {
  return {AnswerEach(request.topics, [](const auto&, const auto&) {
    return ProduceResponse::Partition{.error = Code::kUnknownProducerId, .log_start_offset = 0};
  })};
}

// As after a rebalance in which the member has kept its partitions.
TxnOffsetCommitResponse Rejection(const TxnOffsetCommitRequest& request) {
  return {.topics = EachWith<PartitionResult>(request.topics, Code::kIllegalGeneration)};
}

TxnResponse Rejection(const EndTxnRequest& /*request*/) {
  return {.error = Code::kUnknownProducerId};
}

}  // namespace oncelog::broker
