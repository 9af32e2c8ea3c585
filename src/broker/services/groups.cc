#include "broker/services/groups.h"

#include <algorithm>
#include <set>
#include <utility>

#include "absl/strings/match.h"
#include "base/status.h"
#include "os/clock.h"

namespace oncelog::broker {

// Numbers start at random, so that a member of an earlier broker on this port passes for nobody.
GroupService::GroupService(Log& log) : log_(log), next_member_(os::SystemClock()->Random() >> 1) {}

Group& GroupService::Find(const std::string& name) {
  const auto found = groups_.find(name);
  return found != groups_.end() ? found->second : unjoined_;
}

void GroupService::Handle(const JoinGroupRequest& request, const Arrival& arrival,
                          Reply<JoinGroupResponse> reply) {
  if (!IsGroupName(request.group)) return reply({.error = Code::kInvalidGroupId});
  constexpr std::size_t kMostOfName = 255;  // The id must still fit a string.
  const std::string name = request.member.instance_id.value_or(arrival.client_id);
  const auto [entry, is_new] = groups_.try_emplace(request.group);
  Group& group = entry->second;
  group.Join(request, arrival, Formatted("%s-%016x", name.substr(0, kMostOfName), next_member_++),
             std::move(reply));
  NoteDeadline(group);
  if (is_new && group.deadline() == os::kNever) groups_.erase(entry);  // It has refused the member.
}

void GroupService::Handle(const SyncGroupRequest& request, const Arrival& arrival,
                          Reply<SyncGroupResponse> reply) {
  Group& group = Find(request.group);
  group.Sync(request, arrival.now, std::move(reply));
  NoteDeadline(group);
}

HeartbeatResponse GroupService::Handle(const HeartbeatRequest& request, const Arrival& arrival) {
  return {.error = Find(request.group).Heartbeat(request.member, arrival.now)};
}

LeaveGroupResponse GroupService::Handle(const LeaveGroupRequest& request, const Arrival& arrival) {
  Group& group = Find(request.group);
  LeaveGroupResponse response;
  if (arrival.version < 3) response.error = group.Leave({.id = request.member_id}, arrival.now);
  for (const auto& [id, instance_id] : request.members) {
    const Code error = group.Leave({.id = id, .instance_id = instance_id}, arrival.now);
    response.members.push_back({id, instance_id, error});
  }
  NoteDeadline(group);
  return response;
}

absl::StatusOr<DescribeGroupsResponse> GroupService::Handle(const DescribeGroupsRequest& request) {
  ASSIGN_OR_RETURN(const std::vector<std::string> stored, log_.ListGroups());
  DescribeGroupsResponse response;
  for (const std::string& name : std::set(request.groups.begin(), request.groups.end())) {
    DescribeGroupsResponse::Group& group = response.groups.emplace_back(Find(name).Describe());
    group.name = name;
    if (!groups_.contains(name) && !std::ranges::binary_search(stored, name)) group.state = "Dead";
  }
  return response;
}

absl::StatusOr<ListGroupsResponse> GroupService::Handle(const ListGroupsRequest& request) {
  ASSIGN_OR_RETURN(const std::vector<std::string> stored, log_.ListGroups());
  std::set<std::string> names(stored.begin(), stored.end());
  for (const auto& [name, group] : groups_) names.insert(name);
  ListGroupsResponse response;
  for (const std::string& name : names) {
    const Group& group = Find(name);
    const auto is_its = [&](const std::string& state) {
      return absl::EqualsIgnoreCase(state, group.state());
    };
    if (request.states.empty() || std::ranges::any_of(request.states, is_its)) {
      response.groups.push_back({name, group.protocol_type(), group.state()});
    }
  }
  return response;
}

void GroupService::EvictAll(os::Instant now) {
  for (auto& [name, group] : groups_) group.EvictAll(now);
}

bool GroupService::StopWaiting(os::Instant now) {
  bool any = false;
  for (auto& [name, group] : groups_) {
    any |= group.StopWaiting(now);
    NoteDeadline(group);
  }
  return any;
}

os::Instant GroupService::Advance(os::Instant now) {
  if (now < deadline_) return deadline_;
  deadline_ = os::kNever;
  for (auto& [name, group] : groups_) {
    group.Advance(now);
    NoteDeadline(group);
  }
  return deadline_;
}

}  // namespace oncelog::broker
