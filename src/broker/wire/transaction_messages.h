// The messages of the transaction coordinator.
#ifndef ONCELOG_BROKER_WIRE_TRANSACTION_MESSAGES_H_
#define ONCELOG_BROKER_WIRE_TRANSACTION_MESSAGES_H_

#include <cstdint>
#include <string>
#include <vector>

#include "broker/wire/api.h"

namespace oncelog::broker {

struct InitProducerIdResponse {
  std::int32_t throttle_ms = 0;
  Code error = Code::kNone;
  WireProducer producer = {};
  void Fields(auto& io) { io(throttle_ms, error, producer.id, producer.epoch); }
};

struct InitProducerIdRequest {
  static constexpr Api kApi = {"InitProducerId", 22, 0, 4, 2};
  using Response = InitProducerIdResponse;
  NullableString transactional_id = {};
  std::int32_t timeout_ms = 60'000;
  WireProducer producer = {};  // Given by a producer that wants a new epoch after an error.
  void Fields(auto& io) {
    io(transactional_id, timeout_ms);
    io.Since(3, producer.id, producer.epoch);
  }
};

struct AddPartitionsToTxnResponse {
  std::int32_t throttle_ms = 0;
  ByTopic<PartitionResult> topics = {};
  void Fields(auto& io) { io(throttle_ms, topics); }
};

struct AddPartitionsToTxnRequest {
  static constexpr Api kApi = {"AddPartitionsToTxn", 24, 0, 2};
  using Response = AddPartitionsToTxnResponse;
  std::string transactional_id = {};
  WireProducer producer = {};
  ByTopic<std::int32_t> topics = {};
  void Fields(auto& io) { io(transactional_id, producer.id, producer.epoch, topics); }
};

struct TxnResponse {
  std::int32_t throttle_ms = 0;
  Code error = Code::kNone;
  void Fields(auto& io) { io(throttle_ms, error); }
};

struct AddOffsetsToTxnRequest {
  static constexpr Api kApi = {"AddOffsetsToTxn", 25, 0, 2};
  using Response = TxnResponse;
  std::string transactional_id = {};
  WireProducer producer = {};
  std::string group = {};
  void Fields(auto& io) { io(transactional_id, producer.id, producer.epoch, group); }
};

struct EndTxnRequest {
  static constexpr Api kApi = {"EndTxn", 26, 0, 2};
  using Response = TxnResponse;
  std::string transactional_id = {};
  WireProducer producer = {};
  bool commit = false;
  void Fields(auto& io) { io(transactional_id, producer.id, producer.epoch, commit); }
};

}  // namespace oncelog::broker

#endif  // ONCELOG_BROKER_WIRE_TRANSACTION_MESSAGES_H_
