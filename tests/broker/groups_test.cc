// The group coordinator.
#include "broker/fixture.h"

namespace oncelog::broker {
namespace {

class Groups : public NodeTest {
 protected:
  Membership NewId() { return {.id = Ask(Joining()).member_id}; }
  std::string State() { return Ask(DescribeGroupsRequest{{"g"}}).groups.at(0).state; }

  // Lets time pass while this member sends heartbeats.
  void KeepAlive(const Membership& member, int ms) {
    for (; ms > 0; ms -= 1000) {
      Heartbeat(member);
      Pass(Duration(std::min(ms, 1000)));
    }
  }
};

TEST_F(Groups, RebalanceCanBeToldToStopWaiting) {
  const Membership silent = Joined();
  EXPECT_FALSE(node_->ExpireMissingMembers());
  EXPECT_TRUE(node_->GroupsAreSettled());
  const auto joining = Send(Joining(NewId()));
  EXPECT_FALSE(node_->GroupsAreSettled());

  EXPECT_TRUE(node_->ExpireMissingMembers());

  EXPECT_EQ(joining.answer().members.size(), 1);
  EXPECT_EQ(Heartbeat(silent), Code::kUnknownMemberId);
}

TEST_F(Groups, RebalanceWaitsForAllAndHandsOutWhatTheLeaderAssigns) {
  EXPECT_EQ(Ask(Joining({.id = "stranger"})).error, Code::kUnknownMemberId);
  EXPECT_EQ(State(), "Dead");
  Membership leader = Joined();
  Membership second = NewId();
  EXPECT_EQ(Heartbeat(leader), Code::kNone);  // Having an id is not yet joining.
  const auto joining = Send(Joining(second, "wishes"));
  EXPECT_TRUE(joining.waits());
  EXPECT_EQ(State(), "PreparingRebalance");
  EXPECT_EQ(Heartbeat(leader), Code::kRebalanceInProgress);
  EXPECT_EQ(Only(Ask(OffsetCommitRequest{"g", leader, -1, {{"t", {{}}}}})).error, Code::kNone);

  const JoinGroupResponse led = Ask(Joining(leader));
  const JoinGroupResponse followed = joining.answer();
  EXPECT_EQ(led.generation, leader.generation + 1);
  EXPECT_EQ(followed.leader, leader.id);
  EXPECT_EQ(led.members.at(1).metadata.data, "wishes");
  EXPECT_TRUE(followed.members.empty());
  EXPECT_EQ(Heartbeat(leader), Code::kIllegalGeneration);

  leader.generation = second.generation = led.generation;
  const auto syncing = Send(SyncGroupRequest{"g", second});
  EXPECT_TRUE(syncing.waits());
  EXPECT_EQ(Only(Ask(OffsetCommitRequest{"g", leader, -1, {{"t", {{}}}}})).error,
            Code::kRebalanceInProgress);
  EXPECT_EQ(
      Ask(SyncGroupRequest{"g", leader, {{leader.id, {"0"}}, {second.id, {"1"}}}}).assignment.data,
      "0");
  EXPECT_EQ(syncing.answer().assignment.data, "1");
  EXPECT_EQ(State(), "Stable");

  // A follower that missed its answers gets the same again.
  EXPECT_EQ(Ask(Joining(second, "wishes")).generation, led.generation);
  EXPECT_EQ(Ask(SyncGroupRequest{"g", second}).assignment.data, "1");
  EXPECT_TRUE(Send(Joining(second, "other wishes")).waits());
}

TEST_F(Groups, SilentMemberIsRemovedWhenItsSessionEnds) {
  const Membership silent = Joined();
  const auto joining = Send(Joining(NewId()));
  EXPECT_EQ(Pass(Duration(kSessionMs - 1)), Duration(1));
  EXPECT_TRUE(joining.waits());
  Pass(Duration(1));
  EXPECT_EQ(joining.answer().members.size(), 1U);
  EXPECT_EQ(Heartbeat(silent), Code::kUnknownMemberId);
  EXPECT_EQ(Ask(Joining(silent)).error, Code::kUnknownMemberId);
}

TEST_F(Groups, LiveMemberThatDoesNotRejoinIsRemovedAtTheRebalanceTimeout) {
  const Membership busy = Joined();
  const auto joining = Send(Joining(NewId()));
  KeepAlive(busy, kRebalanceMs - 1);
  EXPECT_TRUE(joining.waits());
  Pass(Duration(1));
  EXPECT_EQ(joining.answer().members.size(), 1U);
}

TEST_F(Groups, LeaderThatNeverAssignsIsRemoved) {
  Membership leader = Joined();
  Membership second = NewId();
  const auto joining = Send(Joining(second));
  leader.generation = second.generation = Ask(Joining(leader)).generation;
  const auto syncing = Send(SyncGroupRequest{"g", second});
  KeepAlive(leader, kRebalanceMs);
  EXPECT_EQ(syncing.answer().error, Code::kRebalanceInProgress);
  EXPECT_EQ(Ask(Joining(second)).leader, second.id);
}

TEST_F(Groups, LeavingEndsTheWaitForAMember) {
  const Membership leaver = Joined();
  const auto joining = Send(Joining(NewId()));
  EXPECT_EQ(Ask(LeaveGroupRequest{"g", leaver.id}, 1).error, Code::kNone);
  EXPECT_EQ(joining.answer().members.size(), 1U);
  EXPECT_EQ(Ask(LeaveGroupRequest{"g", leaver.id}, 1).error, Code::kUnknownMemberId);
}

TEST_F(Groups, JoinThatIsRepeatedOnAnotherConnectionFreesTheFirst) {
  Joined();
  const Membership second = NewId();
  const auto first_try = Send(Joining(second));
  EXPECT_TRUE(Send(Joining(second)).waits());
  EXPECT_EQ(first_try.answer().error, Code::kRebalanceInProgress);
}

TEST_F(Groups, StaticMemberIsReplacedWithoutARebalanceAndFenced) {
  const Membership old = Joined("instance");
  const JoinGroupResponse joined = Ask(Joining({.instance_id = "instance"}));
  const Membership heir = {joined.generation, joined.member_id, "instance"};
  EXPECT_EQ(joined.generation, old.generation);
  EXPECT_NE(joined.leader, heir.id);
  EXPECT_EQ(Ask(SyncGroupRequest{"g", heir}).assignment.data, "all");
  EXPECT_EQ(Heartbeat(old), Code::kFencedInstanceId);
  EXPECT_EQ(Ask(Joining(old)).error, Code::kFencedInstanceId);
  EXPECT_EQ(Ask(LeaveGroupRequest{"g", "", {{"", "instance"}}}).members.at(0).error, Code::kNone);
  EXPECT_EQ(State(), "Empty");
}

TEST_F(Groups, StaticMemberKeepsItsPlacePastTheRebalanceTimeout) {
  const Membership busy = Joined("instance");
  const Membership second = NewId();
  const auto joining = Send(Joining(second));
  KeepAlive(busy, kRebalanceMs);
  const JoinGroupResponse joined = joining.answer();
  EXPECT_EQ(joined.leader, second.id);
  EXPECT_EQ(joined.members.size(), 2U);
}

TEST_F(Groups, MembersMustHaveAProtocolInCommon) {
  const Membership first = Joined();
  JoinGroupRequest request = Joining(NewId());
  request.protocols = {{"sticky"}};
  EXPECT_EQ(Ask(request).error, Code::kInconsistentGroupProtocol);
  request.protocols = {{"sticky"}, {"range"}};
  const auto joining = Send(request);
  EXPECT_EQ(Ask(Joining(first)).protocol, "range");
  request.protocol_type = "connect";
  EXPECT_EQ(Ask(request).error, Code::kInconsistentGroupProtocol);
  request.group = "";
  EXPECT_EQ(Ask(request).error, Code::kInvalidGroupId);
}

TEST_F(Groups, AreListedByStateAndDeletedOnlyWhileEmpty) {
  const auto deleted = [&] { return Ask(DeleteGroupsRequest{{"g"}}).groups.at(0).error; };
  ASSERT_OK(log_->ResetOffsets("stored", {{{"t", 0}, 0}}));
  Joined();
  EXPECT_EQ(Ask(ListGroupsRequest()).groups.size(), 2U);
  EXPECT_EQ(Ask(ListGroupsRequest{{"EMPTY"}}).groups.at(0).name, "stored");
  EXPECT_EQ(deleted(), Code::kNonEmptyGroup);
  Pass(Duration(kSessionMs));
  EXPECT_EQ(deleted(), Code::kNone);
  EXPECT_EQ(deleted(), Code::kGroupIdNotFound);
}

}  // namespace
}  // namespace oncelog::broker
