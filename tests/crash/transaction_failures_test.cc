// Faults in transactions and compaction that other logs have shipped, and that take a crash, a
// clock or a cleaner to show.
#include "crash/scenario.h"

namespace oncelog::crash {
namespace {

using std::chrono::days;
using std::chrono::hours;
using std::chrono::seconds;

TEST(TransactionFailures, AbandonedTransactionIsListedThenAbortedAndCompactionResumes) {
  for (const bool kill : {false, true}) {
    Scenario rig;
    rig.options.producer_expiry = rig.options.transactional_id_expiry = seconds(10);
    ASSERT_OK(rig.Open());
    const TransactionId hanging = rig.Begin({"k=hanging"}, kTable, "gone");
    ASSERT_OK(rig.manager().Commit(rig.Begin({"k=1", "k=2"}, kTable)));
    rig.Pass(seconds(50), 10);
    ASSERT_OK(rig.log->Clean());
    ASSERT_EQ(rig.manager().ListOpen().size(), 1U);
    EXPECT_EQ(rig.manager().ListOpen()[0].transactional_id, "gone");
    EXPECT_EQ(Must(rig.log->Stats()).oldest_open_transaction, seconds(50));
    EXPECT_THAT(rig.Values(kTable), ElementsAre());

    if (kill) {
      ASSERT_OK(rig.Open());
    } else {
      rig.Pass(seconds(10));
    }
    EXPECT_TRUE(rig.manager().ListOpen().empty());
    EXPECT_ERROR(rig.manager().Commit(hanging), kTransactionAborted);
    EXPECT_THAT(rig.Values(kTable), ElementsAre("k=1", "k=2"));
    ASSERT_OK(rig.log->Clean());
    EXPECT_THAT(rig.Values(kTable, Isolation::kReadUncommitted), ElementsAre("k=2"));
  }
}

// Each call aborts a transaction and then writes a frame of its own, which is the longer one.
TEST(TransactionFailures, FullDiskRefusesAnAbortAndItsCauseTogether) {
  const std::string name(200, 'n');
  for (const bool fences : {true, false}) {
    for (std::size_t padding = 0; padding < 600; padding += 60) {
      SCOPED_TRACE(testing::Message() << fences << ' ' << padding);
      Scenario rig(1, Durability::kProcessKill);
      ASSERT_OK(rig.Put(std::string(60'000 + padding, 'p')));
      ProducerIdentity holder = Must(rig.manager().Init(name));
      rig.disk->SetSaboteur([](DiskOperation operation, const std::string& path) {
        const bool rolls = operation == DiskOperation::kCreate && path.ends_with(".segment");
        return rolls ? DiskFault::kNoSpace : DiskFault::kNone;
      });
      while (fences || rig.log->CreateTopic(name).ok()) {
        const auto id = rig.manager().Begin(holder);
        if (!id.ok()) break;
        if (!fences && !rig.manager().Append(*id, {name, 0}, 0, {{.value = "v"}}).ok()) break;
        const absl::StatusOr<ProducerIdentity> heir = fences ? rig.manager().Init(name) : holder;
        const absl::Status status = fences ? heir.status() : rig.log->DeleteTopic(name);
        if (!status.ok()) {
          EXPECT_ERROR(status, kDiskFull);
          EXPECT_EQ(Must(rig.manager().StateOf(*id)), TransactionState::kOpen);
          break;
        }
        holder = *heir;
      }
    }
  }
}

// A coordinator forgets its decision once it sees that the transaction has ended.
TEST(TransactionFailures, PreparedTransactionThatWasSeenToEndStaysEnded) {
  for (const Durability durability : {Durability::kPowerLoss, Durability::kProcessKill}) {
    for (const bool by_list : {false, true}) {
      for (const bool killed_in_sync : {false, true}) {
        SCOPED_TRACE(testing::Message() << durability << ' ' << by_list << ' ' << killed_in_sync);
        Scenario rig(1, durability);
        const TransactionId id = rig.Begin({"payment"});
        ASSERT_OK(rig.manager().Prepare(id));
        rig.manager().CommitAsync(id, nullptr);
        if (killed_in_sync) {
          rig.disk->FailNext(DiskOperation::kSync, DiskFault::kKill);
          ASSERT_FALSE(rig.log->Sync().ok());
          ASSERT_OK(rig.Open());
        }
        ASSERT_TRUE(by_list ? rig.manager().ListOpen().empty()
                            : Must(rig.manager().StateOf(id)) == TransactionState::kCommitted);
        rig.PowerCutLosingAll();
        ASSERT_OK(rig.Open());
        EXPECT_THAT(rig.Values(), ElementsAre("payment"));
      }
    }
  }
}

// A coordinator takes kPrepared for a promise, and commits its own part.
TEST(TransactionFailures, TransactionThatWasSeenPreparedStaysPrepared) {
  for (const Durability durability : {Durability::kPowerLoss, Durability::kProcessKill}) {
    Scenario rig(1, durability);
    const TransactionId id = rig.Begin({"payment"});
    rig.disk->FailNext(DiskOperation::kSync, DiskFault::kKill);
    ASSERT_FALSE(rig.manager().Prepare(id).ok());
    ASSERT_OK(rig.Open());
    ASSERT_EQ(rig.manager().ListOpen().size(), 1U);
    rig.PowerCutLosingAll();
    ASSERT_OK(rig.Open());
    EXPECT_OK(rig.manager().Commit(id)) << durability;
  }
}

TEST(TransactionFailures, FailedAppendThatRollsASegmentIsStoredOnceWhenRetried) {
  const Strings values = {Numbered(0, 40'000), Numbered(1, 40'000)};
  for (const Durability durability : {Durability::kPowerLoss, Durability::kProcessKill}) {
    for (const DiskFault fault : {DiskFault::kIoError, DiskFault::kNoSpace}) {
      AtEachOperation([&](int count) {
        Scenario rig(count, durability);
        const ProducerIdentity producer = Must(rig.log->InitProducer());
        const auto append = [&](Sequence sequence) {
          return rig.log->Append(producer, kPlain, sequence, {RecordFrom(values[sequence])});
        };
        EXPECT_OK(append(0));
        rig.disk->FailAfter(count, fault);
        append(1).IgnoreError();
        rig.disk->CancelFaults();
        if (!append(1).ok() || !LogAccess::Checkpoint(*rig.log).ok()) {
          EXPECT_OK(rig.Open());
        }
        EXPECT_EQ(Must(append(1)).first_offset, 1);
        EXPECT_OK(rig.Open());
        EXPECT_EQ(Must(append(1)), (Appended{1, true}));
        EXPECT_EQ(Must(rig.log->NextSequence(producer, kPlain)), 2);
        EXPECT_TRUE(rig.Values() == values);
        return rig.disk->faults() > 0;
      });
    }
  }
}

TEST(TransactionFailures, WallClockStepNeitherDelaysNorHastensATimeout) {
  for (const hours step : {hours(-1), hours(1)}) {
    Scenario rig;
    const TransactionId id = rig.Begin({"first"});
    rig.clock->StepWallClock(step);
    ASSERT_OK(rig.manager().Append(id, kPlain, 1, {RecordFrom("second")}));
    rig.Pass(seconds(59), 59);
    EXPECT_EQ(Must(rig.manager().StateOf(id)), TransactionState::kOpen);
    rig.Pass(seconds(1));
    EXPECT_EQ(Must(rig.manager().StateOf(id)), TransactionState::kAborted);
  }
}

TEST(TransactionFailures, CommitThatErredButHappenedLeavesOffsetsAndOutputInAgreement) {
  int happened = 0;
  for (std::uint64_t seed = 0; seed < 20; ++seed) {
    AtEachOperation([&](int count) {
      Scenario rig(seed);
      EXPECT_OK(rig.Put("in=1", kTable));
      const TransactionId id = rig.Begin({"out"});
      EXPECT_OK(rig.manager().AddOffsets(id, "group", {{kTable, 1}}));
      EXPECT_ERROR(rig.manager().StableOffsets("group"), kUnavailable);
      rig.disk->FailAfter(count, seed % 2 == 0 ? DiskFault::kKill : DiskFault::kPowerCut);
      const bool acknowledged = rig.manager().Commit(id).ok();
      rig.disk->CancelFaults();
      EXPECT_OK(rig.Open());
      const bool committed = rig.manager().Commit(id).ok();
      EXPECT_TRUE(committed || !acknowledged);
      EXPECT_EQ(Must(rig.manager().StableOffsets("group")).size(), committed ? 1U : 0U);
      EXPECT_EQ(rig.Values().size(), committed ? 1U : 0U);
      happened += committed && !acknowledged ? 1 : 0;
      return rig.disk->faults() > 0;
    });
  }
  EXPECT_GT(happened, 0);
}

TEST(CompactionFailures, PassThatStopsHalfwayNeverRevealsAbortedData) {
  for (const DiskFault fault : {DiskFault::kPowerCut, DiskFault::kIoError}) {
    AtEachOperation([&](int count) {
      Scenario rig(count);
      rig.compaction_keys = 1;
      EXPECT_OK(rig.Open());
      EXPECT_OK(rig.Put("c=0", kTable));
      EXPECT_OK(rig.Put("c=1", kTable));
      for (int round = 0; round < 3; ++round) {
        const TransactionId aborted = rig.Begin({"a=aborted", "b="}, kTable);
        EXPECT_OK(rig.Put("b=" + std::to_string(round), kTable));
        EXPECT_OK(rig.Put(Numbered(round, 40'000)));  // The abort lands in a later segment.
        EXPECT_OK(rig.manager().Append(aborted, kTable, 2, {RecordFrom("b=aborted")}));
        EXPECT_OK(rig.manager().Abort(aborted));
      }
      rig.disk->FailAfter(count, fault);
      rig.log->Clean().IgnoreError();
      rig.disk->CancelFaults();
      EXPECT_OK(rig.Open());
      EXPECT_THAT(rig.Values(kTable), testing::IsSubsetOf({"c=0", "c=1", "b=0", "b=1", "b=2"}));
      EXPECT_THAT(rig.Values(kTable), testing::Contains("b=2"));
      EXPECT_OK(rig.log->Clean());
      EXPECT_THAT(rig.Values(kTable, Isolation::kReadUncommitted), ElementsAre("c=1", "b=2"));
      return rig.disk->faults() > 0;
    });
  }
}

TEST(RetentionFailures, StartDoesNotPassRecentOffsetsThatCleaningEmptied) {
  for (const bool later_record : {false, true}) {
    Scenario rig;
    ASSERT_OK(rig.log->AlterTopic(kPlain.topic, {.retention = days(7)}));
    ASSERT_OK(rig.Put("read long ago"));
    rig.Pass(days(6));
    ASSERT_OK(rig.manager().Abort(rig.Begin({"aborted"})));
    if (later_record) {
      ASSERT_OK(rig.Put("unread"));
    }
    ASSERT_OK(rig.log->Clean());
    rig.Pass(days(2));
    ASSERT_OK(rig.log->Clean());
    // A reader that stopped at offset 1 two days ago is still within range.
    EXPECT_EQ(Must(rig.log->WatermarksOf(kPlain)).start, 1);
  }
}

TEST(CompactionFailures, RecordThatCanStillVanishReplacesNothing) {
  Scenario rig(1, Durability::kProcessKill);
  ASSERT_OK(rig.Put("k=1", kTable));
  const TransactionId open = rig.Begin({"k=2"}, kTable);
  ASSERT_OK(rig.log->Clean());
  ASSERT_OK(rig.manager().Abort(open));
  ASSERT_OK(rig.log->Clean());
  EXPECT_THAT(rig.Values(kTable), ElementsAre("k=1"));

  // Nor does one that is not synced, wherever in cleaning the power fails.
  AtEachOperation([](int count) {
    Scenario unsynced(count, Durability::kProcessKill);
    EXPECT_OK(unsynced.Put("k=1", kTable));
    EXPECT_OK(unsynced.log->Sync());
    EXPECT_OK(unsynced.Open());
    EXPECT_OK(unsynced.Put("k=2", kTable));
    unsynced.disk->FailAfter(count, DiskFault::kKill);
    unsynced.log->Clean().IgnoreError();
    unsynced.disk->CancelFaults();
    unsynced.PowerCutLosingAll();
    EXPECT_OK(unsynced.Open());
    EXPECT_FALSE(unsynced.Values(kTable).empty());
    return unsynced.disk->faults() > 0;
  });
}

TEST(CompactionFailures, PausedReaderSeesTheDeleteOrAGap) {
  for (const bool in_group : {false, true}) {
    Scenario rig;
    ASSERT_OK(rig.Put("k=1", kTable));
    const auto reader = Must(rig.log->NewConsumer({.group = in_group ? "group" : ""}));
    Records polled;
    Records read;
    ASSERT_OK(reader->Assign({kTable}));
    ASSERT_OK(reader->Poll({}, polled));
    ASSERT_EQ(Must(rig.log->Read(kTable, 0, read)), 1);
    if (in_group) {
      ASSERT_OK(reader->Commit());
    }

    ASSERT_OK(rig.Put("k=", kTable));
    for (int pass = 0; pass < 2; ++pass) {
      ASSERT_OK(rig.log->Clean());
      rig.Pass(days(2));
    }
    ASSERT_OK(rig.log->Clean());
    if (in_group) {
      ASSERT_OK(reader->Poll({}, polled));
      ASSERT_EQ(polled.size(), 1U);
      EXPECT_EQ(polled.begin()->value, std::nullopt);
    } else {
      EXPECT_ERROR(reader->Poll({}, polled), kOffsetOutOfRange, "tombstone");
      EXPECT_ERROR(rig.log->Read(kTable, 1, read), kOffsetOutOfRange, "tombstone");
      ASSERT_OK(rig.Open());
      EXPECT_EQ(Must(rig.log->WatermarksOf(kTable)).tombstone_horizon, 2);
    }
  }
}

}  // namespace
}  // namespace oncelog::crash
