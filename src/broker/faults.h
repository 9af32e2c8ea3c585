// What each of the harness's faults means for a broker, and which requests it can strike.
#ifndef ONCELOG_BROKER_FAULTS_H_
#define ONCELOG_BROKER_FAULTS_H_

#include <cstdint>
#include <deque>
#include <map>
#include <optional>

#include "broker/wire/offset_messages.h"
#include "broker/wire/record_messages.h"
#include "broker/wire/transaction_messages.h"
#include "oncelog/harness.h"
#include "os/sync.h"

namespace oncelog::broker {

struct Upset {
  bool disconnect = false;  // The request's connection.
  bool disconnect_all = false;
  bool time_out = false;  // Every open transaction.
  bool fence = false;     // The request's transactional id, or if it has none, all.
  bool evict = false;     // Every group's members.
  bool abort_input = false;
};

struct Effects {
  Upset before = {};
  Upset after = {};     // The request has been carried out, and not yet answered.
  bool refuse = false;  // It is answered with Refusal() instead of being carried out.
  std::optional<int> most_records = {};  // For a fetch.
  bool reject = false;                   // As `refuse`, with Rejection().
};

// Those that FailNext() has asked for. Thread-safe.
class Faults {
 public:
  void Add(harness::Call call, harness::Fault fault);
  int pending() const;

  // Of the next fault for this kind of call. They are none if there is no such fault.
  Effects Take(harness::Call call);

 private:
  mutable os::Mutex mutex_;
  std::map<harness::Call, std::deque<harness::Fault>> pending_ ABSL_GUARDED_BY(mutex_);
};

// The requests that faults can strike. The two that add to a transaction count only if they begin
// it.
inline harness::Call CallOf(const ProduceRequest& /*request*/) { return harness::Call::kAppend; }
inline harness::Call CallOf(const FetchRequest& /*request*/) { return harness::Call::kPoll; }
inline harness::Call CallOf(const AddPartitionsToTxnRequest& /*request*/) {
  return harness::Call::kBeginTransaction;
}
inline harness::Call CallOf(const AddOffsetsToTxnRequest& /*request*/) {
  return harness::Call::kBeginTransaction;
}
inline harness::Call CallOf(const EndTxnRequest& request) {
  return request.commit ? harness::Call::kCommitTransaction : harness::Call::kAbortTransaction;
}
inline harness::Call CallOf(const OffsetCommitRequest& /*request*/) {
  return harness::Call::kCommitOffsets;
}
inline harness::Call CallOf(const TxnOffsetCommitRequest& /*request*/) {
  return harness::Call::kCommitOffsets;
}

// The answer of a broker whose disk is in trouble. Clients repeat the request.
ProduceResponse Refusal(const ProduceRequest& request);
FetchResponse Refusal(const FetchRequest& request);
AddPartitionsToTxnResponse Refusal(const AddPartitionsToTxnRequest& request);
TxnResponse Refusal(const AddOffsetsToTxnRequest& request);
TxnResponse Refusal(const EndTxnRequest& request);
OffsetCommitResponse Refusal(const OffsetCommitRequest& request);
TxnOffsetCommitResponse Refusal(const TxnOffsetCommitRequest& request);

// An error after which both librdkafka and Java must abort the transaction, and can then go on.
ProduceResponse Rejection(const ProduceRequest& request);
TxnOffsetCommitResponse Rejection(const TxnOffsetCommitRequest& request);
TxnResponse Rejection(const EndTxnRequest& request);

}  // namespace oncelog::broker

#endif  // ONCELOG_BROKER_FAULTS_H_
