// Kafka's transaction coordinator, as a translation onto the log's TransactionManager.
//
// The log names each transaction, and clients do not: they send their producer's id and epoch. So
// whenever a transaction ends without its client asking, that epoch must be raised. Otherwise the
// client's next request would begin a new transaction, and commit the rest of its work alone.
#ifndef ONCELOG_BROKER_SERVICES_TRANSACTIONS_H_
#define ONCELOG_BROKER_SERVICES_TRANSACTIONS_H_

#include <chrono>
#include <map>
#include <optional>
#include <set>
#include <string>

#include "absl/status/statusor.h"
#include "broker/services/cluster.h"
#include "broker/services/producers.h"
#include "broker/services/sequences.h"
#include "broker/wire/transaction_messages.h"
#include "oncelog/producer_state_table.h"

namespace oncelog::broker {

inline constexpr Duration kLongestTransaction = std::chrono::minutes(15);

// A value, or the code with which to refuse.
template <typename T>
struct Coded {
  Code error = Code::kNone;
  T value = {};
};

class TransactionService {
 public:
  TransactionService(const Cluster& cluster, Producers& producers)
      : cluster_(cluster), manager_(cluster.log.transactions()), producers_(producers) {}

  InitProducerIdResponse Handle(const InitProducerIdRequest& request, const Arrival& arrival);
  AddPartitionsToTxnResponse Handle(const AddPartitionsToTxnRequest& request,
                                    const Arrival& arrival);
  TxnResponse Handle(const AddOffsetsToTxnRequest& request, const Arrival& arrival);
  TxnResponse Handle(const EndTxnRequest& request, const Arrival& arrival);

  // Gives the offset of the batch's first record, also for a retry of one of the last five.
  Coded<Offset> Append(const std::string& transactional_id, const Delivery& delivery);

  // The producer's open transaction, if the group was added to it.
  Coded<TransactionId> TransactionFor(const std::string& transactional_id, WireProducer producer,
                                      const std::string& group);

  bool HasBegun(const std::string& transactional_id) const;

  // As if another instance had taken the id, or if none is given, every id.
  void Fence(const NullableString& transactional_id);

 private:
  struct Transaction {
    TransactionId id = {};
    // The partitions that were added, each with the log's next sequence in this transaction.
    std::map<TopicPartition, Sequence> partitions = {};
    std::set<std::string> groups = {};
  };

  // Whoever holds a transactional id.
  struct Holder {
    WireProducer producer = {};
    std::optional<WireProducer> renewed = {};  // The one that asked for `producer` in its place.
    std::optional<WireProducer> aborted = {};  // The one whose transaction the log aborted.
    ProducerIdentity identity = {};
    SequenceRuns runs = {};
    std::optional<Transaction> open = {};
    std::optional<bool> last_committed = {};  // How this epoch's last transaction ended.
  };

  Code CheckRenewal(const std::string& transactional_id, WireProducer claimed);
  Coded<WireProducer> Init(const std::string& transactional_id, Duration timeout,
                           WireProducer claimed);
  // Null comes with the error for a producer that does not hold the id.
  Coded<Holder*> Authorize(const std::string& transactional_id, WireProducer producer);
  void NoticeAbort(Holder& holder);
  void Revoke(Holder& holder);
  Code Begin(Holder& holder);
  Code End(Holder& holder, bool commit);

  const Cluster& cluster_;
  TransactionManager& manager_;
  Producers& producers_;
  std::map<std::string, Holder> holders_;
  // A client's sequences span its transactions, and the log's start anew in each. So retries are
  // found here, in the same kind of table that the log has.
  ProducerStateTable sequences_;
};

}  // namespace oncelog::broker

#endif  // ONCELOG_BROKER_SERVICES_TRANSACTIONS_H_
