// What a partition's leader answers at once: Produce, ListOffsets and DeleteRecords.
#ifndef ONCELOG_BROKER_SERVICES_PARTITIONS_H_
#define ONCELOG_BROKER_SERVICES_PARTITIONS_H_

#include "absl/status/statusor.h"
#include "broker/services/cluster.h"
#include "broker/services/producers.h"
#include "broker/services/topic_settings.h"
#include "broker/services/transactions.h"
#include "broker/wire/record_messages.h"

namespace oncelog::broker {

class PartitionService {
 public:
  PartitionService(const Cluster& cluster, TopicSettings& settings, Producers& producers,
                   TransactionService& transactions)
      : cluster_(cluster),
        log_(cluster.log),
        settings_(settings),
        producers_(producers),
        transactions_(transactions) {}

  ProduceResponse Handle(const ProduceRequest& request);
  ListOffsetsResponse Handle(const ListOffsetsRequest& request);
  DeleteRecordsResponse Handle(const DeleteRecordsRequest& request);

 private:
  absl::StatusOr<ProduceResponse::Partition> Produce(const NullableString& transactional_id,
                                                     const TopicPartition& partition,
                                                     std::string_view bytes);
  Coded<Offset> Append(const NullableString& transactional_id, const Delivery& delivery);
  absl::StatusOr<ListOffsetsResponse::Partition> Find(const TopicPartition& partition,
                                                      std::int64_t timestamp, bool read_committed);
  absl::StatusOr<ListOffsetsResponse::Partition> FirstSince(const TopicPartition& partition,
                                                            Timestamp at, Offset from,
                                                            Offset limit);
  absl::StatusOr<DeleteRecordsResponse::Partition> Delete(const TopicPartition& partition,
                                                          Offset before);
  // The answer for a partition, with an error as its code.
  template <typename Result>
  Result Answer(absl::StatusOr<Result> result) const {
    if (result.ok()) return *std::move(result);
    return {.error = cluster_.CodeOf(result.status(), Cluster::Role::kLeader)};
  }

  const Cluster& cluster_;
  Log& log_;
  TopicSettings& settings_;
  Producers& producers_;
  TransactionService& transactions_;
};

}  // namespace oncelog::broker

#endif  // ONCELOG_BROKER_SERVICES_PARTITIONS_H_
