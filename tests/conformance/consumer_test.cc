// Consumers, groups and their offsets.
#include <algorithm>

#include "conformance/fixture.h"

namespace oncelog::test {
namespace {

// Polls both until each has one of the two partitions. There must be nothing to read.
void ShareOut(Consumer& one, Consumer& other) {
  Records records;
  EXPECT_TRUE(Eventually([&] {
    for (Consumer* consumer : {&one, &other}) {
      EXPECT_OK(consumer->Poll(Duration(0), records));
      EXPECT_TRUE(records.empty());
    }
    return Must(one.Positions()).size() == 1 && Must(other.Positions()).size() == 1;
  }));
}

void PollUntilAt(Consumer& consumer, const Offsets& positions) {
  PollUntil(consumer, [](const auto&) {}, [&] { return Must(consumer.Positions()) == positions; });
}

TEST_P(Conformance, ConsumerPollsSeeksAndRewinds) {
  Put(first_, "a b c");
  const auto consumer = Assigned(*backend_, {first_, first_}, {.max_poll_records = 1});
  EXPECT_EQ(PollSome(*consumer), "a");
  EXPECT_EQ(Must(consumer->Positions()), (Offsets{{first_, 1}}));
  EXPECT_FALSE(Must(consumer->AtEnd()));
  ASSERT_OK(consumer->Seek(first_, 2));
  EXPECT_EQ(Drain(*consumer), "c");
  ASSERT_OK(consumer->Rewind());
  EXPECT_EQ(Drain(*consumer), "a b c");
  ASSERT_OK(consumer->Assign({second_}));
  EXPECT_EQ(Drain(*consumer), "");
  EXPECT_EQ(Must(consumer->Positions()), (Offsets{{second_, 0}}));
}

TEST_P(Conformance, SeeksMayFollowEachOtherClosely) {
  Put(first_, "a b");
  const auto consumer = Assigned(*backend_, {first_, second_});
  Records records;
  for (int i = 0; i < 300; ++i) {
    ASSERT_OK(consumer->Seek(first_, 0));
    ASSERT_OK(consumer->Poll(Duration(0), records));
  }
  ASSERT_OK(consumer->Seek(first_, 1));
  EXPECT_EQ(Drain(*consumer), "b");
}

TEST_P(Conformance, ReassigningKeepsThePlaceInPartitionsThatStay) {
  Put(first_, "skipped a b");
  Put(second_, "c");
  const auto consumer = Assigned(*backend_, {first_}, {.max_poll_records = 1});
  EXPECT_EQ(Must(consumer->Positions()), (Offsets{{first_, 0}}));
  ASSERT_OK(consumer->Seek(first_, 1));
  EXPECT_EQ(PollSome(*consumer), "a");
  ASSERT_OK(consumer->Assign({first_, second_}));
  EXPECT_EQ(Must(consumer->Positions()), (Offsets{{first_, 2}, {second_, 0}}));
  ASSERT_OK(consumer->Assign({first_}));
  EXPECT_EQ(Drain(*consumer), "b");
  ASSERT_OK(consumer->Rewind());
  EXPECT_EQ(Drain(*consumer), "a b");
  ASSERT_OK(backend_->DeleteTopic(topic_));
  EXPECT_ERROR(PollForError(*consumer), kUnknownTopic);
}

TEST_P(Conformance, ResetPolicyPicksTheStartAndMendsADeletedPosition) {
  Put(first_, "a b");
  const auto earliest = Assigned(*backend_, {first_});
  const auto latest = Assigned(*backend_, {first_}, {.reset = OffsetReset::kLatest});
  const auto strict = Assigned(*backend_, {first_}, {.reset = OffsetReset::kFail});
  EXPECT_EQ(Drain(*earliest), "a b");
  EXPECT_EQ(Drain(*latest), "");
  EXPECT_ERROR(PollForError(*strict), kOffsetOutOfRange);
  ASSERT_OK(strict->Seek(first_, 1));
  EXPECT_EQ(Drain(*strict), "b");

  Put(first_, "c d");
  EXPECT_EQ(Drain(*latest), "c d");
  ASSERT_OK(latest->Rewind());
  EXPECT_EQ(Drain(*latest), "c d") << "back to where it started, not on to the new end";

  ASSERT_OK(backend_->DeleteBefore(first_, 3));
  for (Consumer* consumer : {earliest.get(), latest.get(), strict.get()}) {
    ASSERT_OK(consumer->Seek(first_, 2));
  }
  EXPECT_EQ(Drain(*earliest), "d");
  EXPECT_EQ(Drain(*latest), "");
  EXPECT_ERROR(PollForError(*strict), kOffsetOutOfRange);
  Records records;
  EXPECT_ERROR(strict->Poll(Duration(0), records), kOffsetOutOfRange);
  ASSERT_OK(strict->Seek(first_, 99));
  EXPECT_ERROR(PollForError(*strict), kOffsetOutOfRange);
}

TEST_P(Conformance, RewindToADeletedOffsetSkipsNothingThatWasPolled) {
  for (const bool commits : {false, true}) {
    const auto consumer =
        Assigned(*backend_, {first_}, {.group = group_, .reset = OffsetReset::kLatest});
    EXPECT_EQ(Drain(*consumer), "");
    if (commits) ASSERT_OK(consumer->Commit());
    Put(first_, "gone");
    ASSERT_OK(backend_->DeleteBefore(first_, Must(backend_->WatermarksOf(first_)).end));
    ASSERT_OK(consumer->Rewind());  // Drops what was fetched ahead.
    EXPECT_EQ(Drain(*consumer), "");
    Put(first_, "a b");
    for (int attempt = 0; attempt < 3; ++attempt) {
      EXPECT_EQ(Drain(*consumer), "a b");
      ASSERT_OK(consumer->Rewind());
    }
  }
}

TEST_P(Conformance, RewindSkipsOnlyWhatWasDeletedOfWhatWasPolled) {
  const auto consumer =
      Assigned(*backend_, {first_}, {.group = group_, .reset = OffsetReset::kLatest});
  EXPECT_EQ(Drain(*consumer), "");
  ASSERT_OK(consumer->Commit());
  Put(first_, "a b c");
  EXPECT_EQ(Drain(*consumer), "a b c");
  ASSERT_OK(backend_->DeleteBefore(first_, 1));
  ASSERT_OK(consumer->Rewind());
  EXPECT_EQ(Drain(*consumer), "b c");
}

TEST_P(Conformance, FailedPollLosesNoRecordOfAnotherPartition) {
  Put(first_, "a b");
  Put(second_, "gone");
  ASSERT_OK(backend_->DeleteBefore(second_, 1));
  const auto consumer = Assigned(*backend_, {first_, second_}, {.reset = OffsetReset::kFail});
  ASSERT_OK(consumer->Seek(first_, 0));
  ASSERT_OK(consumer->Seek(second_, 0));
  std::string seen;
  Records records;
  ASSERT_TRUE(Eventually([&] {
    const bool failed = !consumer->Poll(Duration(5), records).ok();
    for (const StoredRecord& record : records) AppendValuesTo(seen)(record);
    return failed;
  }));
  ASSERT_OK(consumer->Seek(second_, 1));
  PollToEnd(*consumer, AppendValuesTo(seen));
  EXPECT_EQ(seen, "a b");
}

TEST_P(Conformance, ConsumerMisuseIsRefused) {
  EXPECT_ERROR(backend_->NewConsumer({.max_poll_records = 0}), kInvalidArgument);
  EXPECT_ERROR(backend_->NewConsumer({.group = std::string(4097, 'g')}), kTooLarge);
  const auto consumer = Must(backend_->NewConsumer());
  Records records;
  EXPECT_ERROR(consumer->Poll(Duration(0), records), kInvalidState);
  EXPECT_ERROR(consumer->Subscribe({topic_}), kInvalidState);
  EXPECT_ERROR(consumer->AtEnd(), kInvalidState, "Subscribe() or Assign()");
  ASSERT_OK(consumer->Assign({first_}));
  EXPECT_ERROR(consumer->Seek(second_, 0), kInvalidState);
  EXPECT_ERROR(consumer->Commit(), kInvalidState);
  EXPECT_ERROR(consumer->Seek(first_, -1), kInvalidArgument);
  EXPECT_ERROR(backend_->ResetOffsets(group_, {{first_, -1}}), kInvalidArgument);
  EXPECT_ERROR(backend_->NewConsumer({.instance_id = "i"}), kInvalidArgument);
  EXPECT_ERROR(backend_->NewConsumer({.auto_commit = true}), kInvalidArgument);
  EXPECT_OK(backend_->DeleteGroup(group_));
}

TEST_P(Conformance, MembersShareAndInheritPartitions) {
  std::vector<std::size_t> sizes;
  const auto stayer = Member({.on_assignment = [&](auto held) { sizes.push_back(held.size()); }});
  EXPECT_EQ(Drain(*stayer), "");
  auto leaver = Member({.instance_id = "static/1"});
  ShareOut(*stayer, *leaver);
  const TopicPartition left = Must(leaver->Positions()).begin()->first;
  Put(left, "committed");
  EXPECT_EQ(Drain(*leaver), "committed");
  ASSERT_OK(leaver->Commit());
  Put(left, "uncommitted");
  EXPECT_EQ(Drain(*leaver), "uncommitted");
  EXPECT_EQ(Drain(*stayer), "");
  leaver.reset();
  Records records;
  ASSERT_OK(stayer->Poll(std::chrono::seconds(30), records)) << "sooner than a session ends";
  ASSERT_EQ(records.size(), 1U);
  EXPECT_EQ(records.begin()->value, "uncommitted");
  EXPECT_EQ(sizes, (std::vector<std::size_t>{2, 1, 2}));
}

TEST_P(Conformance, MemberRewindsToWhereItStartedAlsoAfterARebalance) {
  Put(first_, "old");
  const auto member = Member({.reset = OffsetReset::kLatest});
  EXPECT_EQ(Drain(*member), "");
  Put(first_, "a");
  EXPECT_EQ(Drain(*member), "a");

  const auto newcomer = Must(backend_->NewConsumer({.group = group_}));
  ASSERT_OK(newcomer->Subscribe({NewTopic()}));
  Records records;
  ASSERT_TRUE(Eventually([&] {
    EXPECT_OK(member->Poll(Duration(0), records));
    EXPECT_OK(newcomer->Poll(Duration(0), records));
    return Must(newcomer->Positions()).size() == 1 && Must(member->Positions()).size() == 2;
  }));
  ASSERT_OK(member->Rewind());
  EXPECT_EQ(Drain(*member), "a");
}

TEST_P(Conformance, MemberOutlivesADeletedTopic) {
  const std::string other = NewTopic();
  const auto member = Must(backend_->NewConsumer({.group = group_}));
  ASSERT_OK(member->Subscribe({topic_, other}));
  EXPECT_EQ(Drain(*member), "");
  ASSERT_OK(backend_->DeleteTopic(topic_));
  PollUntil(*member, [](const auto&) {}, [&] { return Must(member->Positions()).size() == 1; });
  Put({other, 0}, "a");
  EXPECT_EQ(Drain(*member), "a");
}

TEST_P(Conformance, AssignmentCallbackMaySeek) {
  Put(first_, "a b");
  std::unique_ptr<Consumer> consumer;
  consumer = Member({.on_assignment = [&](auto) { EXPECT_OK(consumer->Seek(first_, 1)); }});
  EXPECT_EQ(Drain(*consumer), "b");
}

TEST_P(Conformance, OffsetsCommitWithTheirTransaction) {
  Put(first_, "a b");
  const auto consumer = Member({.max_poll_records = 1});
  const auto producer = Begun();
  EXPECT_EQ(PollSome(*consumer), "a");
  ASSERT_OK(producer->SendOffsetsToTransaction(*consumer, {{first_, 1}}));
  ASSERT_OK(producer->CommitTransaction());
  ExpectCommitted({{first_, 1}});

  ASSERT_OK(producer->BeginTransaction());
  EXPECT_EQ(PollSome(*consumer), "b");
  ASSERT_OK(producer->SendOffsetsToTransaction(*consumer));
  EXPECT_EQ(Must(backend_->CommittedOffsets(group_)), (Offsets{{first_, 1}}));
  ASSERT_OK(producer->AbortTransaction());
  ASSERT_OK(consumer->Rewind());
  EXPECT_EQ(Drain(*consumer), "b");
}

TEST_P(Conformance, NewOwnerWaitsForPendingOffsets) {
  Put(first_, "a b");
  Put(second_, "free");
  const auto producer = Begun();
  for (const bool commit : {false, true}) {
    ASSERT_OK(producer->SendOffsetsToTransaction(*Assigned(*backend_, {first_}, {.group = group_}),
                                                 {{first_, 1}}));
    EXPECT_ERROR(backend_->ResetOffsets(group_, {{first_, 0}}), kInvalidState);
    const auto consumer =
        Member({.isolation = commit ? Isolation::kReadCommitted : Isolation::kReadUncommitted});
    EXPECT_EQ(PollSome(*consumer), "free");
    EXPECT_EQ(Must(consumer->Positions()), (Offsets{{second_, 1}}));
    EXPECT_FALSE(Must(consumer->AtEnd()));
    ASSERT_OK(commit ? producer->CommitTransaction() : producer->AbortTransaction());
    EXPECT_EQ(Drain(*consumer), commit ? "b" : "a b");
    ASSERT_OK(producer->BeginTransaction());
  }
}

// On a busy machine `slow` may also lose its partitions at any other step.
TEST_P(Conformance, MemberThatStoppedPollingCannotCommit) {
  Put(first_, "a");
  Put(second_, "b");
  const Offsets ends = {{first_, 1}, {second_, 1}};
  const auto producer = Begun();
  const auto slow = Member({.max_poll_interval = std::chrono::seconds(2)});
  PollUntilAt(*slow, ends);
  const auto heir = Member();
  PollUntilAt(*heir, ends);
  EXPECT_ERROR(producer->SendOffsetsToTransaction(*slow), kTransactionAborted);
  EXPECT_ERROR(producer->CommitTransaction(), kTransactionAborted);
  ASSERT_OK(producer->AbortTransaction());
  ExpectCommitted({});

  // Getting a partition back does not excuse having lost it; rewinding does.
  ASSERT_OK(heir->Commit());
  ShareOut(*slow, *heir);
  ASSERT_OK(producer->BeginTransaction());
  EXPECT_ERROR(producer->SendOffsetsToTransaction(*slow), kTransactionAborted);
  ASSERT_OK(producer->AbortTransaction());
  EXPECT_TRUE(Eventually([&] {
    EXPECT_OK(slow->Rewind());
    ShareOut(*slow, *heir);
    EXPECT_OK(producer->BeginTransaction());
    const absl::Status sent = producer->SendOffsetsToTransaction(*slow);
    EXPECT_OK(producer->AbortTransaction());
    return sent.ok();
  }));
}

TEST_P(Conformance, InstanceIdReplacesItsEarlierHolder) {
  Put(first_, "a");
  const auto producer = Begun();
  auto zombie = Member({.instance_id = "i"});
  EXPECT_EQ(Drain(*zombie), "a");
  const auto heir = Member({.instance_id = "i"});
  EXPECT_EQ(Drain(*heir), "a");
  EXPECT_FALSE(producer->SendOffsetsToTransaction(*zombie).ok());
  EXPECT_ERROR(PollForError(*zombie), kFenced);
  EXPECT_ERROR(zombie->Commit(), kFenced);
  zombie.reset();
  EXPECT_OK(heir->Commit());
}

TEST_P(Conformance, AutoCommitCoversWhatWasPolled) {
  Put(first_, "a b");
  EXPECT_EQ(PollSome(*Assigned(*backend_, {first_},
                               {.group = group_, .max_poll_records = 1, .auto_commit = true})),
            "a");
  ExpectCommitted({{first_, 1}});
}

TEST_P(Conformance, TransactionRefusesAConsumerThatCommitsByItself) {
  const auto consumer = Assigned(*backend_, {first_}, {.group = group_, .auto_commit = true});
  const auto producer = Begun();
  EXPECT_ERROR(producer->SendOffsetsToTransaction(*consumer), kInvalidState, "auto_commit");
  EXPECT_ERROR(producer->CommitTransaction(), kTransactionAborted);
  ASSERT_OK(producer->AbortTransaction());
  ASSERT_OK(producer->BeginTransaction());
  EXPECT_ERROR(producer->SendOffsetsToTransaction(*consumer, {{first_, 0}}), kInvalidState,
               "auto_commit");
}

TEST_P(Conformance, GroupsAreListedResetAndDeletedOnlyWhileEmpty) {
  const auto listed = [&] { return std::ranges::count(Must(backend_->ListGroups()), group_) == 1; };
  Put(first_, "a b");
  EXPECT_EQ(Must(backend_->CommittedOffsets(group_)), Offsets());
  {
    const auto member = Member();
    EXPECT_EQ(Drain(*member), "a b");
    EXPECT_TRUE(listed());
    EXPECT_ERROR(backend_->ResetOffsets(group_, {{first_, 0}}), kInvalidState);
    EXPECT_ERROR(backend_->DeleteGroup(group_), kInvalidState);
  }
  EXPECT_FALSE(listed());
  ASSERT_OK(backend_->ResetOffsets(group_, {{first_, 2}, {second_, 0}}));
  ASSERT_OK(backend_->ResetOffsets(group_, {{first_, 1}}));
  EXPECT_ERROR(backend_->ResetOffsets(group_, {{first_, 0}, {second_, 1}}), kOffsetOutOfRange);
  EXPECT_EQ(Must(backend_->CommittedOffsets(group_)), (Offsets{{first_, 1}, {second_, 0}}));
  EXPECT_EQ(Drain(*Assigned(*backend_, {first_}, {.group = group_})), "b");
  EXPECT_TRUE(listed());
  ASSERT_OK(backend_->DeleteGroup(group_));
  EXPECT_FALSE(listed());
  EXPECT_EQ(Must(backend_->CommittedOffsets(group_)), Offsets());
}

}  // namespace
}  // namespace oncelog::test
