#include "broker/services/cluster.h"

#include "oncelog/error.h"

namespace oncelog::broker {

Code Cluster::CodeOf(const absl::Status& status, Role role) const {
  const Error error = ErrorOf(status);
  // These three are part of any client's day.
  if (error == Error::kNone) return Code::kNone;
  if (error == Error::kUnknownTopic) return Code::kUnknownTopicOrPartition;
  if (error == Error::kOffsetOutOfRange) return Code::kOffsetOutOfRange;

  Tell(Severity::kWarning, MessageOf(status));
  const bool is_leader = role == Role::kLeader;
  switch (error) {
    case Error::kOutOfOrderSequence:
    case Error::kSequenceReused:
      return Code::kOutOfOrderSequenceNumber;
    case Error::kUnknownProducer:
      return is_leader ? Code::kUnknownProducerId : Code::kInvalidProducerIdMapping;
    case Error::kFenced:
    case Error::kTransactionAborted:
      return Code::kInvalidProducerEpoch;
    case Error::kTooLarge:
      return is_leader ? Code::kMessageTooLarge : Code::kInvalidRequest;
    case Error::kInvalidArgument:
      return is_leader ? Code::kInvalidRecord : Code::kInvalidRequest;
    case Error::kInvalidState:  // Such as a write to a read-only log, which no retry would mend.
      return Code::kUnknownServerError;
    default:
      return is_leader ? Code::kKafkaStorageError : Code::kCoordinatorNotAvailable;
  }
}

}  // namespace oncelog::broker
