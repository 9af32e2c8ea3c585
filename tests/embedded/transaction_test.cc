// TransactionManager: atomicity, fencing, timeouts, two-phase commit and offsets.
#include <limits>

#include "embedded/fixture.h"

namespace oncelog::test {
namespace {

ONCELOG_SUITE(Transaction, LogFixture, kModes);

// Every call that would add to an ended transaction must give `error`.
void ExpectEnded(TransactionManager& txns, TransactionId id, Error error) {
  EXPECT_TRUE(Is(txns.Append(id, kT0, 0, Batch("late")).status(), error));
  EXPECT_TRUE(Is(txns.Append(id, kT1, 0, Batch("late")).status(), error));
  EXPECT_TRUE(Is(txns.AddOffsets(id, "g", {{kT0, 0}}), error));
  EXPECT_TRUE(Is(txns.SetBookmark(id, "b", "late"), error));
}

TEST_P(Transaction, AllOrNothingAcrossTopicsOffsetsAndBookmarks) {
  for (const std::string word : {"kept", "dropped"}) {
    const TransactionId id = Begin("p");
    ASSERT_OK(txns().Append(id, kT0, 0, Batch(word)));
    ASSERT_OK(txns().Append(id, kU0, 0, Batch(word)));
    ASSERT_OK(txns().AddOffsets(id, "g", {{kT1, std::ssize(word)}}));
    ASSERT_OK(txns().SetBookmark(id, "b", word));
    if (word == "kept") {
      EXPECT_EQ(Read(kT0) + Read(kU0), "");
      EXPECT_THAT(Committed("g"), IsEmpty());
      EXPECT_EQ(Must(log_->Bookmark("b")), std::nullopt);
    }
    ASSERT_OK(word == "kept" ? txns().Commit(id) : txns().Abort(id));
  }
  AcrossRestarts([&] {
    EXPECT_EQ(Read(kT0) + Read(kU0), "keptkept");
    EXPECT_EQ(Marks(kT0), (Watermarks{0, 4, 4})) << "each marker takes an offset";
    EXPECT_EQ(Marks(kT1).end, 0);
    EXPECT_EQ(Committed("g"), (Offsets{{kT1, 4}}));
    EXPECT_EQ(Must(log_->Bookmark("b")), "kept");
  });
  AcrossRestarts([&] {
    EXPECT_OK(log_->DeleteBookmark("b"));
    EXPECT_EQ(Must(log_->Bookmark("b")), std::nullopt);
  });
}

TEST_P(Transaction, TakesOneSyncWhateverItsPartitions) {
  ASSERT_OK(log_->CreateTopic("wide", {.partitions = 50}));
  const ProducerIdentity producer = Must(txns().Init("p"));
  ASSERT_OK(txns().Commit(Must(txns().Begin(producer))));  // Reserves a block of ids.
  const std::int64_t before = Stats().syncs.count;
  const TransactionId id = Must(txns().Begin(producer));
  for (int i = 0; i < 50; ++i) ASSERT_OK(txns().Append(id, {"wide", i}, 0, Batch("a")));
  ASSERT_OK(txns().AddOffsets(id, "g", {{kT0, 0}}));
  ASSERT_OK(txns().Commit(id));
  EXPECT_EQ(Stats().syncs.count - before, GetParam().durability == Durability::kPowerLoss ? 1 : 0);
}

TEST_P(Transaction, AppendsAreDeduplicatedAndARefusalLeavesItOpen) {
  const TransactionId id = BeginWith(kT0, "a b");
  EXPECT_EQ(Must(txns().Append(id, kT0, 0, Batch("a b"))), (Appended{0, true}));
  EXPECT_ERROR(txns().Append(id, kT0, 0, Batch("a c")), kSequenceReused);
  EXPECT_ERROR(txns().Append(id, kT0, 3, Batch("d")), kOutOfOrderSequence);
  EXPECT_ERROR(txns().Append(id, kT1, -1, Batch("d")), kInvalidArgument);
  EXPECT_ERROR(txns().Append(id, {"t", 2}, 0, Batch("d")), kUnknownTopic);
  ASSERT_OK(txns().Append(id, kT0, 2, Batch("c")));
  ASSERT_OK(txns().Commit(id));
  EXPECT_EQ(Read(kT0), "a b c");
  EXPECT_EQ(Marks(kT1).end, 0) << "a refused append earns no marker";
}

TEST_P(Transaction, NewDataUnderAnAbortedSequenceIsStored) {
  const ProducerIdentity producer = Must(txns().Init("p"));
  for (const char* word : {"x", "y", "y"}) {
    const TransactionId id = Must(txns().Begin(producer));
    EXPECT_FALSE(Must(txns().Append(id, kT0, 0, Batch(word))).duplicate);
    ASSERT_OK(*word == 'x' ? txns().Abort(id) : txns().Commit(id));
  }
  EXPECT_EQ(Read(kT0), "y y");
}

TEST_P(Transaction, LateCallsCannotTouchTheNextTransaction) {
  const ProducerIdentity producer = Must(txns().Init("p"));
  const auto end = [&](TransactionId id, bool commit) {
    return commit ? txns().Commit(id) : txns().Abort(id);
  };
  for (const bool commit_first : {true, false}) {
    const Error ended = commit_first ? Error::kInvalidState : Error::kTransactionAborted;
    const TransactionId first = Must(txns().Begin(producer));
    ASSERT_OK(txns().Append(first, kT0, 0, Batch("first")));
    ASSERT_OK(end(first, commit_first));
    ExpectEnded(txns(), first, ended);
    EXPECT_EQ(Marks(kT0).last_stable, Marks(kT0).end);

    const TransactionId second = Must(txns().Begin(producer));
    ASSERT_OK(txns().Append(second, kT0, 0, Batch("second")));
    EXPECT_OK(end(first, commit_first));
    EXPECT_TRUE(Is(end(first, !commit_first), ended));
    ExpectEnded(txns(), first, ended);
    EXPECT_EQ(StateOf(second), TransactionState::kOpen);
    ASSERT_OK(txns().Append(second, kT1, 0, Batch("second")));
    ASSERT_OK(end(second, !commit_first));

    EXPECT_EQ(StateOf(first), TransactionState::kForgotten);
    EXPECT_ERROR(txns().Commit(first), kInvalidState);
    EXPECT_ERROR(txns().Abort(first), kInvalidState);
  }
  EXPECT_EQ(Read(kT0), "first second");
  EXPECT_EQ(Read(kT1), "second");
}

TEST_P(Transaction, RepeatedCommitIsTrueAfterRestartAndInit) {
  const TransactionId id = Begin("p");
  ASSERT_OK(txns().Append(id, kT0, 0, Batch("a")));
  ASSERT_OK(txns().Commit(id));
  AcrossRestarts([&] {
    ASSERT_OK(txns().Init("p"));
    EXPECT_OK(txns().Commit(id));
    EXPECT_EQ(StateOf(id), TransactionState::kCommitted);
    EXPECT_EQ(Marks(kT0).end, 2);
  });
}

TEST_P(Transaction, InitFencesAndAborts) {
  const ProducerIdentity zombie = Must(txns().Init("p"));
  const TransactionId id = Must(txns().Begin(zombie));
  EXPECT_ERROR(txns().Begin(zombie), kInvalidState);
  ASSERT_OK(txns().Append(id, kT0, 0, Batch("a")));
  const ProducerIdentity heir = Must(txns().Init("p"));
  EXPECT_EQ(heir.id, zombie.id);
  EXPECT_GT(heir.epoch, zombie.epoch);
  AcrossRestarts([&] {
    ExpectEnded(txns(), id, Error::kFenced);
    EXPECT_ERROR(txns().Commit(id), kFenced);
    EXPECT_ERROR(txns().Begin(zombie), kFenced);
    EXPECT_OK(txns().Abort(id));
    EXPECT_EQ(Marks(kT0), (Watermarks{0, 2, 2}));
    EXPECT_EQ(Read(kT0), "");
  });
  EXPECT_GT(Must(txns().Begin(heir)), id);
}

TEST_P(Transaction, RestartAbortsWhatWasOpen) {
  for (const bool kill : {true, false}) {
    const TransactionId id = BeginWith(kT0, "lost");
    ASSERT_OK(txns().AddOffsets(id, "g", {{kT0, 1}}));
    Put(kT0, "later");
    kill ? KillAndReopen() : Reopen();
    EXPECT_EQ(StateOf(id), TransactionState::kAborted);
    EXPECT_ERROR(txns().Commit(id), kTransactionAborted);
    EXPECT_THAT(Must(txns().StableOffsets("g")), IsEmpty());
  }
  EXPECT_EQ(Read(kT0), "later later");
}

TEST_P(Transaction, TimesOutByElapsedTimeWhateverTheWallClockDoes) {
  const ProducerIdentity producer = Must(txns().Init("p", {.timeout = seconds(10)}));
  for (const hours step : {hours(-1), hours(2)}) {
    const TransactionId id = Must(txns().Begin(producer));
    ASSERT_OK(txns().Append(id, kT0, 0, Batch("abandoned")));
    Put(kT0, "later");
    clock_->StepWallClock(step);
    Advance(seconds(9));
    EXPECT_EQ(StateOf(id), TransactionState::kOpen);
    EXPECT_EQ(Stats().oldest_open_transaction, seconds(9));
    EXPECT_LE(Must(log_->Maintain()), seconds(1));
    messages_.clear();
    Advance(seconds(2));
    EXPECT_THAT(messages_, HasSubstr("abort"));
    EXPECT_ERROR(txns().Commit(id), kTransactionAborted);
    ExpectEnded(txns(), id, Error::kTransactionAborted);
  }
  EXPECT_EQ(Read(kT0), "later later");
}

TEST_P(Transaction, PreparedOutlivesTimeoutInitAndRestart) {
  for (const bool commit : {true, false}) {
    const TransactionId id = Begin("p");
    ASSERT_OK(txns().Append(id, kT0, 0, Batch(commit ? "kept" : "dropped")));
    ASSERT_OK(txns().AddOffsets(id, "g", {{kT1, commit ? 1 : 2}}));
    const std::int64_t syncs = Stats().syncs.count;
    ASSERT_OK(txns().Prepare(id));
    EXPECT_GT(Stats().syncs.count, syncs);
    AcrossRestarts([&] {
      Advance(days(30));
      EXPECT_ERROR(txns().Begin(Must(txns().Init("p"))), kInvalidState);
      EXPECT_OK(txns().Prepare(id));
      EXPECT_EQ(StateOf(id), TransactionState::kPrepared);
      ExpectEnded(txns(), id, Error::kInvalidState);
      EXPECT_ERROR(txns().StableOffsets("g"), kUnavailable);
      EXPECT_ERROR(log_->DeleteTopic("t"), kInvalidState);
      EXPECT_EQ(Marks(kT0).last_stable, Marks(kT0).end - 1);
    });
    ASSERT_OK(commit ? txns().Commit(id) : txns().Abort(id));
  }
  KillAndReopen();
  EXPECT_EQ(Read(kT0), "kept");
  EXPECT_EQ(Must(txns().StableOffsets("g")), (Offsets{{kT1, 1}}));
}

TEST_P(Transaction, OpenOnesAreListedOldestFirst) {
  const Timestamp start = clock_->WallTime();
  const TransactionId older = Begin("z");
  ASSERT_OK(txns().Append(older, kU0, 0, Batch("a")));
  ASSERT_OK(txns().Append(older, kT1, 0, Batch("a")));
  clock_->Advance(seconds(1));
  const TransactionId newer = Begin("a");
  ASSERT_OK(txns().Prepare(newer));
  ASSERT_OK(txns().Commit(BeginWith(kT0, "a")));
  EXPECT_THAT(txns().ListOpen(),
              ElementsAre(testing::FieldsAre(older, "z", TransactionState::kOpen, start,
                                             ElementsAre(kT1, kU0)),
                          testing::FieldsAre(newer, "a", TransactionState::kPrepared,
                                             start + seconds(1), IsEmpty())));
  ASSERT_OK(log_->Close());
  EXPECT_THAT(txns().ListOpen(), IsEmpty());
}

TEST_P(Transaction, PartlyBadOffsetsLeaveNothingPending) {
  const TransactionId id = Begin("p");
  EXPECT_ERROR(txns().AddOffsets(id, "g", {{kT0, 1}, {kT1, -1}}), kInvalidArgument);
  EXPECT_ERROR(txns().AddOffsets(id, "g", {{kT0, 1}, {{"v", 0}, 1}}), kUnknownTopic);
  EXPECT_THAT(Must(txns().StableOffsets("g")), IsEmpty());
  ASSERT_OK(txns().AddOffsets(id, "g", {{kT1, 1}, {kU0, 1}}));
  ASSERT_OK(txns().AddOffsets(id, "g", {{kU0, 1LL << 40}}));
  EXPECT_ERROR(txns().StableOffsets("g"), kUnavailable);
  EXPECT_ERROR(log_->ResetOffsets("g", {{kT0, 0}}), kInvalidState);
  EXPECT_ERROR(log_->DeleteGroup("g"), kInvalidState);
  ASSERT_OK(txns().Commit(id));
  EXPECT_EQ(Must(txns().StableOffsets("g")), (Offsets{{kT1, 1}, {kU0, 1LL << 40}}));
}

TEST_P(Transaction, BadInputIsRefused) {
  const std::string too_long(limits::kNameBytes + 1, 'n');
  EXPECT_ERROR(txns().Init(""), kInvalidArgument);
  EXPECT_ERROR(txns().Init(too_long), kTooLarge);
  EXPECT_ERROR(txns().Init("p", {.timeout = Duration(0)}), kInvalidArgument);
  EXPECT_ERROR(txns().Begin(Must(log_->InitProducer())), kInvalidState);
  EXPECT_ERROR(txns().Commit(TransactionId{1LL << 40}), kInvalidState);

  const ProducerIdentity producer = Must(txns().Init("p", {.timeout = Duration::max()}));
  EXPECT_ERROR(txns().Begin({producer.id, Epoch{std::numeric_limits<std::int64_t>::max()}}),
               kInvalidState);
  EXPECT_FALSE(log_->Append(producer, kT0, 0, Batch("outside")).ok());
  const TransactionId id = Must(txns().Begin(producer));
  EXPECT_ERROR(txns().AddOffsets(id, "", {{kT0, 0}}), kInvalidArgument);
  EXPECT_ERROR(txns().AddOffsets(id, too_long, {{kT0, 0}}), kTooLarge);
  EXPECT_ERROR(txns().SetBookmark(id, "", "v"), kInvalidArgument);
  EXPECT_ERROR(txns().SetBookmark(id, "b", std::string(limits::kBookmarkBytes + 1, 'v')),
               kTooLarge);
  const std::string name("../\0\xff", 5);
  const std::string largest(limits::kBookmarkBytes, 'v');
  ASSERT_OK(txns().SetBookmark(id, name, largest));
  Advance(days(1000));
  ASSERT_OK(txns().Commit(id));
  AcrossRestarts([&] { EXPECT_TRUE(Must(log_->Bookmark(name)) == largest); });
}

TEST_P(Transaction, CommitAsyncAnswersOnceItIsVisible) {
  const TransactionId id = BeginWith(kT0, "a");
  std::vector<std::string> seen;
  for (int repeat = 0; repeat < 2; ++repeat) {
    txns().CommitAsync(id, [&](const absl::Status& status) {
      EXPECT_OK(status);
      seen.push_back(Read(kT0));
    });
  }
  if (GetParam().durability == Durability::kPowerLoss) {
    EXPECT_THAT(seen, IsEmpty());
    EXPECT_EQ(Read(kT0) + Read(kT0, Isolation::kCommitOrder), "");
  }
  ASSERT_OK(log_->Sync());
  EXPECT_THAT(seen, ElementsAre("a", "a"));
}

}  // namespace
}  // namespace oncelog::test
