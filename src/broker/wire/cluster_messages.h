// The messages by which a client finds its way: versions, brokers, topics and coordinators.
#ifndef ONCELOG_BROKER_WIRE_CLUSTER_MESSAGES_H_
#define ONCELOG_BROKER_WIRE_CLUSTER_MESSAGES_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "broker/wire/api.h"

namespace oncelog::broker {

struct ApiVersionsResponse {
  struct Range {
    std::int16_t key = 0;
    std::int16_t oldest = 0;
    std::int16_t newest = 0;
    void Fields(auto& io) { io(key, oldest, newest); }
  };
  Code error = Code::kNone;
  std::vector<Range> apis = {};
  std::int32_t throttle_ms = 0;
  void Fields(auto& io) {
    io(error, apis);
    io.Since(1, throttle_ms);
  }
};

struct ApiVersionsRequest {
  static constexpr Api kApi = {"ApiVersions", 18, 0, 3, 3};
  using Response = ApiVersionsResponse;
  std::string software_name = {};
  std::string software_version = {};
  void Fields(auto& io) { io.Since(3, software_name, software_version); }
};

inline constexpr std::int32_t kNodeId = 1;

struct Endpoint {
  std::int32_t node_id = kNodeId;
  std::string host = "127.0.0.1";
  std::int32_t port = 0;
  NullableString rack = {};
  void Fields(auto& io) {
    io(node_id, host, port);
    io.Since(1, rack);
  }
};

struct MetadataResponse {
  struct Partition {
    Code error = Code::kNone;
    std::int32_t index = 0;
    std::int32_t leader = kNodeId;
    std::vector<std::int32_t> replicas = {};
    std::vector<std::int32_t> in_sync = {};
    void Fields(auto& io) { io(error, index, leader, replicas, in_sync); }
  };
  struct Topic {
    Code error = Code::kNone;
    std::string name = {};
    bool is_internal = false;
    std::vector<Partition> partitions = {};
    void Fields(auto& io) {
      io(error, name);
      io.Since(1, is_internal);
      io(partitions);
    }
  };
  std::int32_t throttle_ms = 0;
  std::vector<Endpoint> brokers = {};
  NullableString cluster_id = "oncelog";
  std::int32_t controller = kNodeId;
  std::vector<Topic> topics = {};
  void Fields(auto& io) {
    io.Since(3, throttle_ms);
    io(brokers);
    io.Since(2, cluster_id);
    io.Since(1, controller);
    io(topics);
  }
};

struct MetadataRequest {
  static constexpr Api kApi = {"Metadata", 3, 0, 4};
  using Response = MetadataResponse;
  std::optional<std::vector<std::string>> topics = {};  // None, or in version 0 empty: all.
  bool allow_creation = true;
  void Fields(auto& io) {
    io(topics);
    io.Since(4, allow_creation);
  }
};

struct FindCoordinatorResponse {
  std::int32_t throttle_ms = 0;
  Code error = Code::kNone;
  NullableString message = {};
  Endpoint node = {};
  void Fields(auto& io) {
    io.Since(1, throttle_ms);
    io(error);
    io.Since(1, message);
    io(node.node_id, node.host, node.port);
  }
};

struct FindCoordinatorRequest {
  static constexpr Api kApi = {"FindCoordinator", 10, 0, 2};
  using Response = FindCoordinatorResponse;
  std::string key = {};
  std::int8_t key_type = 0;
  void Fields(auto& io) {
    io(key);
    io.Since(1, key_type);
  }
};

}  // namespace oncelog::broker

#endif  // ONCELOG_BROKER_WIRE_CLUSTER_MESSAGES_H_
