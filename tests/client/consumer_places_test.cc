// What a consumer keeps through rebalances, seeks and rewinds, and what it may then commit.
#include "client/consumer_places.h"

#include <optional>

#include "client/group_start.h"
#include "support/status.h"

namespace oncelog::client {
namespace {

struct TestCursor {
  Offset next = 0;
};

class Places : public testing::Test {
 protected:
  Places() { places_.Reassign({{a_, {1, 1}}, {b_, {2, 1}}}); }

  Place<TestCursor>& a() { return *places_.Find(a_); }

  // Gives `a_` these terms, and leaves `b_` alone.
  void Lend(Lease lease) { places_.Reassign({{a_, lease}, {b_, {2, 1}}}); }

  void DeliverUpTo(Offset next) {
    a().cursor = {next};
    a().NoteDelivered();
  }

  // Where `a_` would start for want of a committed offset, if not by the reset policy.
  std::optional<Offset> Restart() {
    places_.Rewind();
    return a().ReturnToOrigin() ? std::optional(a().cursor->next) : std::nullopt;
  }

  absl::Status MayCommitPositions() { return places_.CheckCommit("g", nullptr); }
  absl::Status MayCommit(const Offsets& offsets) { return places_.CheckCommit("g", &offsets); }

  const TopicPartition a_ = {"t", 0};
  const TopicPartition b_ = {"t", 1};
  ConsumerPlaces<Place<TestCursor>> places_;
};

// Kafka takes every partition in a rebalance, and tells the user only of the outcome.
TEST_F(Places, PauseOutlastsARebalanceAndMayEndAmidOne) {
  ASSERT_OK(places_.SetPaused({a_, b_}, true));
  places_.Reassign({});
  ASSERT_OK(places_.SetPaused({a_}, false));
  Lend({3, 1});
  places_.EndLostPauses();
  EXPECT_FALSE(places_.IsPaused(a()));
  EXPECT_TRUE(places_.AnyPaused());
}

TEST_F(Places, PositionLastsAsLongAsItsLease) {
  ASSERT_OK(places_.Seek(a_, 3));
  ASSERT_OK(places_.Seek(b_, 4));
  EXPECT_FALSE(places_.Reassign({{a_, {1, 1}}, {b_, {2, 1}}}));
  EXPECT_TRUE(places_.AllPositioned());
  EXPECT_TRUE(places_.Reassign({{a_, {1, 2}}, {b_, {2, 1}}}));
  EXPECT_EQ(places_.Partitions(), (std::vector{a_, b_}));
  EXPECT_EQ(places_.Positions(), (Offsets{{b_, 4}}));
  EXPECT_FALSE(places_.AllPositioned());
  EXPECT_TRUE(places_.Reassign({{b_, {2, 1}}}));
  EXPECT_ERROR(places_.Seek(a_, 0), kInvalidState, "does not hold");
  EXPECT_ERROR(MayCommit({{a_, 0}}), kTransactionAborted, "does not hold");
}

TEST_F(Places, NegativeOffsetsAreRefused) {
  EXPECT_ERROR(places_.Seek(a_, -1), kInvalidArgument);
  EXPECT_ERROR(MayCommit({{a_, -1}}), kInvalidArgument);
}

TEST_F(Places, LosingUncommittedRecordsBarsEveryCommitUntilRewindOrAcceptance) {
  DeliverUpTo(5);
  Lend({1, 2});
  places_.NotePoll();
  EXPECT_ERROR(MayCommitPositions(), kTransactionAborted, "not committed");
  EXPECT_ERROR(MayCommit({{b_, 0}}), kTransactionAborted, "not committed");
  places_.Rewind();
  EXPECT_OK(MayCommitPositions());

  DeliverUpTo(5);
  Lend({1, 3});
  places_.AcceptLoss();
  EXPECT_OK(MayCommitPositions());
}

TEST_F(Places, CommitCoversOnlyTheRecordsBeforeItsOffset) {
  for (const Offset offset : {4, 5}) {
    places_.Rewind();
    DeliverUpTo(5);
    const Offsets offsets = {{a_, offset}};
    places_.NoteCommitted(&offsets);
    Lend({1, static_cast<std::uint64_t>(offset)});
    EXPECT_EQ(MayCommitPositions().ok(), offset == 5);
  }
}

TEST_F(Places, CommittingAPositionAfterSeekingBackLeavesNothingUncommitted) {
  DeliverUpTo(5);
  ASSERT_OK(places_.Seek(a_, 2));
  places_.NoteCommitted(nullptr);
  Lend({1, 2});
  EXPECT_OK(MayCommitPositions());
}

TEST_F(Places, OffsetFromBeforeAPartitionCameBackIsRefusedUntilTheNextPoll) {
  Lend({1, 2});
  EXPECT_ERROR(MayCommit({{a_, 0}}), kTransactionAborted, "since the last poll");
  EXPECT_OK(MayCommit({{b_, 0}}));
  EXPECT_OK(MayCommitPositions());
  places_.NotePoll();
  EXPECT_OK(MayCommit({{a_, 0}}));
}

TEST_F(Places, AssigningAgainIsNoLossUnlessTheGroupOrANewTopicCameBetween) {
  const auto assign_again = [&](std::uint64_t incarnation) {
    places_.Reassign({});
    Lend({incarnation, 0});
    return MayCommit({{a_, 0}});
  };
  EXPECT_ERROR(assign_again(1), kTransactionAborted);
  EXPECT_ERROR(assign_again(1), kTransactionAborted);
  places_.NotePoll();
  EXPECT_OK(assign_again(1));
  EXPECT_ERROR(assign_again(7), kTransactionAborted);
  EXPECT_ERROR(assign_again(7), kTransactionAborted);
}

TEST_F(Places, OriginFollowsJumpsUntilTheFirstRecord) {
  EXPECT_EQ(Restart(), std::nullopt);
  a().MoveTo(10);
  ASSERT_OK(places_.Seek(a_, 3));
  DeliverUpTo(5);
  ASSERT_OK(places_.Seek(a_, 8));
  EXPECT_EQ(Restart(), 3);
}

TEST_F(Places, OriginComesBackOnlyWithTheSamePartitionFromTheGroup) {
  a().MoveTo(10);
  Lend({1, 2});
  EXPECT_EQ(Restart(), 10);
  Lend({7, 3});
  EXPECT_EQ(Restart(), std::nullopt);

  a().MoveTo(10);
  Lend({7, 0});
  EXPECT_EQ(Restart(), std::nullopt);

  Lend({7, 4});
  a().MoveTo(10);
  places_.Reassign({});
  places_.ForgetLostOrigins([](std::uint64_t incarnation) { return incarnation == 7; });
  Lend({7, 5});
  EXPECT_EQ(Restart(), std::nullopt);
}

TEST_F(Places, CommittedOriginServesARewindButNotANewLease) {
  a().Resume(10, 1);
  DeliverUpTo(15);
  EXPECT_EQ(Restart(), 10);
  Lend({1, 2});
  EXPECT_EQ(Restart(), std::nullopt);
}

TEST_F(Places, ResetAfterARewindPassesNoRecordThatWasPolled) {
  a().Resume(2, 1);
  EXPECT_EQ(RewindMemory(a().rewinds).ResetDeleted(/*start=*/5, /*by_policy=*/20), 20);
  DeliverUpTo(8);
  places_.Rewind();
  EXPECT_EQ(a().rewinds.ResetDeleted(/*start=*/5, /*by_policy=*/20), 5);
}

TEST_F(Places, DetourStandsInForOneCommitOnly) {
  a().rewinds.NoteDetour(/*stamp=*/1, 4);
  a().Resume(99, 1);
  EXPECT_EQ(a().cursor->next, 4);
  a().Resume(99, 2);
  EXPECT_EQ(a().cursor->next, 99);
}

TEST(GroupStarts, MembersShareTheFirstEndsUntilTheLastLetsGo) {
  GroupStarts starts;
  std::shared_ptr<GroupStart> start = starts.Of("g");
  start->Begin("t", {5}, 1);
  starts.Of("g")->Begin("t", {9}, 1);
  EXPECT_EQ(starts.Of("g")->Of({"t", 0}, 1), 5);
  EXPECT_EQ(start->Of({"t", 1}, 1), 0) << "a partition that was added later";
  EXPECT_EQ(start->Of({"t", 0}, 2), 0) << "a topic that was made again";
  start.reset();
  EXPECT_FALSE(starts.Of("g")->HasBegun("t"));
}

}  // namespace
}  // namespace oncelog::client
