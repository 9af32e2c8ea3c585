#include "state/rules.h"

#include "base/status.h"

namespace oncelog::state {

absl::Status CheckLimit(std::size_t amount, std::size_t limit, std::string_view what,
                        std::string_view cure) {
  if (amount <= limit) return absl::OkStatus();
  return Fail(Error::kTooLarge, "%d %s is past the limit of %d; %s", amount, what, limit, cure);
}

absl::Status CheckName(std::string_view name, std::string_view kind) {
  if (name.empty()) return Fail(Error::kInvalidArgument, "the %s is empty; give it a name", kind);
  if (name.size() <= limits::kNameBytes) return absl::OkStatus();
  return CheckLimit(name.size(), limits::kNameBytes, absl::StrFormat("bytes in a %s", kind),
                    "choose a shorter one");
}

absl::Status CheckOffset(Offset offset) {
  if (offset >= 0) return absl::OkStatus();
  return Fail(Error::kInvalidArgument, "offset %d is negative; offsets start at 0", offset);
}

absl::Status CheckPositive(Duration time, std::string_view what) {
  if (time > Duration::zero()) return absl::OkStatus();
  return Fail(Error::kInvalidArgument, "%s cannot be %d ms; make it positive", what, time.count());
}

absl::Status WhyNotStorable(const format::RecordsSummary& records, std::string_view topic) {
  if (records.count == 0) {
    return MakeError(Error::kInvalidArgument, "the batch has no records; append at least one");
  }
  RETURN_IF_ERROR(CheckLimit(records.largest, limits::kRecordBytes, "bytes in a record",
                             "split it, or store it elsewhere and append a reference"));
  RETURN_IF_ERROR(CheckLimit(records.most_headers, limits::kHeadersPerRecord, "headers in a record",
                             "move them into its value"));
  RETURN_IF_ERROR(CheckLimit(records.max_bytes, limits::kBatchBytes, "bytes in a batch",
                             "append several, in one transaction if they belong together"));
  return Fail(Error::kInvalidArgument, "topic %s is compacted; give every record a key",
              Quoted(topic));
}

absl::Status Refusal(const ProducerStateTable::Decision& decision, const BatchStamp& batch,
                     std::string_view topic, int partition) {
  using Verdict = ProducerStateTable::Verdict;
  if (decision.verdict == Verdict::kFenced) return FencedProducer(batch.producer);
  if (decision.verdict == Verdict::kUnknownProducer) return UnknownProducer(batch.producer);
  if (batch.first_sequence < 0) {
    return Fail(Error::kInvalidArgument, "sequence %d is negative; the expected one is %d",
                batch.first_sequence, decision.expected);
  }
  if (decision.verdict == Verdict::kReused) {
    return Fail(Error::kSequenceReused,
                "sequence %d in %s/%d was stored with other content; resend the original batch, "
                "or give new records the expected sequence %d",
                batch.first_sequence, topic, partition, decision.expected);
  }
  return Fail(
      Error::kOutOfOrderSequence,
      "%s/%d expected sequence %d, but the batch starts at %d; resend from the expected one", topic,
      partition, decision.expected, batch.first_sequence);
}

absl::Status UnknownPartition(std::string_view topic, int number, std::size_t partitions) {
  return Fail(Error::kUnknownTopic, "topic %s has no partition %d; use 0 to %d", Quoted(topic),
              number, partitions - 1);
}

absl::Status UnknownProducer(ProducerIdentity producer) {
  return Fail(Error::kUnknownProducer,
              "producer %d with epoch %d was closed, has expired or was never issued by this log; "
              "get a new identity",
              static_cast<std::int64_t>(producer.id), static_cast<std::int64_t>(producer.epoch));
}

absl::Status FencedProducer(ProducerIdentity producer) {
  return Fail(Error::kFenced,
              "producer %d with epoch %d was fenced: a newer instance took over its transactional "
              "id; stop this instance, or give each its own id",
              static_cast<std::int64_t>(producer.id), static_cast<std::int64_t>(producer.epoch));
}

}  // namespace oncelog::state
