#include "kafka/rdkafka/errors.h"

#include "base/status.h"

namespace oncelog::kafka {
namespace {

// Codes that librdkafka 2.0 has no name for. They go by number, because a program may run with a
// later librdkafka than it was compiled with.
enum LaterCode {
  kLogTruncation = -139,
  kAnotherRecordIsInvalid = -138,  // Before 2.4, each record of the batch gets INVALID_RECORD.
  kDestroyBroker = -137,
  kUnknownTopicId = 100,
  kInconsistentTopicId = 103,
  kFetchSessionTopicIdError = 106,
  kFencedMemberEpoch = 110,
  kStaleMemberEpoch = 113,
  kTransactionAbortable = 120,
  kRebootstrapRequired = 129,
};

const char* WhyInvalid(Code code, bool before_1970) {
  if (code == RD_KAFKA_RESP_ERR_INVALID_TIMESTAMP) {
    return "has a timestamp too far from the broker's clock; correct it, or raise the topic's "
           "'message.timestamp.after.max.ms' or 'message.timestamp.before.max.ms'";
  }
  if (code == RD_KAFKA_RESP_ERR_INVALID_RECORD ||
      static_cast<int>(code) == kAnotherRecordIsInvalid) {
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

Meaning MeaningOf(Code code) {
  switch (static_cast<int>(code)) {
    case RD_KAFKA_RESP_ERR_NO_ERROR:
      return {Error::kNone, ""};
    case kDestroyBroker:
    case kRebootstrapRequired:
    case RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN:
    case RD_KAFKA_RESP_ERR__AUTHENTICATION:
    case RD_KAFKA_RESP_ERR__DESTROY:
    case RD_KAFKA_RESP_ERR__INTR:
    case RD_KAFKA_RESP_ERR__MSG_TIMED_OUT:
    case RD_KAFKA_RESP_ERR__OUTDATED:
    case RD_KAFKA_RESP_ERR__PARTIAL:
    case RD_KAFKA_RESP_ERR__RESOLVE:
    case RD_KAFKA_RESP_ERR__RETRY:
    case RD_KAFKA_RESP_ERR__SSL:
    case RD_KAFKA_RESP_ERR__TIMED_OUT:
    case RD_KAFKA_RESP_ERR__TIMED_OUT_QUEUE:
    case RD_KAFKA_RESP_ERR__TRANSPORT:
    case RD_KAFKA_RESP_ERR__UNKNOWN_BROKER:
    case RD_KAFKA_RESP_ERR__WAIT_CACHE:
    case RD_KAFKA_RESP_ERR__WAIT_COORD:
    case RD_KAFKA_RESP_ERR_NETWORK_EXCEPTION:
    case RD_KAFKA_RESP_ERR_REQUEST_TIMED_OUT:
      return {Error::kUnavailable,
              "check that the cluster is up and that the address and the security settings are "
              "right, and try again"};
    case kFetchSessionTopicIdError:
    case kInconsistentTopicId:
    case kUnknownTopicId:
    case RD_KAFKA_RESP_ERR__QUEUE_FULL:
    case RD_KAFKA_RESP_ERR_BROKER_NOT_AVAILABLE:
    case RD_KAFKA_RESP_ERR_CONCURRENT_TRANSACTIONS:
    case RD_KAFKA_RESP_ERR_COORDINATOR_LOAD_IN_PROGRESS:
    case RD_KAFKA_RESP_ERR_COORDINATOR_NOT_AVAILABLE:
    case RD_KAFKA_RESP_ERR_ELIGIBLE_LEADERS_NOT_AVAILABLE:
    case RD_KAFKA_RESP_ERR_FENCED_LEADER_EPOCH:
    case RD_KAFKA_RESP_ERR_FETCH_SESSION_ID_NOT_FOUND:
    case RD_KAFKA_RESP_ERR_INVALID_FETCH_SESSION_EPOCH:
    case RD_KAFKA_RESP_ERR_KAFKA_STORAGE_ERROR:
    case RD_KAFKA_RESP_ERR_LEADER_NOT_AVAILABLE:
    case RD_KAFKA_RESP_ERR_LISTENER_NOT_FOUND:
    case RD_KAFKA_RESP_ERR_NOT_CONTROLLER:
    case RD_KAFKA_RESP_ERR_NOT_COORDINATOR:
    case RD_KAFKA_RESP_ERR_NOT_ENOUGH_REPLICAS:
    case RD_KAFKA_RESP_ERR_NOT_ENOUGH_REPLICAS_AFTER_APPEND:
    case RD_KAFKA_RESP_ERR_NOT_LEADER_FOR_PARTITION:
    case RD_KAFKA_RESP_ERR_OFFSET_NOT_AVAILABLE:
    case RD_KAFKA_RESP_ERR_PREFERRED_LEADER_NOT_AVAILABLE:
    case RD_KAFKA_RESP_ERR_REPLICA_NOT_AVAILABLE:
    case RD_KAFKA_RESP_ERR_THROTTLING_QUOTA_EXCEEDED:
    case RD_KAFKA_RESP_ERR_UNKNOWN_LEADER_EPOCH:
    case RD_KAFKA_RESP_ERR_UNSTABLE_OFFSET_COMMIT:
      return {Error::kUnavailable, "the cluster is busy or short of brokers, so try again"};
    case RD_KAFKA_RESP_ERR__FENCED:
    case RD_KAFKA_RESP_ERR_INVALID_PRODUCER_EPOCH:
    case RD_KAFKA_RESP_ERR_INVALID_TXN_STATE:
    case RD_KAFKA_RESP_ERR_PRODUCER_FENCED:
      return {Error::kFenced,
              "a newer instance took over the transactional id, or the transaction timed out, "
              "which Kafka does not tell apart; stop this instance"};
    case RD_KAFKA_RESP_ERR_FENCED_INSTANCE_ID:
      return {Error::kFenced,
              "a newer member took over the instance id; stop this one, or give each its own id"};
    case RD_KAFKA_RESP_ERR_INVALID_PRODUCER_ID_MAPPING:
    case RD_KAFKA_RESP_ERR_UNKNOWN_PRODUCER_ID:
      return {Error::kUnknownProducer, "the cluster forgot the producer; make a new one"};
    case kFencedMemberEpoch:
    case kStaleMemberEpoch:
    case RD_KAFKA_RESP_ERR__ASSIGNMENT_LOST:
    case RD_KAFKA_RESP_ERR__MAX_POLL_EXCEEDED:
    case RD_KAFKA_RESP_ERR_ILLEGAL_GENERATION:
    case RD_KAFKA_RESP_ERR_REBALANCE_IN_PROGRESS:
    case RD_KAFKA_RESP_ERR_UNKNOWN_MEMBER_ID:
      return {Error::kTransactionAborted,
              "the group was rebalanced; abort any transaction, rewind and poll again"};
    case kTransactionAbortable:
    case RD_KAFKA_RESP_ERR__PURGE_INFLIGHT:
    case RD_KAFKA_RESP_ERR__PURGE_QUEUE:
      return {Error::kTransactionAborted,
              "the transaction was given up; abort it and do the work again"};
    case RD_KAFKA_RESP_ERR__UNKNOWN_PARTITION:
    case RD_KAFKA_RESP_ERR__UNKNOWN_TOPIC:
    case RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART:
      return {Error::kUnknownTopic, "check the topic's name, or create it first"};
    case RD_KAFKA_RESP_ERR__AUTO_OFFSET_RESET:
    case RD_KAFKA_RESP_ERR_OFFSET_OUT_OF_RANGE:
      return {Error::kOffsetOutOfRange, "choose an offset within the partition's watermarks"};
    case RD_KAFKA_RESP_ERR_INVALID_COMMIT_OFFSET_SIZE:
    case RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE:
    case RD_KAFKA_RESP_ERR_RECORD_LIST_TOO_LARGE:
      return {
          Error::kTooLarge,
          "split it, or raise both 'max.request.size' here and the topic's 'max.message.bytes'"};
    case RD_KAFKA_RESP_ERR__INVALID_ARG:
    case RD_KAFKA_RESP_ERR_INCONSISTENT_GROUP_PROTOCOL:
    case RD_KAFKA_RESP_ERR_INVALID_CONFIG:
    case RD_KAFKA_RESP_ERR_INVALID_GROUP_ID:
    case RD_KAFKA_RESP_ERR_INVALID_PARTITIONS:
    case RD_KAFKA_RESP_ERR_INVALID_RECORD:
    case RD_KAFKA_RESP_ERR_INVALID_REPLICATION_FACTOR:
    case RD_KAFKA_RESP_ERR_INVALID_REQUEST:
    case RD_KAFKA_RESP_ERR_INVALID_SESSION_TIMEOUT:
    case RD_KAFKA_RESP_ERR_INVALID_TIMESTAMP:
    case RD_KAFKA_RESP_ERR_INVALID_TRANSACTION_TIMEOUT:
    case RD_KAFKA_RESP_ERR_TOPIC_EXCEPTION:
      return {Error::kInvalidArgument, "give a value that the cluster's settings allow"};
    case RD_KAFKA_RESP_ERR__CONFLICT:
    case RD_KAFKA_RESP_ERR__STATE:
    case RD_KAFKA_RESP_ERR_NON_EMPTY_GROUP:
    case RD_KAFKA_RESP_ERR_TOPIC_ALREADY_EXISTS:
      return {Error::kInvalidState, "end what is in the way first"};
    case RD_KAFKA_RESP_ERR_CLUSTER_AUTHORIZATION_FAILED:
    case RD_KAFKA_RESP_ERR_GROUP_AUTHORIZATION_FAILED:
    case RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED:
    case RD_KAFKA_RESP_ERR_TRANSACTIONAL_ID_AUTHORIZATION_FAILED:
      return {Error::kInvalidState, "grant this client the right in the cluster's ACLs"};
    case RD_KAFKA_RESP_ERR__NOT_IMPLEMENTED:
    case RD_KAFKA_RESP_ERR__UNSUPPORTED_FEATURE:
    case RD_KAFKA_RESP_ERR_POLICY_VIOLATION:
    case RD_KAFKA_RESP_ERR_TOPIC_DELETION_DISABLED:
    case RD_KAFKA_RESP_ERR_UNSUPPORTED_COMPRESSION_TYPE:
    case RD_KAFKA_RESP_ERR_UNSUPPORTED_FOR_MESSAGE_FORMAT:
    case RD_KAFKA_RESP_ERR_UNSUPPORTED_VERSION:
      return {Error::kUnsupported,
              "the cluster's version or settings, or the topic's, rule it out"};
    case RD_KAFKA_RESP_ERR__BAD_COMPRESSION:
    case RD_KAFKA_RESP_ERR__BAD_MSG:
    case RD_KAFKA_RESP_ERR_INVALID_MSG:
      return {Error::kCorrupt,
              "the bytes were damaged at the broker or on the way; check its disk and its log"};
    case kLogTruncation:
      return {Error::kIo,
              "the cluster has lost records that were read, as after an unclean election; check "
              "what was done with them"};
    default:
      return {Error::kIo, "see the brokers' logs"};
  }
}

Meaning MeaningOfFatal(Code code) {
  const Meaning meaning = MeaningOf(code);
  const bool invites_more = meaning.error == Error::kUnavailable ||
                            meaning.error == Error::kTransactionAborted ||
                            meaning.error == Error::kIo;
  return invites_more ? Meaning{Error::kIo, "this client is finished, so make a new one"} : meaning;
}

absl::Status InvalidRecordOf(const rd_kafka_message_t& message, bool before_1970) {
  const char* const why = WhyInvalid(message.err, before_1970);
  if (why == nullptr) return absl::OkStatus();
  return Fail(Error::kInvalidArgument,
              "%s partition %d refused a batch (%s), because one of its records %s",
              Quoted(rd_kafka_topic_name(message.rkt)), message.partition,
              rd_kafka_err2name(message.err), why);
}

}  // namespace oncelog::kafka
