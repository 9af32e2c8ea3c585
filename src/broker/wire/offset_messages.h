// The messages that commit and fetch a group's offsets.
#ifndef ONCELOG_BROKER_WIRE_OFFSET_MESSAGES_H_
#define ONCELOG_BROKER_WIRE_OFFSET_MESSAGES_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "broker/wire/api.h"
#include "broker/wire/group_messages.h"

namespace oncelog::broker {

template <int kFirstWithLeaderEpoch>
struct OffsetToCommit {
  std::int32_t index = 0;
  Offset offset = 0;
  std::int32_t leader_epoch = -1;
  NullableString metadata = {};
  void Fields(auto& io) {
    io(index, offset);
    io.Since(kFirstWithLeaderEpoch, leader_epoch);
    io(metadata);
  }
};

struct OffsetCommitResponse {
  std::int32_t throttle_ms = 0;
  ByTopic<PartitionResult> topics = {};
  void Fields(auto& io) {
    io.Since(3, throttle_ms);
    io(topics);
  }
};

struct OffsetCommitRequest {
  static constexpr Api kApi = {"OffsetCommit", 8, 2, 7};
  using Response = OffsetCommitResponse;
  std::string group = {};
  Membership member = {};
  std::int64_t retention_ms = -1;
  ByTopic<OffsetToCommit<6>> topics = {};
  void Fields(auto& io) {
    io(group, member.generation, member.id);
    io.Since(7, member.instance_id);
    io.Until(4, retention_ms);
    io(topics);
  }
};

struct TxnOffsetCommitResponse {
  std::int32_t throttle_ms = 0;
  ByTopic<PartitionResult> topics = {};
  void Fields(auto& io) { io(throttle_ms, topics); }
};

struct TxnOffsetCommitRequest {
  static constexpr Api kApi = {"TxnOffsetCommit", 28, 0, 3, 3};
  using Response = TxnOffsetCommitResponse;
  std::string transactional_id = {};
  std::string group = {};
  WireProducer producer = {};
  Membership member = {};
  ByTopic<OffsetToCommit<2>> topics = {};
  void Fields(auto& io) {
    io(transactional_id, group, producer.id, producer.epoch);
    io.Since(3, member.generation, member.id, member.instance_id);
    io(topics);
  }
};

struct OffsetFetchResponse {
  struct Partition {
    std::int32_t index = 0;
    Offset offset = -1;
    std::int32_t leader_epoch = -1;
    std::string metadata = {};
    Code error = Code::kNone;
    void Fields(auto& io) {
      io(index, offset);
      io.Since(5, leader_epoch);
      io(metadata, error);
    }
  };
  std::int32_t throttle_ms = 0;
  ByTopic<Partition> topics = {};
  Code error = Code::kNone;
  void Fields(auto& io) {
    io.Since(3, throttle_ms);
    io(topics);
    io.Since(2, error);
  }
};

struct OffsetFetchRequest {
  static constexpr Api kApi = {"OffsetFetch", 9, 1, 7, 6};
  using Response = OffsetFetchResponse;
  std::string group = {};
  std::optional<ByTopic<std::int32_t>> topics = {};  // None: all that have an offset.
  bool require_stable = false;
  void Fields(auto& io) {
    io(group, topics);
    io.Since(7, require_stable);
  }
};

}  // namespace oncelog::broker

#endif  // ONCELOG_BROKER_WIRE_OFFSET_MESSAGES_H_
