// Kafka's group coordinator: it leads each request to its Group.
//
// The log has a coordinator too, for its own Consumers. That one assigns partitions by itself and
// at once, which clients of Kafka cannot follow, so the two share offsets but no members.
#ifndef ONCELOG_BROKER_SERVICES_GROUPS_H_
#define ONCELOG_BROKER_SERVICES_GROUPS_H_

#include <algorithm>
#include <cstdint>
#include <map>
#include <string>

#include "absl/status/statusor.h"
#include "broker/services/cluster.h"
#include "broker/services/group.h"
#include "broker/wire/group_messages.h"

namespace oncelog::broker {

// Whether clients may use it. It must fit the name of a bookmark, with a topic's beside it.
inline bool IsGroupName(const std::string& name) {
  return !name.empty() && name.size() <= limits::kNameBytes - 2 * limits::kTopicNameBytes;
}

class GroupService {
 public:
  explicit GroupService(Log& log);

  void Handle(const JoinGroupRequest& request, const Arrival& arrival,
              Reply<JoinGroupResponse> reply);
  void Handle(const SyncGroupRequest& request, const Arrival& arrival,
              Reply<SyncGroupResponse> reply);
  HeartbeatResponse Handle(const HeartbeatRequest& request, const Arrival& arrival);
  LeaveGroupResponse Handle(const LeaveGroupRequest& request, const Arrival& arrival);
  absl::StatusOr<DescribeGroupsResponse> Handle(const DescribeGroupsRequest& request);
  absl::StatusOr<ListGroupsResponse> Handle(const ListGroupsRequest& request);

  // One that nobody has joined is an empty group, which must not be joined.
  Group& Find(const std::string& name);
  // For a group without members. Returns whether any had ever joined.
  bool Forget(const std::string& name) { return groups_.erase(name) > 0; }

  void EvictAll(os::Instant now);
  bool StopWaiting(os::Instant now);  // As Group::StopWaiting(), for each.
  bool AreSettled() const {
    return std::ranges::all_of(groups_,
                               [](const auto& entry) { return entry.second.is_settled(); });
  }

  // Applies the timeouts, and returns when to call it again.
  os::Instant Advance(os::Instant now);

 private:
  void NoteDeadline(const Group& group) { deadline_ = std::min(deadline_, group.deadline()); }

  Log& log_;
  std::map<std::string, Group> groups_;
  Group unjoined_;
  std::uint64_t next_member_;
  os::Instant deadline_ = os::kNever;  // No group's is earlier.
};

}  // namespace oncelog::broker

#endif  // ONCELOG_BROKER_SERVICES_GROUPS_H_
