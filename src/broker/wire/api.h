// What all of Kafka's messages share: their framing, error codes and a few common shapes.
//
// Each request names its Api and its Response, and has the fields of the versions that are served.
// The names are those of Kafka's specification, shortened.
#ifndef ONCELOG_BROKER_WIRE_API_H_
#define ONCELOG_BROKER_WIRE_API_H_

#include <cstdint>
#include <limits>
#include <string>
#include <type_traits>
#include <vector>

#include "broker/wire/codec.h"
#include "oncelog/limits.h"
#include "oncelog/types.h"

namespace oncelog::broker {

struct Api {
  const char* name = "";
  std::int16_t key = 0;
  std::int16_t oldest = 0;
  std::int16_t newest = 0;
  int first_flexible = std::numeric_limits<int>::max();

  constexpr Version At(int version) const { return {version, version >= first_flexible}; }
};

enum class Code : std::int16_t {
  kUnknownServerError = -1,
  kNone = 0,
  kOffsetOutOfRange = 1,
  kCorruptMessage = 2,
  kUnknownTopicOrPartition = 3,
  kMessageTooLarge = 10,
  kOffsetMetadataTooLarge = 12,
  kCoordinatorNotAvailable = 15,
  kInvalidTopic = 17,
  kInvalidRequiredAcks = 21,
  kIllegalGeneration = 22,
  kInconsistentGroupProtocol = 23,
  kInvalidGroupId = 24,
  kUnknownMemberId = 25,
  kInvalidSessionTimeout = 26,
  kRebalanceInProgress = 27,
  kUnsupportedVersion = 35,
  kTopicAlreadyExists = 36,
  kInvalidPartitions = 37,
  kInvalidConfig = 40,
  kInvalidRequest = 42,
  kPolicyViolation = 44,
  kOutOfOrderSequenceNumber = 45,
  kInvalidProducerEpoch = 47,
  kInvalidTxnState = 48,
  kInvalidProducerIdMapping = 49,
  kInvalidTransactionTimeout = 50,
  kOperationNotAttempted = 55,
  kKafkaStorageError = 56,
  kUnknownProducerId = 59,
  kNonEmptyGroup = 68,
  kGroupIdNotFound = 69,
  kUnsupportedCompressionType = 76,
  kMemberIdRequired = 79,
  kFencedInstanceId = 82,
  kInvalidRecord = 87,
  kUnstableOffsetCommit = 88,
  kProducerFenced = 90,
};

// It follows the request's 32-bit size, and is never flexible. If the request is, tags follow it.
struct RequestHeader {
  std::int16_t key = 0;
  std::int16_t version = 0;
  std::int32_t correlation_id = 0;
  NullableString client_id = {};
  void Fields(auto& io) { io(key, version, correlation_id, client_id); }
};

// A producer as clients know it. The engine has other numbers for it.
struct WireProducer {
  std::int64_t id = -1;
  std::int16_t epoch = -1;
  bool operator==(const WireProducer&) const = default;
};

template <typename Partition>
struct Topic {
  std::string name = {};
  std::vector<Partition> partitions = {};
  void Fields(auto& io) { io(name, partitions); }
};

template <typename Partition>
using ByTopic = std::vector<Topic<Partition>>;

struct PartitionResult {
  std::int32_t index = 0;
  Code error = Code::kNone;
  void Fields(auto& io) { io(index, error); }
};

// For a topic or a group.
struct NamedResult {
  std::string name = {};
  Code error = Code::kNone;
  void Fields(auto& io) { io(name, error); }
};

inline std::int32_t IndexOf(std::int32_t partition) { return partition; }
inline std::int32_t IndexOf(const auto& partition) { return partition.index; }

// A name that is too long for a topic stays so, but is not copied whole for each partition.
template <typename Partition>
TopicPartition IdOf(const Topic<Partition>& topic, const Partition& partition) {
  return {topic.name.substr(0, limits::kTopicNameBytes + 1), IndexOf(partition)};
}

template <typename Partition>
std::vector<TopicPartition> PartitionsOf(const ByTopic<Partition>& topics) {
  std::vector<TopicPartition> all;
  for (const Topic<Partition>& topic : topics) {
    for (const Partition& partition : topic.partitions) all.push_back(IdOf(topic, partition));
  }
  return all;
}

// The results of `answer(TopicPartition, partition)`, in the shape and order of the request. It
// fills in their indexes.
template <typename Partition, typename Answer>
auto AnswerEach(const ByTopic<Partition>& topics, const Answer& answer) {
  ByTopic<std::invoke_result_t<Answer, TopicPartition, Partition>> results;
  for (const Topic<Partition>& topic : topics) {
    results.push_back({topic.name});
    for (const Partition& partition : topic.partitions) {
      const TopicPartition id = IdOf(topic, partition);
      results.back().partitions.emplace_back(answer(id, partition)).index = id.partition;
    }
  }
  return results;
}

// The same code for each partition of a request.
template <typename Result, typename Partition>
ByTopic<Result> EachWith(const ByTopic<Partition>& topics, Code error) {
  return AnswerEach(topics, [&](const auto&, const auto&) { return Result{.error = error}; });
}

// Of a response's partitions, or else its own. It is kNone if there is none.
template <typename Response>
Code FirstErrorIn(const Response& response) {
  if constexpr (requires { response.topics; }) {
    for (const auto& topic : response.topics) {
      for (const auto& each : topic.partitions) {
        if (each.error != Code::kNone) return each.error;
      }
    }
  }
  if constexpr (requires { response.error; }) return response.error;
  return Code::kNone;
}

}  // namespace oncelog::broker

#endif  // ONCELOG_BROKER_WIRE_API_H_
