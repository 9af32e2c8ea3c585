#include "kafka/record_refusals.h"

#include "base/status.h"

namespace oncelog::kafka {
namespace {

// _INVALID_DIFFERENT_RECORD, which the headers before librdkafka 2.4 lack. Earlier releases give
// INVALID_RECORD for each record of the batch.
constexpr auto kAnotherRecordIsInvalid = static_cast<Code>(-138);

const char* WhyInvalid(Code code, bool before_1970) {
  if (code == RD_KAFKA_RESP_ERR_INVALID_TIMESTAMP) {
    return "has a timestamp too far from the broker's clock; correct it, or raise the topic's "
           "'message.timestamp.after.max.ms' or 'message.timestamp.before.max.ms'";
  }
  if (code == RD_KAFKA_RESP_ERR_INVALID_RECORD || code == kAnotherRecordIsInvalid) {
    return "is not valid in that topic; give it a key if the topic is compacted, and else see the "
           "broker's log";
  }
  // A broker stumbles over such a record when it compresses the batch, and has no code for that.
  if (code == RD_KAFKA_RESP_ERR_UNKNOWN && before_1970) {
    return "has a timestamp before 1970, which a broker cannot compress; give another, or leave "
           "the topic's compression to the producer";
  }
  return nullptr;
}

}  // namespace

absl::Status InvalidRecordOf(const rd_kafka_message_t& message, bool before_1970) {
  const char* const why = WhyInvalid(message.err, before_1970);
  if (why == nullptr) return absl::OkStatus();
  return Fail(Error::kInvalidArgument,
              "%s partition %d refused a batch (%s), because one of its records %s",
              Quoted(rd_kafka_topic_name(message.rkt)), message.partition,
              rd_kafka_err2name(message.err), why);
}

}  // namespace oncelog::kafka
