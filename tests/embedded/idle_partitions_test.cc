// A consumer leaves idle partitions alone, and still misses nothing that happens to them.
#include "client/moved_positions.h"
#include "embedded/fixture.h"

namespace oncelog::test {
namespace {

ONCELOG_SUITE(IdlePartitions, LogFixture, kSyncedMode);

// The second commit finds that the group has the positions, and stops looking at them.
void CommitUntilIdle(Consumer& consumer) {
  Drain(consumer);
  for (int i = 0; i < 2; ++i) ASSERT_OK(consumer.Commit());
}

TEST_P(IdlePartitions, CommitWritesOnlyWhatMoved) {
  ASSERT_OK(log_->AlterTopic("t", {.partitions = 500}));
  const auto consumer = Member();
  const auto producer = Transactional();
  CommitUntilIdle(*consumer);
  Put({"t", 300}, "a");
  const std::int64_t before = Stats().bytes_written;
  ASSERT_OK(consumer->Commit());
  EXPECT_EQ(Drain(*consumer), "a");
  ASSERT_OK(producer->SendOffsetsToTransaction(*consumer));
  ASSERT_OK(producer->CommitTransaction());
  EXPECT_LT(Stats().bytes_written - before, 250);
  EXPECT_EQ(Committed("g"), Must(consumer->Positions()));
}

TEST_P(IdlePartitions, CommitRestoresWhatOthersChanged) {
  Put(kT1, "a b");
  const auto consumer = Assigned({kT0, kT1}, {.group = "g"});
  const Offsets positions = {{kT0, 0}, {kT1, 2}};
  const std::function<absl::Status()> changes[] = {
      [&] { return log_->ResetOffsets("g", {{kT1, 1}}); },
      [&] { return log_->DeleteGroup("g"); },
  };
  for (const auto& change : changes) {
    CommitUntilIdle(*consumer);
    ASSERT_OK(change());
    ASSERT_OK(consumer->Commit());
    EXPECT_EQ(Committed("g"), positions);
  }

  // The offset that is set later wins, also if the group had it already.
  CommitUntilIdle(*consumer);
  const TransactionId earlier = Begin("other");
  ASSERT_OK(txns().AddOffsets(earlier, "g", {{kT1, 1}}));
  ASSERT_OK(consumer->Commit());
  ASSERT_OK(txns().Commit(earlier));
  EXPECT_EQ(Committed("g"), positions);
}

TEST_P(IdlePartitions, PositionOfAnAbortedTransactionIsCommittedAgain) {
  const auto consumer = Member();
  CommitUntilIdle(*consumer);
  Put(kT1, "a");
  EXPECT_EQ(Drain(*consumer), "a");
  const auto producer = Transactional();
  ASSERT_OK(producer->SendOffsetsToTransaction(*consumer));
  ASSERT_OK(producer->AbortTransaction());
  ASSERT_OK(consumer->Commit());
  EXPECT_EQ(Committed("g").at(kT1), 1);
}

TEST_P(IdlePartitions, CommitOfNothingNewKeepsTheGroupAndIsStillChecked) {
  const auto consumer = Assigned({kT0, kT1}, {.group = "g"});
  for (int i = 0; i < 3; ++i) {
    CommitUntilIdle(*consumer);
    Advance(options_.group_expiry - days(1));
    EXPECT_EQ(Committed("g").size(), 2);
  }
  const auto producer = Transactional();
  ASSERT_OK(producer->SendOffsetsToTransaction(*consumer));
  EXPECT_ERROR(log_->DeleteGroup("g"), kInvalidState, "pending");

  const auto zombie = Member({.group = "h", .instance_id = "i"});
  CommitUntilIdle(*zombie);
  const auto successor = Member({.group = "h", .instance_id = "i"});
  EXPECT_ERROR(zombie->Commit(), kFenced);
}

TEST_P(IdlePartitions, EveryIsolationHearsOfEachAppendAndOfItsCommit) {
  for (const Isolation isolation :
       {Isolation::kReadUncommitted, Isolation::kReadCommitted, Isolation::kCommitOrder}) {
    const auto consumer = Assigned({kT0, kT1}, {.isolation = isolation});
    Drain(*consumer);
    EXPECT_TRUE(Must(consumer->AtEnd()));
    const TransactionId id = BeginWith(kT1, "a");
    EXPECT_EQ(Must(consumer->AtEnd()), isolation == Isolation::kCommitOrder);
    const bool sees_all = isolation == Isolation::kReadUncommitted;
    EXPECT_EQ(Drain(*consumer), sees_all ? "a" : "");
    ASSERT_OK(txns().Commit(id));
    EXPECT_FALSE(Must(consumer->AtEnd()));
    EXPECT_EQ(Drain(*consumer), sees_all ? "" : "a");
    EXPECT_TRUE(Must(consumer->AtEnd()));
  }
}

TEST_P(IdlePartitions, DeletingATopicFindsEveryGroupThatHasOffsetsInIt) {
  ASSERT_OK(log_->ResetOffsets("loaded", {{kT0, 0}, {kU0, 0}}));
  Reopen();
  ASSERT_OK(log_->ResetOffsets("stored", {{kT0, 0}, {kT1, 0}}));
  ASSERT_OK(log_->ResetOffsets("deleted", {{kT0, 0}}));
  ASSERT_OK(log_->DeleteGroup("deleted"));
  const TransactionId open = Begin("open");
  const TransactionId aborted = Begin("aborted");
  ASSERT_OK(txns().AddOffsets(open, "pending", {{kT1, 0}}));
  for (const char* group : {"stored", "pending", "aborted"}) {
    ASSERT_OK(txns().AddOffsets(aborted, group, {{kT1, 0}}));
  }
  ASSERT_OK(txns().Abort(aborted));
  ASSERT_OK(log_->DeleteTopic("t"));
  EXPECT_THAT(Must(log_->ListGroups()), ElementsAre("loaded"));
  EXPECT_EQ(Committed("loaded"), (Offsets{{kU0, 0}}));
}

TEST_P(IdlePartitions, OnlyPositionsThatMovedAreReported) {
  const auto consumer = Member();
  const auto moved = [&] { return Must(client::TakeMovedPositions(*consumer)); };
  EXPECT_EQ(moved(), (Offsets{{kT0, 0}, {kT1, 0}}));
  Put(kT1, "a");
  ASSERT_OK(log_->CreateTopic("unrelated"));
  EXPECT_EQ(Drain(*consumer), "a");
  EXPECT_EQ(moved(), (Offsets{{kT1, 1}}));
  EXPECT_THAT(moved(), IsEmpty());
  ASSERT_OK(consumer->Rewind());
  EXPECT_EQ(moved(), (Offsets{{kT0, 0}, {kT1, 0}}));
}

}  // namespace
}  // namespace oncelog::test
