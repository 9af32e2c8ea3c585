#include "state/rules.h"

#include "base/checks.h"
#include "base/ids.h"
#include "base/refusals.h"
#include "base/status.h"

namespace oncelog::state {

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
  return KeyNeeded(topic);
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
    return Fail(
        Error::kSequenceReused,
        "sequence %d in %s/%d began a batch with other records, or more or fewer; resend that "
        "batch as it was, or leave out the records that are stored and send the rest from the "
        "expected sequence %d",
        batch.first_sequence, topic, partition, decision.expected);
  }
  return Fail(Error::kOutOfOrderSequence,
              "%s/%d expected sequence %d, but the batch starts at %d; send the records from the "
              "expected one on",
              topic, partition, decision.expected, batch.first_sequence);
}

absl::Status UnknownProducer(ProducerIdentity producer) {
  return Fail(Error::kUnknownProducer,
              "producer %d with epoch %d was closed, has expired or was never issued by this log; "
              "get a new identity",
              NumberOf(producer.id), NumberOf(producer.epoch));
}

absl::Status FencedProducer(ProducerIdentity producer) {
  return Fail(Error::kFenced,
              "producer %d with epoch %d was fenced: a newer instance took over its transactional "
              "id; stop this instance, or give each its own id",
              NumberOf(producer.id), NumberOf(producer.epoch));
}

absl::Status EndedError(TransactionId id, std::optional<format::Outcome> outcome) {
  const auto number = NumberOf(id);
  const auto aborted = [&](std::string_view how) {
    return Fail(Error::kTransactionAborted,
                "transaction %d was aborted%s; do its work again in a new one", number, how);
  };
  if (!outcome) {
    return Fail(Error::kInvalidState,
                "transaction %d is forgotten or never began: only each transactional id's last "
                "outcome is kept; read the log to see what it holds",
                number);
  }
  switch (*outcome) {
    case format::Outcome::kCommitted:
      return Fail(Error::kInvalidState, "transaction %d is already committed; begin a new one",
                  number);
    case format::Outcome::kFenced:
      return Fail(Error::kFenced,
                  "transaction %d was aborted and its producer fenced: a newer instance took over "
                  "the transactional id; stop this instance, or give each its own id",
                  number);
    case format::Outcome::kTimedOut:
      return aborted(" when it timed out (raise the timeout if it needs longer)");
    case format::Outcome::kRestarted:
      return aborted(" by a restart of the log");
    case format::Outcome::kTopicDeleted:
      return aborted(" because one of its topics was deleted");
    case format::Outcome::kAborted:
      break;
  }
  return aborted("");
}

}  // namespace oncelog::state
