#include "harness/aborted_input.h"

#include <algorithm>
#include <vector>

#include "base/status.h"

namespace oncelog::harness {
namespace {

// One read's worth, and backwards, so that they also change each key's last value.
absl::Status AppendCopies(Log& log, TransactionId transaction, const TopicPartition& partition) {
  ASSIGN_OR_RETURN(const Watermarks marks, log.WatermarksOf(partition));
  Records records;
  RETURN_IF_ERROR(log.Read(partition, marks.start, records).status());
  std::vector<Record> copies;
  for (const StoredRecord& record : records) copies.push_back(record);
  std::ranges::reverse(copies);
  Sequence next = 0;
  for (const Record& copy : copies) {
    RETURN_IF_ERROR(log.transactions().Append(transaction, partition, next++, {copy}).status());
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::set<TopicPartition>> FilledPartitions(Log& log) {
  std::set<TopicPartition> filled;
  ASSIGN_OR_RETURN(const auto topics, log.ListTopics());
  for (const auto& [topic, options] : topics) {
    for (int i = 0; i < options.partitions; ++i) {
      ASSIGN_OR_RETURN(const Watermarks marks, log.WatermarksOf({topic, i}));
      if (marks.end > marks.start) filled.insert({topic, i});
    }
  }
  return filled;
}

absl::Status AbortCopies(Log& log, const std::set<TopicPartition>& partitions) {
  TransactionManager& transactions = log.transactions();
  ASSIGN_OR_RETURN(const ProducerIdentity producer, transactions.Init("harness/aborted-input"));
  ASSIGN_OR_RETURN(const TransactionId transaction, transactions.Begin(producer));
  absl::Status status;
  for (const TopicPartition& each : partitions) status.Update(AppendCopies(log, transaction, each));
  status.Update(transactions.Abort(transaction));
  return status;
}

}  // namespace oncelog::harness
