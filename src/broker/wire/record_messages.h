// The messages that write and read partitions.
#ifndef ONCELOG_BROKER_WIRE_RECORD_MESSAGES_H_
#define ONCELOG_BROKER_WIRE_RECORD_MESSAGES_H_

#include <cstdint>
#include <string>
#include <vector>

#include "broker/wire/api.h"

namespace oncelog::broker {

struct ProduceResponse {
  struct Partition {
    std::int32_t index = 0;
    Code error = Code::kNone;
    Offset base_offset = -1;
    std::int64_t log_append_time_ms = -1;
    Offset log_start_offset = -1;
    void Fields(auto& io) {
      io(index, error, base_offset);
      io.Since(2, log_append_time_ms);
      io.Since(5, log_start_offset);
    }
  };
  ByTopic<Partition> topics = {};
  std::int32_t throttle_ms = 0;
  void Fields(auto& io) {
    io(topics);
    io.Since(1, throttle_ms);
  }
};

struct ProduceRequest {
  // Versions before 3 carry an older format of records, which is refused. They are offered all the
  // same, because librdkafka would otherwise not compress.
  static constexpr Api kApi = {"Produce", 0, 0, 7};
  using Response = ProduceResponse;
  struct Partition {
    std::int32_t index = 0;
    Bytes records = {};
    void Fields(auto& io) { io(index, records); }
  };
  NullableString transactional_id = {};
  std::int16_t acks = -1;
  std::int32_t timeout_ms = 0;
  ByTopic<Partition> topics = {};
  void Fields(auto& io) {
    io.Since(3, transactional_id);
    io(acks, timeout_ms, topics);
  }
};

struct FetchResponse {
  struct AbortedTransaction {
    std::int64_t producer_id = 0;
    Offset first_offset = 0;
    void Fields(auto& io) { io(producer_id, first_offset); }
  };
  struct Partition {
    std::int32_t index = 0;
    Code error = Code::kNone;
    Offset high_watermark = -1;
    Offset last_stable_offset = -1;
    Offset log_start_offset = -1;
    std::vector<AbortedTransaction> aborted_transactions = {};
    std::int32_t preferred_read_replica = -1;
    Bytes records = {};
    void Fields(auto& io) {
      io(index, error, high_watermark, last_stable_offset);
      io.Since(5, log_start_offset);
      io(aborted_transactions);
      io.Since(11, preferred_read_replica);
      io(records);
    }
  };
  std::int32_t throttle_ms = 0;
  Code error = Code::kNone;
  std::int32_t session_id = 0;  // No session, so each request lists all its partitions.
  ByTopic<Partition> topics = {};
  void Fields(auto& io) {
    io(throttle_ms);
    io.Since(7, error, session_id);
    io(topics);
  }
};

struct FetchRequest {
  static constexpr Api kApi = {"Fetch", 1, 4, 11};
  using Response = FetchResponse;
  struct Partition {
    std::int32_t index = 0;
    std::int32_t leader_epoch = -1;
    Offset offset = 0;
    Offset log_start_offset = -1;
    std::int32_t max_bytes = 1 << 20;
    void Fields(auto& io) {
      io(index);
      io.Since(9, leader_epoch);
      io(offset);
      io.Since(5, log_start_offset);
      io(max_bytes);
    }
  };
  std::int32_t replica_id = -1;
  std::int32_t max_wait_ms = 0;
  std::int32_t min_bytes = 1;
  std::int32_t max_bytes = 50 << 20;
  bool read_committed = false;
  std::int32_t session_id = 0;
  std::int32_t session_epoch = -1;
  ByTopic<Partition> topics = {};
  ByTopic<std::int32_t> forgotten = {};
  std::string rack = {};
  void Fields(auto& io) {
    io(replica_id, max_wait_ms, min_bytes, max_bytes, read_committed);
    io.Since(7, session_id, session_epoch);
    io(topics);
    io.Since(7, forgotten);
    io.Since(11, rack);
  }
};

struct ListOffsetsResponse {
  struct Partition {
    std::int32_t index = 0;
    Code error = Code::kNone;
    std::int64_t timestamp = -1;
    Offset offset = -1;
    void Fields(auto& io) { io(index, error, timestamp, offset); }
  };
  std::int32_t throttle_ms = 0;
  ByTopic<Partition> topics = {};
  void Fields(auto& io) {
    io.Since(2, throttle_ms);
    io(topics);
  }
};

struct ListOffsetsRequest {
  static constexpr Api kApi = {"ListOffsets", 2, 1, 3};
  using Response = ListOffsetsResponse;
  static constexpr std::int64_t kLatest = -1;
  static constexpr std::int64_t kEarliest = -2;
  struct Partition {
    std::int32_t index = 0;
    std::int64_t timestamp = kLatest;
    void Fields(auto& io) { io(index, timestamp); }
  };
  std::int32_t replica_id = -1;
  bool read_committed = false;
  ByTopic<Partition> topics = {};
  void Fields(auto& io) {
    io(replica_id);
    io.Since(2, read_committed);
    io(topics);
  }
};

struct DeleteRecordsResponse {
  struct Partition {
    std::int32_t index = 0;
    Offset low_watermark = -1;
    Code error = Code::kNone;
    void Fields(auto& io) { io(index, low_watermark, error); }
  };
  std::int32_t throttle_ms = 0;
  ByTopic<Partition> topics = {};
  void Fields(auto& io) { io(throttle_ms, topics); }
};

struct DeleteRecordsRequest {
  static constexpr Api kApi = {"DeleteRecords", 21, 0, 1};
  using Response = DeleteRecordsResponse;
  struct Partition {
    std::int32_t index = 0;
    Offset offset = -1;  // -1 stands for the end.
    void Fields(auto& io) { io(index, offset); }
  };
  ByTopic<Partition> topics = {};
  std::int32_t timeout_ms = 0;
  void Fields(auto& io) { io(topics, timeout_ms); }
};

}  // namespace oncelog::broker

#endif  // ONCELOG_BROKER_WIRE_RECORD_MESSAGES_H_
