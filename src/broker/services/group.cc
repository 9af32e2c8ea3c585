#include "broker/services/group.h"

#include <algorithm>
#include <utility>

#include "os/clock.h"

namespace oncelog::broker {

const Bytes* Group::Member::MetadataFor(const std::string& protocol) const {
  const auto found = std::ranges::find(protocols, protocol, &JoinGroupRequest::Protocol::name);
  return found != protocols.end() ? &found->metadata : nullptr;
}

os::Instant Group::Member::session_end() const {
  return joining || syncing ? os::kNever : os::After(last_heard, session_timeout);
}

void Group::Member::AnswerJoin(JoinGroupResponse response, os::Instant now) {
  if (!joining) return;
  last_heard = now;
  std::exchange(joining, nullptr)(std::move(response));
}

void Group::Member::AnswerSync(SyncGroupResponse response, os::Instant now) {
  if (!syncing) return;
  last_heard = now;
  std::exchange(syncing, nullptr)(std::move(response));
}

void Group::Member::Refuse(Code error, os::Instant now) {
  AnswerJoin({.error = error}, now);
  AnswerSync({.error = error}, now);
}

Group::Members::const_iterator Group::FindInstance(const NullableString& instance_id) const {
  if (!instance_id) return members_.end();
  return std::ranges::find(members_, instance_id,
                           [](const auto& entry) { return entry.second.instance_id; });
}

Code Group::Identify(const Membership& claim) const {
  const auto found = claim.instance_id ? FindInstance(claim.instance_id) : members_.find(claim.id);
  if (found == members_.end()) return Code::kUnknownMemberId;
  return found->first == claim.id ? Code::kNone : Code::kFencedInstanceId;
}

Code Group::CheckGeneration(const Membership& claim) const {
  if (const Code error = Identify(claim); error != Code::kNone) return error;
  return claim.generation == generation_ ? Code::kNone : Code::kIllegalGeneration;
}

std::set<std::string_view> Group::CommonProtocols() const {
  std::set<std::string_view> common;
  for (const auto& [id, member] : members_) {
    std::set<std::string_view> kept;
    for (const auto& [name, metadata] : member.protocols) {
      if (id == members_.begin()->first || common.contains(name)) kept.insert(name);
    }
    common = std::move(kept);
  }
  return common;
}

// So the members always have a protocol in common.
bool Group::Accepts(const JoinGroupRequest& request) const {
  if (empty()) return !request.protocol_type.empty() && !request.protocols.empty();
  const std::set<std::string_view> common = CommonProtocols();
  const auto is_common = [&](const auto& protocol) { return common.contains(protocol.name); };
  return request.protocol_type == protocol_type_ &&
         std::ranges::any_of(request.protocols, is_common);
}

// Each member votes for the one it prefers among those that all support.
std::string Group::ElectProtocol() const {
  const std::set<std::string_view> common = CommonProtocols();
  const auto is_common = [&](const auto& protocol) { return common.contains(protocol.name); };
  std::map<std::string, int> votes;
  for (const auto& [id, member] : members_) {
    ++votes[std::ranges::find_if(member.protocols, is_common)->name];
  }
  return std::ranges::max_element(votes, {}, [](const auto& entry) { return entry.second; })->first;
}

Group::Members::const_iterator Group::FirstToHaveJoined() const {
  return std::ranges::find_if(members_,
                              [](const auto& entry) { return entry.second.joining != nullptr; });
}

JoinGroupResponse Group::JoinedAs(const std::string& id) const {
  JoinGroupResponse response = {
      .generation = generation_, .protocol = protocol_, .leader = leader_, .member_id = id};
  if (id != leader_) return response;
  for (const auto& [each, member] : members_) {
    response.members.push_back({each, member.instance_id, *member.MetadataFor(protocol_)});
  }
  return response;
}

// Whether it may join as `id`, which is its own or a new one.
Code Group::Admit(const JoinGroupRequest& request, const Arrival& arrival, const std::string& id) {
  const Membership& claim = request.member;
  if (request.session_timeout_ms <= 0) return Code::kInvalidSessionTimeout;
  if (!Accepts(request)) return Code::kInconsistentGroupProtocol;
  if (claim.instance_id) return claim.id.empty() ? Code::kNone : Identify(claim);
  if (!claim.id.empty()) return promised_.contains(id) ? Code::kNone : Identify(claim);
  if (arrival.version < 4) return Code::kNone;
  // It joins once it knows its id, so that a lost answer leaves no member behind.
  promised_[id] = os::After(arrival.now, Duration(request.session_timeout_ms));
  return Code::kMemberIdRequired;
}

void Group::Join(const JoinGroupRequest& request, const Arrival& arrival,
                 const std::string& unused_id, Reply<JoinGroupResponse> reply) {
  const Membership& claim = request.member;
  const std::string& id = claim.id.empty() ? unused_id : claim.id;
  if (const Code error = Admit(request, arrival, id); error != Code::kNone) {
    return reply({.error = error, .member_id = error == Code::kMemberIdRequired ? id : claim.id});
  }
  promised_.erase(id);

  // An instance that replaces the leader is not told that it leads, or it would assign in vain.
  const std::string old_leader = leader_;
  const auto predecessor = claim.id.empty() ? FindInstance(claim.instance_id) : members_.end();
  const bool replaces = predecessor != members_.end();
  if (replaces) Rename(predecessor->first, id, arrival.now);

  const auto [entry, is_new] = members_.try_emplace(id, Member{claim.instance_id});
  Member& member = entry->second;
  const bool is_same = member.protocols == request.protocols;
  member.Refuse(Code::kRebalanceInProgress, arrival.now);  // It has given up on that request.
  member.client_id = arrival.client_id;
  member.protocols = request.protocols;
  member.session_timeout = Duration(request.session_timeout_ms);
  member.rebalance_timeout =
      arrival.version >= 1 ? Duration(request.rebalance_timeout_ms) : member.session_timeout;
  member.joining = std::move(reply);
  protocol_type_ = request.protocol_type;

  if (replaces && phase_ == Phase::kStable && ElectProtocol() == protocol_) {
    return member.AnswerJoin(
        {.generation = generation_, .protocol = protocol_, .leader = old_leader, .member_id = id},
        arrival.now);
  }
  // It may only have missed the answer. But the leader of a stable group joins to assign anew.
  const bool repeats = !is_new && !replaces && is_same &&
                       (phase_ == Phase::kSyncing || (phase_ == Phase::kStable && id != leader_));
  if (repeats) return member.AnswerJoin(JoinedAs(id), arrival.now);
  if (leader_.empty()) leader_ = id;
  Rebalance(arrival.now);
}

void Group::Rename(const std::string& id, const std::string& new_id, os::Instant now) {
  auto node = members_.extract(id);
  node.mapped().Refuse(Code::kFencedInstanceId, now);
  if (leader_ == node.key()) leader_ = new_id;
  node.key() = new_id;
  members_.insert(std::move(node));
}

void Group::Enter(Phase phase, os::Instant now) {
  Duration longest = {};
  for (const auto& [id, member] : members_) longest = std::max(longest, member.rebalance_timeout);
  phase_ = phase;
  phase_end_ =
      phase == Phase::kStable ? os::kNever : os::After(now, std::max(longest, Duration(1)));
}

// Starts a rebalance unless one is under way, and ends its first round if nobody is missing.
void Group::Rebalance(os::Instant now) {
  if (phase_ != Phase::kJoining) Enter(Phase::kJoining, now);
  bool all_joined = true;
  for (auto& [id, member] : members_) {
    member.AnswerSync({.error = Code::kRebalanceInProgress}, now);
    all_joined &= member.joining != nullptr;
  }
  if (all_joined) BeginGeneration(now);
}

// There are no members, or at least one has joined.
void Group::BeginGeneration(os::Instant now) {
  ++generation_;
  if (empty()) {
    leader_ = protocol_ = "";
    return Enter(Phase::kStable, now);
  }
  if (!members_.contains(leader_) || !members_[leader_].joining) {
    leader_ = FirstToHaveJoined()->first;
  }
  protocol_ = ElectProtocol();
  Enter(Phase::kSyncing, now);
  for (auto& [id, member] : members_) {
    member.assignment = {};
    member.AnswerJoin(JoinedAs(id), now);
  }
}

void Group::Sync(const SyncGroupRequest& request, os::Instant now, Reply<SyncGroupResponse> reply) {
  if (const Code error = Heartbeat(request.member, now); error != Code::kNone) {
    return reply({.error = error});
  }
  Member& asker = members_[request.member.id];
  asker.Refuse(Code::kRebalanceInProgress, now);  // It has given up on that request.
  asker.syncing = std::move(reply);
  if (phase_ == Phase::kSyncing) {
    if (request.member.id != leader_) return;
    for (const auto& [id, assignment] : request.assignments) {
      if (members_.contains(id)) members_[id].assignment = assignment;
    }
    Enter(Phase::kStable, now);
  }
  for (auto& [id, member] : members_) member.AnswerSync({.assignment = member.assignment}, now);
}

Code Group::Heartbeat(const Membership& claim, os::Instant now) {
  if (const Code error = CheckGeneration(claim); error != Code::kNone) return error;
  members_[claim.id].last_heard = now;
  return phase_ == Phase::kJoining ? Code::kRebalanceInProgress : Code::kNone;
}

Code Group::Leave(Membership claim, os::Instant now) {
  if (const auto found = FindInstance(claim.instance_id);
      claim.id.empty() && found != members_.end()) {
    claim.id = found->first;
  }
  if (promised_.erase(claim.id) > 0) return Code::kNone;
  if (const Code error = Identify(claim); error != Code::kNone) return error;
  Remove({claim.id}, now);
  return Code::kNone;
}

// A member may commit while the others join: it has to, before it gives its partitions up.
Code Group::CheckCommit(const Membership& claim, os::Instant now) {
  if (claim.generation < 0 && empty()) return Code::kNone;
  if (const Code error = CheckGeneration(claim); error != Code::kNone) return error;
  members_[claim.id].last_heard = now;
  return phase_ == Phase::kSyncing ? Code::kRebalanceInProgress : Code::kNone;
}

// Older clients name no member, and rely on their transactional ids alone.
Code Group::CheckTransactionalCommit(const Membership& claim) const {
  const bool names_nobody = claim.id.empty() && !claim.instance_id;
  if (claim.generation < 0 && (names_nobody || empty())) return Code::kNone;
  return CheckGeneration(claim);
}

void Group::Remove(const std::vector<std::string>& ids, os::Instant now) {
  for (const std::string& id : ids) {
    members_.extract(id).mapped().Refuse(Code::kUnknownMemberId, now);
  }
  if (!ids.empty()) Rebalance(now);
}

void Group::EvictAll(os::Instant now) {
  std::vector<std::string> ids;
  for (const auto& [id, member] : members_) ids.push_back(id);
  Remove(ids, now);
}

bool Group::StopWaiting(os::Instant now) {
  if (phase_ != Phase::kJoining) return false;
  std::vector<std::string> missing;
  for (const auto& [id, member] : members_) {
    if (!member.joining) missing.push_back(id);
  }
  Remove(missing, now);
  return true;
}

void Group::Advance(os::Instant now) {
  std::erase_if(promised_, [&](const auto& entry) { return entry.second <= now; });
  const bool is_late = phase_end_ <= now;
  std::vector<std::string> overdue;
  for (const auto& [id, member] : members_) {
    // A static member keeps its place while it restarts, until its session ends.
    const bool is_missing =
        phase_ == Phase::kJoining ? !member.joining && !member.instance_id : !member.syncing;
    if (member.session_end() <= now || (is_late && is_missing)) overdue.push_back(id);
  }
  Remove(overdue, now);
  if (phase_end_ > now) return;
  // Only static members are missing. It goes on without them, unless there is nobody to lead.
  if (FirstToHaveJoined() == members_.end()) return Enter(Phase::kJoining, now);
  BeginGeneration(now);
}

os::Instant Group::deadline() const {
  os::Instant first = phase_end_;
  for (const auto& [id, member] : members_) first = std::min(first, member.session_end());
  for (const auto& [id, until] : promised_) first = std::min(first, until);
  return first;
}

const char* Group::state() const {
  if (phase_ == Phase::kStable) return empty() ? "Empty" : "Stable";
  return phase_ == Phase::kJoining ? "PreparingRebalance" : "CompletingRebalance";
}

DescribeGroupsResponse::Group Group::Describe() const {
  const bool is_stable = phase_ == Phase::kStable;
  DescribeGroupsResponse::Group group = {
      .state = state(), .protocol_type = protocol_type_, .protocol = is_stable ? protocol_ : ""};
  for (const auto& [id, member] : members_) {
    group.members.push_back({id, member.instance_id, member.client_id});
    if (!is_stable) continue;
    group.members.back().metadata = *member.MetadataFor(protocol_);
    group.members.back().assignment = member.assignment;
  }
  return group;
}

}  // namespace oncelog::broker
