// Groups' offsets, which are the log's own.
//
// Kafka keeps a string of metadata with each, and Kafka Streams keeps its stream time there. The
// log does not, so that goes into a bookmark, in the same transaction as the offset.
#ifndef ONCELOG_BROKER_SERVICES_OFFSETS_H_
#define ONCELOG_BROKER_SERVICES_OFFSETS_H_

#include <map>
#include <string>

#include "absl/status/statusor.h"
#include "broker/services/cluster.h"
#include "broker/services/groups.h"
#include "broker/services/transactions.h"
#include "broker/wire/offset_messages.h"

namespace oncelog::broker {

class OffsetService {
 public:
  OffsetService(const Cluster& cluster, GroupService& groups, TransactionService& transactions)
      : cluster_(cluster), log_(cluster.log), groups_(groups), transactions_(transactions) {}

  OffsetCommitResponse Handle(const OffsetCommitRequest& request, const Arrival& arrival);
  TxnOffsetCommitResponse Handle(const TxnOffsetCommitRequest& request);
  absl::StatusOr<OffsetFetchResponse> Handle(const OffsetFetchRequest& request);
  DeleteGroupsResponse Handle(const DeleteGroupsRequest& request);

  // Deletes the metadata of offsets that went with their topic.
  absl::Status ForgetTopic(const std::string& topic);

 private:
  template <typename Partition>
  ByTopic<PartitionResult> AddAll(TransactionId transaction, const std::string& group,
                                  const ByTopic<Partition>& topics);
  absl::Status Add(TransactionId transaction, const std::string& group,
                   const TopicPartition& partition, Offset offset, const std::string& metadata);
  absl::StatusOr<Code> Delete(const std::string& group);
  Code CodeOf(const absl::Status& status) const {
    return cluster_.CodeOf(status, Cluster::Role::kCoordinator);
  }

  const Cluster& cluster_;
  Log& log_;
  GroupService& groups_;
  TransactionService& transactions_;
  // For each bookmark that this broker has set, a transaction that did and may still be open.
  std::map<std::string, TransactionId> setters_;
};

}  // namespace oncelog::broker

#endif  // ONCELOG_BROKER_SERVICES_OFFSETS_H_
