// One consumer group in Kafka's classic protocol. It knows nothing of the log.
//
// A rebalance has two rounds. All members join, and when the last has, a new generation begins.
// Then all ask for their assignments, which the leader brings. What those mean is the clients'
// affair.
#ifndef ONCELOG_BROKER_SERVICES_GROUP_H_
#define ONCELOG_BROKER_SERVICES_GROUP_H_

#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "broker/services/cluster.h"
#include "broker/wire/group_messages.h"

namespace oncelog::broker {

class Group {
 public:
  // `unused_id` is for a member that has none yet. A reply may come in any later call.
  void Join(const JoinGroupRequest& request, const Arrival& arrival, const std::string& unused_id,
            Reply<JoinGroupResponse> reply);
  void Sync(const SyncGroupRequest& request, os::Instant now, Reply<SyncGroupResponse> reply);
  Code Heartbeat(const Membership& claim, os::Instant now);
  // A static member may be named by its instance id alone.
  Code Leave(Membership claim, os::Instant now);

  // Whether offsets may be committed, outside and inside a transaction.
  Code CheckCommit(const Membership& claim, os::Instant now);
  Code CheckTransactionalCommit(const Membership& claim) const;

  // Removes all members, as if their sessions had timed out.
  void EvictAll(os::Instant now);

  // If a rebalance is waiting for members, their time is up. Returns whether one was.
  bool StopWaiting(os::Instant now);

  // Removes the members that are overdue, which none is before deadline().
  void Advance(os::Instant now);
  os::Instant deadline() const;

  bool empty() const { return members_.empty(); }
  bool is_settled() const { return !empty() && phase_ == Phase::kStable; }
  const std::string& protocol_type() const { return protocol_type_; }
  const char* state() const;  // As Kafka names it.
  DescribeGroupsResponse::Group Describe() const;

 private:
  enum class Phase { kJoining, kSyncing, kStable };

  struct Member {
    NullableString instance_id = {};
    std::string client_id = {};
    Duration session_timeout = {};
    Duration rebalance_timeout = {};
    std::vector<JoinGroupRequest::Protocol> protocols = {};
    Bytes assignment = {};
    os::Instant last_heard = {};
    // Set while it waits for that answer. It cannot send heartbeats then, so it does not time out.
    Reply<JoinGroupResponse> joining = {};
    Reply<SyncGroupResponse> syncing = {};

    // Null unless it supports the protocol.
    const Bytes* MetadataFor(const std::string& protocol) const;
    os::Instant session_end() const;
    void AnswerJoin(JoinGroupResponse response, os::Instant now);
    void AnswerSync(SyncGroupResponse response, os::Instant now);
    // Ends its wait, if any.
    void Refuse(Code error, os::Instant now);
  };
  using Members = std::map<std::string, Member>;

  Members::const_iterator FindInstance(const NullableString& instance_id) const;
  Code Identify(const Membership& claim) const;
  Code CheckGeneration(const Membership& claim) const;
  bool Accepts(const JoinGroupRequest& request) const;
  std::set<std::string_view> CommonProtocols() const;
  Members::const_iterator FirstToHaveJoined() const;
  std::string ElectProtocol() const;
  JoinGroupResponse JoinedAs(const std::string& id) const;

  Code Admit(const JoinGroupRequest& request, const Arrival& arrival, const std::string& id);
  void Rename(const std::string& id, const std::string& new_id, os::Instant now);
  void Remove(const std::vector<std::string>& ids, os::Instant now);
  void Rebalance(os::Instant now);
  void BeginGeneration(os::Instant now);
  void Enter(Phase phase, os::Instant now);

  Members members_;
  // Ids that were handed out, until when their members may come back to join with them.
  std::map<std::string, os::Instant> promised_;
  Phase phase_ = Phase::kStable;
  os::Instant phase_end_ = os::kNever;  // Who has not joined or synced by then is left out.
  std::int32_t generation_ = 0;
  std::string protocol_type_;
  std::string protocol_;
  std::string leader_;
};

}  // namespace oncelog::broker

#endif  // ONCELOG_BROKER_SERVICES_GROUP_H_
