#include "broker/services/partitions.h"

#include "absl/strings/match.h"
#include "base/checks.h"
#include "base/status.h"
#include "broker/wire/record_batch.h"

namespace oncelog::broker {

ProduceResponse PartitionService::Handle(const ProduceRequest& request) {
  if (request.acks < -1 || request.acks > 1) {
    return {EachWith<ProduceResponse::Partition>(request.topics, Code::kInvalidRequiredAcks)};
  }
  return {AnswerEach(request.topics, [&](const TopicPartition& partition, const auto& sent) {
    return Answer(Produce(request.transactional_id, partition, sent.records.data));
  })};
}

absl::StatusOr<ProduceResponse::Partition> PartitionService::Produce(
    const NullableString& transactional_id, const TopicPartition& partition,
    std::string_view bytes) {
  ASSIGN_OR_RETURN(const Watermarks marks, log_.WatermarksOf(partition));
  ASSIGN_OR_RETURN(const TopicSettings::Settings* settings, settings_.Of(partition.topic));
  RETURN_IF_ERROR(CheckLimit(bytes.size(), settings->max_batch_bytes, "bytes in a batch",
                             "send smaller ones, or raise the topic's max.message.bytes"));
  ProduceResponse::Partition result = {.log_start_offset = marks.start};
  absl::StatusOr<ParsedBatch> batch = ParseBatch(bytes, cluster_.options.max_request_bytes);
  if (!batch.ok()) {
    result.error = cluster_.CodeOf(batch.status(), Cluster::Role::kLeader);
    // From the log, these two would be about its own files.
    if (ErrorOf(batch.status()) == Error::kCorrupt) result.error = Code::kCorruptMessage;
    if (ErrorOf(batch.status()) == Error::kUnsupported) {
      result.error = Code::kUnsupportedCompressionType;
    }
    return result;
  }

  // The log stamps them, so that a retry is still the same batch.
  if (settings->log_append_time) {
    for (Record& record : batch->records) record.timestamp.reset();
  }
  const auto [error, offset] = Append(transactional_id, {partition, settings->identity, *batch});
  result.error = error;
  if (error != Code::kNone) return result;
  result.base_offset = offset;
  if (settings->log_append_time) {
    const auto stored = FirstSince(partition, Timestamp::min(), offset, offset + 1);
    if (stored.ok()) result.log_append_time_ms = stored->timestamp;
  }
  return result;
}

Coded<Offset> PartitionService::Append(const NullableString& transactional_id,
                                       const Delivery& delivery) {
  const BatchHeader& header = delivery.batch.header;
  const bool is_transactional = (header.attributes & BatchHeader::kTransactional) != 0;
  if (is_transactional != transactional_id.has_value()) return {Code::kInvalidTxnState};
  if (header.producer.id >= 0 && header.base_sequence < 0) return {Code::kInvalidRecord};
  if (is_transactional) return transactions_.Append(*transactional_id, delivery);

  const auto append = [&]() -> absl::StatusOr<Offset> {
    if (header.producer.id >= 0) return producers_.Append(delivery);
    ASSIGN_OR_RETURN(const Appended plain, log_.Append(delivery.partition, delivery.batch.records));
    return plain.first_offset.value_or(-1);
  };
  const absl::StatusOr<Offset> offset = append();
  return {cluster_.CodeOf(offset.status(), Cluster::Role::kLeader), offset.value_or(-1)};
}

ListOffsetsResponse PartitionService::Handle(const ListOffsetsRequest& request) {
  const auto find = [&](const TopicPartition& partition, const auto& wanted) {
    return Answer(Find(partition, wanted.timestamp, request.read_committed));
  };
  return {.topics = AnswerEach(request.topics, find)};
}

absl::StatusOr<ListOffsetsResponse::Partition> PartitionService::Find(
    const TopicPartition& partition, std::int64_t timestamp, bool read_committed) {
  using Found = ListOffsetsResponse::Partition;
  ASSIGN_OR_RETURN(const Watermarks marks, log_.WatermarksOf(partition));
  const Offset limit = read_committed ? marks.last_stable : marks.end;
  if (timestamp == ListOffsetsRequest::kLatest) return Found{.offset = limit};
  if (timestamp == ListOffsetsRequest::kEarliest) return Found{.offset = marks.start};
  if (timestamp < 0) return Found{.error = Code::kUnsupportedVersion};
  // The log's search stops at the oldest open transaction, and does not give the record's time.
  const Timestamp at{Duration(timestamp)};
  ASSIGN_OR_RETURN(const Offset from, log_.OffsetForTime(partition, at));
  return FirstSince(partition, at, from, limit);
}

// The offset and timestamp are -1 if there is no such record.
absl::StatusOr<ListOffsetsResponse::Partition> PartitionService::FirstSince(
    const TopicPartition& partition, Timestamp at, Offset from, Offset limit) {
  using Found = ListOffsetsResponse::Partition;
  for (Records records; from < limit;) {
    ASSIGN_OR_RETURN(from, log_.Read(partition, from, records, {Isolation::kReadUncommitted}));
    for (const StoredRecord& record : records) {
      if (record.offset >= limit || record.timestamp < at) continue;
      return Found{.timestamp = record.timestamp.time_since_epoch().count(),
                   .offset = record.offset};
    }
    if (records.empty()) break;
  }
  return Found();
}

DeleteRecordsResponse PartitionService::Handle(const DeleteRecordsRequest& request) {
  const auto trim = [&](const TopicPartition& partition, const auto& wanted) {
    return Answer(Delete(partition, wanted.offset));
  };
  return {.topics = AnswerEach(request.topics, trim)};
}

absl::StatusOr<DeleteRecordsResponse::Partition> PartitionService::Delete(
    const TopicPartition& partition, Offset before) {
  ASSIGN_OR_RETURN(const Watermarks old, log_.WatermarksOf(partition));
  ASSIGN_OR_RETURN(Properties settings, settings_.Effective(partition.topic));
  if (!absl::StrContains(settings["cleanup.policy"], "delete")) {
    return DeleteRecordsResponse::Partition{.error = Code::kPolicyViolation};
  }
  RETURN_IF_ERROR(log_.DeleteBefore(partition, before == -1 ? old.end : before));
  ASSIGN_OR_RETURN(const Watermarks marks, log_.WatermarksOf(partition));
  return DeleteRecordsResponse::Partition{.low_watermark = marks.start};
}

}  // namespace oncelog::broker
