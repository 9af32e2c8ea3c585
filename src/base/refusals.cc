#include "base/refusals.h"

#include <sstream>

#include "base/status.h"

namespace oncelog {

absl::Status UnknownTopic(std::string_view topic) {
  return Fail(Error::kUnknownTopic, "there is no topic %s; check the name, or create it first",
              Quoted(topic));
}

absl::Status UnknownPartition(std::string_view topic, int number, std::size_t partitions) {
  return Fail(Error::kUnknownTopic, "topic %s has no partition %d; use 0 to %d", Quoted(topic),
              number, partitions - 1);
}

absl::Status TopicExists(std::string_view topic, const TopicOptions& existing) {
  return Fail(Error::kInvalidState,
              "topic %s already exists with other options, %s; EnsureTopic() accepts those, and "
              "AlterTopic() changes them",
              Quoted(topic), (std::ostringstream() << existing).str());
}

absl::Status KeyNeeded(std::string_view compacted_topic) {
  return Fail(Error::kInvalidArgument, "topic %s is compacted; give every record a key",
              Quoted(compacted_topic));
}

absl::Status NoSuchOffset(const TopicPartition& partition, Offset offset,
                          std::optional<Offset> end) {
  return Fail(Error::kOffsetOutOfRange, "%s/%d has no offset %d; choose one from 0 to its end%s",
              partition.topic, partition.partition, offset, end ? Formatted(", %d", *end) : "");
}

absl::Status NothingToRead() {
  return MakeError(Error::kInvalidState,
                   "this consumer has nothing to read; call Subscribe() or Assign() first");
}

absl::Status NoGroup() {
  return MakeError(Error::kInvalidState, "this consumer has no group; set ConsumerOptions::group");
}

absl::Status ForeignConsumer() {
  return MakeError(Error::kInvalidArgument,
                   "the consumer is from another backend, whose offsets this transaction cannot "
                   "hold; keep them in a bookmark, as Mirror does");
}

absl::Status HistoryDiffers(const TopicPartition& partition, Offset offset) {
  return Fail(Error::kInvalidState,
              "%s partition %d was replaced or went back, so its records before offset %d are not "
              "those that the token was made for; nothing was deleted, so read them first",
              Quoted(partition.topic), partition.partition, offset);
}

absl::Status TokenOfAnotherOffset(Offset made_for, Offset offset) {
  return Fail(Error::kInvalidArgument,
              "the history token was made for offset %d, not %d; store the two together", made_for,
              offset);
}

absl::Status NotAHistoryToken(std::string_view token) {
  return Fail(Error::kInvalidArgument,
              "%s is no history token; pass what HistoryAt() gave, whole and unchanged",
              Quoted(token));
}

}  // namespace oncelog
