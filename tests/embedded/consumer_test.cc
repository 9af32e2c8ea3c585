// The Consumer of a Log: positions, reset policies and groups.
#include <set>

#include "embedded/fixture.h"

namespace oncelog::test {
namespace {

ONCELOG_SUITE(Consuming, LogFixture, kModes);

std::vector<TopicPartition> Held(Consumer& consumer) {
  std::vector<TopicPartition> held;
  for (const auto& [partition, offset] : Must(consumer.Positions())) held.push_back(partition);
  return held;
}

TEST_P(Consuming, PollsSeeksAndRewinds) {
  Put(kT0, "a b c");
  const auto consumer = Assigned({kT0}, {.max_poll_records = 2});
  EXPECT_EQ(PollOnce(*consumer), "a b");
  EXPECT_EQ(Must(consumer->Positions()), (Offsets{{kT0, 2}}));
  EXPECT_FALSE(Must(consumer->AtEnd()));
  ASSERT_OK(consumer->Seek(kT0, 1));
  EXPECT_EQ(Drain(*consumer), "b c");
  EXPECT_TRUE(Must(consumer->AtEnd()));
  ASSERT_OK(consumer->Rewind());
  EXPECT_EQ(Drain(*consumer), "a b c");

  const os::Instant start = clock_->Now();
  Records records;
  ASSERT_OK(consumer->Poll(seconds(3), records));
  EXPECT_TRUE(records.empty());
  EXPECT_EQ(clock_->Now() - start, seconds(3));
}

TEST_P(Consuming, BusyPartitionDoesNotStarveTheOthers) {
  Put(kT0, "a a a a a a");
  Put(kT1, "b");
  const auto consumer = Assigned({kT0, kT1}, {.max_poll_records = 2});
  const std::string first = PollOnce(*consumer);
  EXPECT_THAT(first + PollOnce(*consumer), HasSubstr("b"));
}

TEST_P(Consuming, PositionPassesMarkersSoLagReachesZero) {
  ASSERT_OK(txns().Commit(BeginWith(kT0, "a")));
  const TransactionId id = BeginWith(kT0, "no");
  ASSERT_OK(log_->Sync());
  const auto consumer = Member();
  EXPECT_EQ(Drain(*consumer), "a");
  EXPECT_FALSE(Must(consumer->AtEnd()));
  ASSERT_OK(consumer->Commit());
  EXPECT_EQ(Stats().lag["g"][kT0], 1);
  ASSERT_OK(txns().Abort(id));
  EXPECT_EQ(Drain(*consumer), "");
  EXPECT_TRUE(Must(consumer->AtEnd()));
  ASSERT_OK(consumer->Commit());
  AcrossRestarts([&] {
    EXPECT_EQ(Committed("g")[kT0], 4);
    EXPECT_EQ(Stats().lag["g"].at(kT0), 0);
  });
  EXPECT_ERROR(consumer->Commit(), kClosed);
}

TEST_P(Consuming, ResetPolicyPicksTheStartAndMendsADeletedPosition) {
  Put(kT0, "a b");
  const auto earliest = Assigned({kT0});
  const auto latest = Assigned({kT0}, {.reset = OffsetReset::kLatest});
  const auto strict = Assigned({kT0}, {.reset = OffsetReset::kFail});
  Records records;
  EXPECT_EQ(Drain(*earliest), "a b");
  EXPECT_EQ(Drain(*latest), "");
  EXPECT_ERROR(strict->Poll(Duration(0), records), kOffsetOutOfRange);
  ASSERT_OK(strict->Seek(kT0, 1));
  EXPECT_EQ(Drain(*strict), "b");

  Put(kT0, "c");
  EXPECT_EQ(Drain(*latest), "c");
  ASSERT_OK(latest->Rewind());
  EXPECT_EQ(Drain(*latest), "c") << "back to where it started, not on to the new end";

  Put(kT0, "d e");
  ASSERT_OK(log_->DeleteBefore(kT0, 4));
  EXPECT_EQ(Drain(*earliest), "e");
  EXPECT_EQ(Drain(*latest), "");
  EXPECT_ERROR(strict->Poll(Duration(0), records), kOffsetOutOfRange);
}

TEST_P(Consuming, FailedPollLosesNoRecordOfAnotherPartition) {
  Put(kT0, "a");
  Put(kT1, "gone");
  Put(kU0, "b");
  const auto consumer = Assigned({kT0, kT1, kU0}, {.reset = OffsetReset::kFail});
  for (const TopicPartition& partition : {kT0, kT1, kU0}) ASSERT_OK(consumer->Seek(partition, 0));
  ASSERT_OK(log_->DeleteBefore(kT1, 1));
  std::string seen;
  Records records;
  for (int i = 0; i < 3 && consumer->Poll(Duration(0), records).ok(); ++i)
    seen += Notation(records);
  ASSERT_OK(consumer->Seek(kT1, 1));
  seen += Drain(*consumer);
  std::erase(seen, ' ');
  EXPECT_THAT(seen, testing::UnorderedElementsAre('a', 'b'));
}

TEST_P(Consuming, MisuseIsRefused) {
  EXPECT_ERROR(log_->NewConsumer({.max_poll_records = 0}), kInvalidArgument);
  EXPECT_ERROR(log_->NewConsumer({.group = std::string(limits::kNameBytes + 1, 'g')}), kTooLarge);
  const auto consumer = Must(log_->NewConsumer());
  Records records;
  EXPECT_ERROR(consumer->Poll(Duration(0), records), kInvalidState);
  EXPECT_ERROR(consumer->Subscribe({"t"}), kInvalidState);
  EXPECT_ERROR(consumer->Assign({{"t", 2}}), kUnknownTopic);
  ASSERT_OK(consumer->Assign({kT0, kT0}));
  EXPECT_ERROR(consumer->Seek(kT1, 0), kInvalidState);
  EXPECT_ERROR(consumer->Commit(), kInvalidState);
  EXPECT_ERROR(Member()->Subscribe({"v"}), kUnknownTopic);
  Put(kT0, "once");
  EXPECT_EQ(Drain(*consumer), "once");
}

TEST_P(Consuming, CommitOrderHoldsAcrossPartitionsAndKeepsTransactionsWhole) {
  const TransactionId x1 = BeginWith(kT0, "x1");
  const TransactionId x2 = BeginWith(kT1, "x2");
  ASSERT_OK(txns().Append(x1, kT1, 0, Batch("x1")));
  ASSERT_OK(txns().Append(x2, kT0, 0, Batch("x2")));
  Put(kT1, "first");
  ASSERT_OK(txns().Commit(x2));
  Put(kT0, "between");
  ASSERT_OK(txns().Commit(x1));
  for (const char* want : {"first", "x2 x2", "between", "x1 x1", ""}) {
    // A new member each time: the committed position alone must be enough to go on from.
    const auto consumer =
        Member({.group = "g", .isolation = Isolation::kCommitOrder, .max_poll_records = 1});
    EXPECT_EQ(PollOnce(*consumer), want);
    ASSERT_OK(consumer->Commit());
  }
  Reopen();
  auto other = log_->NewConsumer({.group = "g"});
  absl::Status status = other.ok() ? (*other)->Subscribe({"t"}) : other.status();
  Records records;
  if (status.ok()) status = (*other)->Poll(Duration(0), records);
  EXPECT_EQ(RemedyFor(status), Remedy::kFixInput) << "these offsets mean commit order";
}

TEST_P(Consuming, CommitOrderIsPastATransactionOnlyAfterItsMarker) {
  ASSERT_OK(txns().Commit(BeginWith(kT0, "a")));
  const auto consumer = Member({.group = "g", .isolation = Isolation::kCommitOrder});
  EXPECT_EQ(Drain(*consumer), "a");
  EXPECT_EQ(Must(consumer->Positions())[kT0], 2);
  ASSERT_OK(consumer->Seek(kT0, 1));
  EXPECT_EQ(Drain(*consumer), "a");
}

TEST_P(Consuming, RewindGoesToWhereAResetStartedItNotToASeekPastTheEnd) {
  const auto earliest = Assigned({kT0});
  const auto latest = Assigned({kT0}, {.reset = OffsetReset::kLatest});
  for (Consumer* consumer : {earliest.get(), latest.get()}) {
    ASSERT_OK(consumer->Seek(kT0, 2));
    EXPECT_EQ(PollOnce(*consumer), "");
  }
  Put(kT0, "a b c");
  for (Consumer* consumer : {earliest.get(), latest.get()}) {
    EXPECT_EQ(Drain(*consumer), "a b c");
    ASSERT_OK(consumer->Rewind());
    EXPECT_EQ(Drain(*consumer), "a b c");
  }
}

TEST_P(Consuming, MembersShareAndInheritPartitions) {
  std::vector<std::size_t> sizes;
  const auto first =
      Member({.group = "g", .on_assignment = [&](auto held) { sizes.push_back(held.size()); }});
  EXPECT_EQ(Drain(*first), "");
  auto second = Member();
  Put(kT0, "a");
  Put(kT1, "b");
  EXPECT_THAT((std::set{Drain(*first), Drain(*second)}), ElementsAre("a", "b"));
  ASSERT_OK(first->Commit());
  ASSERT_OK(second->Commit());
  const TopicPartition left = Held(*second).at(0);
  Put(left, "uncommitted");
  EXPECT_EQ(Drain(*second), "uncommitted");
  second.reset();
  EXPECT_EQ(Drain(*first), "uncommitted");

  ASSERT_OK(log_->AlterTopic("t", {.partitions = 3}));
  Put({"t", 2}, "new");
  EXPECT_EQ(Drain(*first), "new");
  EXPECT_THAT(sizes, ElementsAre(2, 1, 2, 3));
}

TEST_P(Consuming, AssignmentCallbackMaySeek) {
  Put(kT0, "a b");
  std::unique_ptr<Consumer> consumer;
  consumer =
      Member({.group = "g", .on_assignment = [&](auto) { EXPECT_OK(consumer->Seek(kT0, 1)); }});
  EXPECT_EQ(Drain(*consumer), "b");
}

TEST_P(Consuming, MemberThatLostAPartitionCannotCommitForIt) {
  Put(kT0, "a");
  Put(kT1, "b");
  const auto slow = Member({.group = "g", .max_poll_interval = seconds(10)});
  EXPECT_EQ(Drain(*slow).size(), 3U);
  const auto producer = Transactional();
  const auto heir = Member();
  Advance(seconds(11));
  EXPECT_EQ(Drain(*heir).size(), 3U);
  EXPECT_ERROR(producer->SendOffsetsToTransaction(*slow), kTransactionAborted);
  EXPECT_ERROR(producer->CommitTransaction(), kTransactionAborted);
  ASSERT_OK(producer->AbortTransaction());
  EXPECT_ERROR(slow->Commit(), kTransactionAborted);
  EXPECT_THAT(Committed("g"), IsEmpty());

  ASSERT_OK(heir->Commit());
  ASSERT_OK(slow->Rewind());
  EXPECT_EQ(Drain(*slow), "");
  EXPECT_EQ(Drain(*heir), "");
  EXPECT_EQ(Drain(*slow), "");
  ASSERT_OK(producer->BeginTransaction());
  EXPECT_OK(producer->SendOffsetsToTransaction(*slow));
  EXPECT_ERROR(producer->SendOffsetsToTransaction(*slow, {{Held(*heir).at(0), 0}}),
               kTransactionAborted);
}

TEST_P(Consuming, RegainingAPartitionDoesNotExcuseHavingLostIt) {
  Put(kT0, "a");
  const auto consumer = Member();
  EXPECT_EQ(Drain(*consumer), "a");
  const auto producer = Transactional();
  LogAccess::EvictMembers(*log_);
  EXPECT_EQ(Drain(*consumer), "a");
  EXPECT_ERROR(producer->SendOffsetsToTransaction(*consumer), kTransactionAborted);
}

TEST_P(Consuming, NewOwnerWaitsForPendingOffsets) {
  Put(kT0, "a b");
  for (const bool commit : {false, true}) {
    const TransactionId id = Begin("p");
    ASSERT_OK(txns().AddOffsets(id, "g", {{kT0, 1}}));
    const auto consumer = Member();
    EXPECT_EQ(Drain(*consumer), "");
    EXPECT_THAT(Held(*consumer), ElementsAre(kT1));
    EXPECT_FALSE(Must(consumer->AtEnd()));
    ASSERT_OK(commit ? txns().Commit(id) : txns().Abort(id));
    EXPECT_EQ(Drain(*consumer), commit ? "b" : "a b");
  }
}

// The new owner restores its state from what the last owner committed along with the offset.
TEST_P(Consuming, NewOwnerCanReadAllThatWasCommittedWithItsOffset) {
  Put(kT0, "a b");
  const TransactionId id = Begin("p");
  ASSERT_OK(txns().AddOffsets(id, "g", {{kT0, 1}}));
  const auto commit_without_waiting = [&](auto) {
    ASSERT_OK(txns().Append(id, kU0, 0, Batch("state")));
    txns().CommitAsync(id, nullptr);
  };
  const auto consumer = Member({.group = "g", .on_assignment = commit_without_waiting});
  EXPECT_EQ(PollOnce(*consumer), "b");
  EXPECT_EQ(Read(kU0), "state");
}

TEST_P(Consuming, PositionIsNotAheadOfWhatWasCommittedWithIt) {
  Put(kT0, "a b");
  const TransactionId id = BeginWith(kU0, "state");
  ASSERT_OK(txns().AddOffsets(id, "g", {{kT0, 1}}));
  const auto consumer = Member();
  txns().CommitAsync(id, nullptr);
  EXPECT_EQ(Must(consumer->Positions())[kT0], 1);
  EXPECT_EQ(Read(kU0), "state");
}

TEST_P(Consuming, AtEndIsNotAheadOfWhatWasCommittedWithIt) {
  Put(kT0, "a");
  const TransactionId id = BeginWith(kU0, "output");
  ASSERT_OK(txns().AddOffsets(id, "g", {{kT0, 1}}));
  const auto consumer = Member();
  txns().CommitAsync(id, nullptr);
  EXPECT_TRUE(Must(consumer->AtEnd()));
  EXPECT_EQ(Read(kU0), "output");
}

TEST_P(Consuming, PositionFromBeforeAPartitionWentAndCameBackIsRefused) {
  for (const bool notices_the_loss : {false, true}) {
    const auto consumer = Member();
    EXPECT_EQ(PollOnce(*consumer), "");
    const auto producer = Transactional();
    const Offsets stale = Must(consumer->Positions());
    Put(kT0, "paid");
    auto visitor = Member();
    EXPECT_EQ(PollOnce(*visitor), "paid");
    ASSERT_OK(visitor->Commit());
    if (notices_the_loss) EXPECT_THAT(Held(*consumer), ElementsAre(kT1));
    visitor.reset();
    EXPECT_ERROR(producer->SendOffsetsToTransaction(*consumer, stale), kTransactionAborted);

    ASSERT_OK(producer->AbortTransaction());
    ASSERT_OK(consumer->Rewind());
    ASSERT_OK(producer->BeginTransaction());
    EXPECT_OK(producer->SendOffsetsToTransaction(*consumer, Must(consumer->Positions())));
  }
}

TEST_P(Consuming, PartitionThatCameBackCanBeCommittedAfterAPoll) {
  const auto consumer = Member();
  EXPECT_EQ(PollOnce(*consumer), "");
  Member().reset();
  Put(kT0, "a");
  EXPECT_EQ(PollOnce(*consumer), "a");
  EXPECT_OK(Transactional()->SendOffsetsToTransaction(*consumer, {{kT0, 1}}));
}

TEST_P(Consuming, InstanceIdReplacesItsEarlierHolder) {
  Put(kT0, "a");
  auto zombie = Member({.group = "g", .instance_id = "i"});
  EXPECT_EQ(Drain(*zombie), "a");
  const auto heir = Member({.group = "g", .instance_id = "i"});
  EXPECT_EQ(Drain(*heir), "a");
  Records records;
  EXPECT_ERROR(zombie->Poll(Duration(0), records), kFenced);
  EXPECT_ERROR(zombie->Commit(), kFenced);
  zombie.reset();
  EXPECT_EQ(Drain(*heir), "");
  EXPECT_THAT(Held(*heir), ElementsAre(kT0, kT1));
}

TEST_P(Consuming, AutoCommitCoversOnlyEarlierPolls) {
  Put(kT0, "a b c");
  auto consumer = Member({.group = "g", .max_poll_records = 1, .auto_commit = true});
  EXPECT_EQ(PollOnce(*consumer), "a");
  Advance(seconds(6));
  EXPECT_EQ(PollOnce(*consumer), "b");
  ASSERT_OK(log_->Sync());
  EXPECT_EQ(Committed("g")[kT0], 1);
  consumer.reset();
  EXPECT_EQ(Committed("g")[kT0], 2);
}

TEST_P(Consuming, GroupsAreListedResetAndDeletedOnlyWhileEmpty) {
  Put(kT0, "a b");
  ASSERT_OK(log_->ResetOffsets("idle", {{kT0, 2}, {kU0, 0}}));
  ASSERT_OK(log_->ResetOffsets("idle", {{kT0, 1}}));
  EXPECT_ERROR(log_->ResetOffsets("idle", {{kT0, 0}, {kT1, 1}}), kOffsetOutOfRange);
  {
    const auto member = Member();
    EXPECT_EQ(Drain(*member), "a b");
    EXPECT_THAT(Must(log_->ListGroups()), ElementsAre("g", "idle"));
    EXPECT_ERROR(log_->ResetOffsets("g", {{kT0, 0}}), kInvalidState);
    EXPECT_ERROR(log_->DeleteGroup("g"), kInvalidState);
  }
  AcrossRestarts([&] {
    EXPECT_EQ(Committed("idle"), (Offsets{{kT0, 1}, {kU0, 0}}));
    EXPECT_EQ(Drain(*Assigned({kT0}, {.group = "idle"})), "b");
  });
  ASSERT_OK(log_->DeleteGroup("idle"));
  AcrossRestarts([&] { EXPECT_THAT(Must(log_->ListGroups()), IsEmpty()); });
}

TEST_P(Consuming, PositionDoesNotCarryOverToAReplacedTopic) {
  Put(kT0, "a b");
  const auto consumer = Member();
  EXPECT_EQ(Drain(*consumer), "a b");
  ASSERT_OK(log_->DeleteTopic("t"));
  ASSERT_OK(log_->CreateTopic("t"));
  Put(kT0, "c d e");
  consumer->Commit().IgnoreError();
  EXPECT_EQ(Committed("g")[kT0], 0);
  EXPECT_EQ(Drain(*consumer), "c d e");
}

TEST_P(Consuming, PositionFromBeforeATopicWasReplacedIsRefused) {
  for (const bool subscribes : {true, false}) {
    Put(kT0, "a b");
    const auto consumer = subscribes ? Member() : Assigned({kT0}, {.group = "g"});
    Drain(*consumer);
    ASSERT_OK(consumer->Commit());
    const auto producer = Transactional();
    const Offsets stale = Must(consumer->Positions());
    ASSERT_OK(log_->DeleteTopic("t"));
    ASSERT_OK(log_->CreateTopic("t", {.partitions = 2}));
    Put(kT0, "c d e");
    EXPECT_ERROR(producer->SendOffsetsToTransaction(*consumer, stale), kTransactionAborted);

    ASSERT_OK(producer->AbortTransaction());
    ASSERT_OK(consumer->Rewind());
    EXPECT_EQ(Drain(*consumer), "c d e");
    ASSERT_OK(producer->BeginTransaction());
    EXPECT_OK(producer->SendOffsetsToTransaction(*consumer, Must(consumer->Positions())));
  }
}

}  // namespace
}  // namespace oncelog::test
