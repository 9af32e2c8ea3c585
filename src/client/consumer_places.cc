#include "client/consumer_places.h"

namespace oncelog::client {

absl::Status NoCommittedOffset(const TopicPartition& partition) {
  return Fail(Error::kOffsetOutOfRange,
              "there is no committed offset for %s/%d, and the reset policy is kFail; Seek() to "
              "where reading should start",
              partition.topic, partition.partition);
}

absl::Status NotHeldForSeek(const TopicPartition& partition) {
  return Fail(Error::kInvalidState,
              "this consumer does not hold %s/%d; Assign() it, or seek from on_assignment",
              Quoted(partition.topic), partition.partition);
}

absl::Status NotHeldForCommit(const TopicPartition& partition) {
  return Fail(Error::kTransactionAborted,
              "this consumer does not hold %s/%d, so it cannot commit for it; abort the "
              "transaction, and call Rewind()",
              Quoted(partition.topic), partition.partition);
}

absl::Status LostUncommitted(std::string_view group) {
  return Fail(Error::kTransactionAborted,
              "a rebalance of group %s took a partition whose polled records were not committed, "
              "and its new owner reads them again; abort any transaction, and call Rewind()",
              Quoted(group));
}

absl::Status LostAndRegained(std::string_view group, const TopicPartition& partition) {
  return Fail(Error::kTransactionAborted,
              "since the last poll, a rebalance of group %s took %s/%d or its topic was replaced, "
              "so the offset may be out of date; abort the transaction, and call Rewind()",
              Quoted(group), Quoted(partition.topic), partition.partition);
}

}  // namespace oncelog::client
