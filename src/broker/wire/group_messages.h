// The messages by which consumers share partitions, and those that list and delete groups.
#ifndef ONCELOG_BROKER_WIRE_GROUP_MESSAGES_H_
#define ONCELOG_BROKER_WIRE_GROUP_MESSAGES_H_

#include <cstdint>
#include <string>
#include <vector>

#include "broker/wire/api.h"

namespace oncelog::broker {

// Who a request claims to come from. The defaults stand for a client outside any group.
struct Membership {
  std::int32_t generation = -1;
  std::string id = {};
  NullableString instance_id = {};  // A static member has one.
};

struct JoinGroupResponse {
  struct Member {
    std::string id = {};
    NullableString instance_id = {};
    Bytes metadata = {};
    void Fields(auto& io) {
      io(id);
      io.Since(5, instance_id);
      io(metadata);
    }
  };
  std::int32_t throttle_ms = 0;
  Code error = Code::kNone;
  std::int32_t generation = -1;
  std::string protocol = {};
  std::string leader = {};
  std::string member_id = {};
  std::vector<Member> members = {};  // Only the leader gets them.
  void Fields(auto& io) {
    io.Since(2, throttle_ms);
    io(error, generation, protocol, leader, member_id, members);
  }
};

struct JoinGroupRequest {
  static constexpr Api kApi = {"JoinGroup", 11, 0, 5};
  using Response = JoinGroupResponse;
  struct Protocol {
    std::string name = {};
    Bytes metadata = {};
    bool operator==(const Protocol&) const = default;
    void Fields(auto& io) { io(name, metadata); }
  };
  std::string group = {};
  std::int32_t session_timeout_ms = 45'000;
  std::int32_t rebalance_timeout_ms = -1;
  Membership member = {};
  std::string protocol_type = {};
  std::vector<Protocol> protocols = {};  // The preferred one first.
  void Fields(auto& io) {
    io(group, session_timeout_ms);
    io.Since(1, rebalance_timeout_ms);
    io(member.id);
    io.Since(5, member.instance_id);
    io(protocol_type, protocols);
  }
};

struct SyncGroupResponse {
  std::int32_t throttle_ms = 0;
  Code error = Code::kNone;
  Bytes assignment = {};
  void Fields(auto& io) {
    io.Since(1, throttle_ms);
    io(error, assignment);
  }
};

struct SyncGroupRequest {
  static constexpr Api kApi = {"SyncGroup", 14, 0, 3};
  using Response = SyncGroupResponse;
  struct Assignment {
    std::string member_id = {};
    Bytes assignment = {};
    void Fields(auto& io) { io(member_id, assignment); }
  };
  std::string group = {};
  Membership member = {};
  std::vector<Assignment> assignments = {};  // Only the leader has them.
  void Fields(auto& io) {
    io(group, member.generation, member.id);
    io.Since(3, member.instance_id);
    io(assignments);
  }
};

struct HeartbeatResponse {
  std::int32_t throttle_ms = 0;
  Code error = Code::kNone;
  void Fields(auto& io) {
    io.Since(1, throttle_ms);
    io(error);
  }
};

struct HeartbeatRequest {
  static constexpr Api kApi = {"Heartbeat", 12, 0, 3};
  using Response = HeartbeatResponse;
  std::string group = {};
  Membership member = {};
  void Fields(auto& io) {
    io(group, member.generation, member.id);
    io.Since(3, member.instance_id);
  }
};

struct LeaveGroupResponse {
  struct Member {
    std::string id = {};
    NullableString instance_id = {};
    Code error = Code::kNone;
    void Fields(auto& io) { io(id, instance_id, error); }
  };
  std::int32_t throttle_ms = 0;
  Code error = Code::kNone;
  std::vector<Member> members = {};
  void Fields(auto& io) {
    io.Since(1, throttle_ms);
    io(error);
    io.Since(3, members);
  }
};

struct LeaveGroupRequest {
  static constexpr Api kApi = {"LeaveGroup", 13, 0, 3};
  using Response = LeaveGroupResponse;
  struct Member {
    std::string id = {};
    NullableString instance_id = {};
    void Fields(auto& io) { io(id, instance_id); }
  };
  std::string group = {};
  std::string member_id = {};
  std::vector<Member> members = {};
  void Fields(auto& io) {
    io(group);
    io.Until(2, member_id);
    io.Since(3, members);
  }
};

struct DescribeGroupsResponse {
  struct Member {
    std::string id = {};
    NullableString instance_id = {};
    std::string client_id = {};
    std::string client_host = "/127.0.0.1";
    Bytes metadata = {};
    Bytes assignment = {};
    void Fields(auto& io) {
      io(id);
      io.Since(4, instance_id);
      io(client_id, client_host, metadata, assignment);
    }
  };
  struct Group {
    Code error = Code::kNone;
    std::string name = {};
    std::string state = {};
    std::string protocol_type = {};
    std::string protocol = {};
    std::vector<Member> members = {};
    std::int32_t authorized_operations = INT32_MIN;  // Not told.
    void Fields(auto& io) {
      io(error, name, state, protocol_type, protocol, members);
      io.Since(3, authorized_operations);
    }
  };
  std::int32_t throttle_ms = 0;
  std::vector<Group> groups = {};
  void Fields(auto& io) {
    io.Since(1, throttle_ms);
    io(groups);
  }
};

struct DescribeGroupsRequest {
  static constexpr Api kApi = {"DescribeGroups", 15, 0, 4};
  using Response = DescribeGroupsResponse;
  std::vector<std::string> groups = {};
  bool include_authorized_operations = false;
  void Fields(auto& io) {
    io(groups);
    io.Since(3, include_authorized_operations);
  }
};

struct ListGroupsResponse {
  struct Group {
    std::string name = {};
    std::string protocol_type = {};
    std::string state = {};
    void Fields(auto& io) {
      io(name, protocol_type);
      io.Since(4, state);
    }
  };
  std::int32_t throttle_ms = 0;
  Code error = Code::kNone;
  std::vector<Group> groups = {};
  void Fields(auto& io) {
    io.Since(1, throttle_ms);
    io(error, groups);
  }
};

struct ListGroupsRequest {
  static constexpr Api kApi = {"ListGroups", 16, 0, 4, 3};
  using Response = ListGroupsResponse;
  std::vector<std::string> states = {};  // Empty: any.
  void Fields(auto& io) { io.Since(4, states); }
};

struct DeleteGroupsResponse {
  std::int32_t throttle_ms = 0;
  std::vector<NamedResult> groups = {};
  void Fields(auto& io) { io(throttle_ms, groups); }
};

struct DeleteGroupsRequest {
  static constexpr Api kApi = {"DeleteGroups", 42, 0, 1};
  using Response = DeleteGroupsResponse;
  std::vector<std::string> groups = {};
  void Fields(auto& io) { io(groups); }
};

}  // namespace oncelog::broker

#endif  // ONCELOG_BROKER_WIRE_GROUP_MESSAGES_H_
