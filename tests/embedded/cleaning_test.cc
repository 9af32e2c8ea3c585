// What keeps a log bounded: retention, compaction, deletion, max_bytes and expiry.
#include "embedded/fixture.h"

namespace oncelog::test {
namespace {

const TopicPartition kC0{"c", 0};

class CleaningFixture : public LogFixture {
 protected:
  void SetUp() override {
    LogFixture::SetUp();
    ASSERT_OK(log_->CreateTopic("c", {.compact = true, .tombstone_retention = hours(1)}));
  }
  // Removing a tombstone may take one pass to see it and one to drop it.
  void CleanPastTombstoneRetention() {
    ASSERT_OK(log_->Clean());
    clock_->Advance(hours(2));
    ASSERT_OK(log_->Clean());
  }
};
ONCELOG_SUITE(Cleaning, CleaningFixture, kModes);

TEST_P(Cleaning, RetentionByTimeFreesTheDiskButKeepsDedup) {
  ASSERT_OK(log_->AlterTopic("u", {.retention = hours(1)}));
  const ProducerIdentity producer = Must(log_->InitProducer());
  const Record from_the_future{.value = "old", .timestamp = clock_->WallTime() + days(1000)};
  ASSERT_OK(log_->Append(producer, kU0, 0, {from_the_future}));
  Put(kT0, "forever");
  Fill(kU0, 300);
  clock_->Advance(minutes(59));
  Put(kU0, "young");
  ASSERT_OK(log_->Clean());
  EXPECT_EQ(Marks(kU0).start, 0);
  clock_->Advance(minutes(2));
  ASSERT_OK(log_->Clean());
  AcrossRestarts([&] {
    EXPECT_EQ(Marks(kU0), (Watermarks{301, 302, 302}));
    EXPECT_EQ(Read(kU0) + Read(kT0), "youngforever");
    EXPECT_LT(Stats().journal_bytes, 100'000);
    EXPECT_EQ(Must(log_->Append(producer, kU0, 0, {from_the_future})), (Appended{0, true}));
    Records records;
    EXPECT_ERROR(log_->Read(kU0, 300, records), kOffsetOutOfRange);
  });
}

TEST_P(Cleaning, MaintenanceAloneLevelsOffDiskUse) {
  constexpr int kKept = 200'000;
  ASSERT_OK(log_->AlterTopic("u", {.retention_bytes = kKept}));
  for (int i = 0; i < 40; ++i) {
    Put(kT0, "pin");
    Fill(kU0, 50);
    Advance(minutes(1));
    EXPECT_LT(Stats().journal_bytes, 2 * kKept + 4 * options_.segment_bytes) << i;
  }
  ASSERT_OK(log_->Clean());
  EXPECT_NEAR(static_cast<double>(Marks(kU0).end - Marks(kU0).start), kKept / 1000.0, 10);
  EXPECT_EQ(Read(kT0).size(), 40U * 4 - 1);
  EXPECT_GT(Stats().bytes_rewritten, 0);
}

TEST_P(Cleaning, OpenTransactionHoldsBackOnlyItsOwnPartition) {
  ASSERT_OK(log_->AlterTopic("t", {.partitions = 2, .retention = seconds(1)}));
  Put(kT0, "before");
  const TransactionId stuck = BeginWith(kT0, "stuck");
  Put(kT0, "after");
  Fill(kT1, 300);
  clock_->Advance(seconds(10));
  ASSERT_OK(log_->Clean());
  ASSERT_OK(log_->DeleteBefore(kT0, 3));
  EXPECT_EQ(Marks(kT0).start, 1);
  EXPECT_EQ(Marks(kT1).start, 300);
  EXPECT_LT(Stats().journal_bytes, 100'000);
  ASSERT_OK(txns().Commit(stuck));
  EXPECT_EQ(Read(kT0), "stuck after");
}

TEST_P(Cleaning, DeleteBeforeCutsInsideABatchAndNeverGoesBack) {
  Put(kT0, "a b c");
  EXPECT_ERROR(log_->DeleteBefore(kT0, 4), kOffsetOutOfRange);
  ASSERT_OK(log_->DeleteBefore(kT0, 2));
  ASSERT_OK(log_->DeleteBefore(kT0, 1));
  AcrossRestarts([&] {
    EXPECT_EQ(Read(kT0), "c");
    ASSERT_OK(log_->Clean());
  });
  ASSERT_OK(log_->DeleteBefore(kT0, 3));
  ASSERT_OK(log_->Clean());
  KillAndReopen();
  EXPECT_EQ(Must(log_->Append(kT0, Batch("d"))).first_offset, 3);
}

TEST_P(Cleaning, CommitOrderStillSeesAStraddlingTransactionWhole) {
  const TransactionId id = BeginWith(kT0, "a");
  Fill(kT0, 100);
  ASSERT_OK(txns().Append(id, kT0, 1, Batch("b")));
  ASSERT_OK(txns().Commit(id));
  ASSERT_OK(log_->DeleteBefore(kT0, 101));
  ASSERT_OK(log_->Clean());
  AcrossRestarts([&] {
    EXPECT_EQ(Read(kT0), "b");
    EXPECT_EQ(Read(kT0, Isolation::kCommitOrder), "a b");
  });
}

TEST_P(Cleaning, AbortedDataIsRemoved) {
  Put(kT0, "before");
  const TransactionId id = Begin("p");
  const std::string value(1000, 'x');
  for (int i = 0; i < 300; ++i) ASSERT_OK(txns().Append(id, kT0, i, {{.value = value}}));
  ASSERT_OK(txns().Abort(id));
  Put(kT0, "after");
  AcrossRestarts([&] {
    ASSERT_OK(log_->Clean());
    EXPECT_EQ(Read(kT0, Isolation::kReadUncommitted), "before after");
    EXPECT_EQ(Marks(kT0), (Watermarks{0, 303, 303}));
    EXPECT_LT(Stats().journal_bytes, 100'000);
  });
}

TEST_P(Cleaning, CompactionKeepsEachKeysNewestCommittedRecordInPlace) {
  for (const Compression codec : {Compression::kNone, Compression::kLz4, Compression::kZstd}) {
    ASSERT_OK(log_->DeleteTopic("c"));
    ASSERT_OK(log_->CreateTopic("c", {.compact = true, .compression = codec}));
    const std::string padding = "a=" + std::string(500, '1');
    const Timestamp written = clock_->WallTime();
    Put(kC0, padding + " b=1 c=1 d=1 =1");
    ASSERT_OK(txns().Commit(BeginWith(kC0, "a=2 c=2 a=3")));
    ASSERT_OK(txns().Abort(BeginWith(kC0, "b=aborted")));
    const TransactionId open = BeginWith(kC0, "d=open");
    Put(kC0, "a=4");
    clock_->Advance(seconds(1));
    ASSERT_OK(log_->Clean());
    EXPECT_EQ(Read(kC0), "b=1 d=1 =1 c=2 a=3");
    ASSERT_OK(txns().Abort(open));
    AcrossRestarts([&] {
      ASSERT_OK(log_->Clean());
      Records records;
      EXPECT_EQ(Must(log_->Read(kC0, 0, records)), 14);
      EXPECT_EQ(Notation(records), "b=1 d=1 =1 c=2 a=4");
      std::vector<Offset> offsets;
      for (const StoredRecord& record : records) {
        offsets.push_back(record.offset);
        EXPECT_EQ(record.timestamp, written);
      }
      EXPECT_THAT(offsets, ElementsAre(1, 3, 4, 6, 12));
    });
  }
}

TEST_P(Cleaning, TombstoneStaysForItsRetentionAndForEveryGroup) {
  Put(kC0, "a=1 b=1 a=null");
  ASSERT_OK(log_->Clean());
  EXPECT_EQ(Read(kC0), "b=1 a=null");
  ASSERT_OK(log_->ResetOffsets("g", {{kC0, 1}}));
  CleanPastTombstoneRetention();
  EXPECT_EQ(Read(kC0), "b=1 a=null");
  ASSERT_OK(log_->ResetOffsets("g", {{kC0, 3}}));
  CleanPastTombstoneRetention();
  AcrossRestarts([&] {
    EXPECT_EQ(Read(kC0), "b=1");
    EXPECT_EQ(Marks(kC0), (Watermarks{0, 3, 3, 3}));
  });
}

TEST_P(Cleaning, ReaderThatMissedATombstoneIsTold) {
  Put(kC0, "a=1");
  const auto consumer = Assigned({kC0});
  EXPECT_EQ(Drain(*consumer), "a=1");
  Records records;
  const Offset next = Must(log_->Read(kC0, 0, records));
  Put(kC0, "a=null b=1");
  CleanPastTombstoneRetention();
  EXPECT_ERROR(log_->Read(kC0, next, records), kOffsetOutOfRange);
  EXPECT_ERROR(log_->Read(kC0, next, records), kOffsetOutOfRange) << "a retry must not pass it";
  EXPECT_ERROR(consumer->Poll(Duration(0), records), kOffsetOutOfRange);
  ASSERT_OK(consumer->Seek(kC0, 0));
  EXPECT_EQ(Drain(*consumer), "b=1");
}

TEST_P(Cleaning, ReaderThatMissedATombstoneAtTheStartCanReadAgainFromThere) {
  Put(kC0, "a=1");
  Records records;
  const Offset next = Must(log_->Read(kC0, 0, records));
  ASSERT_OK(log_->DeleteBefore(kC0, next));
  Put(kC0, "a=null b=1");
  CleanPastTombstoneRetention();
  EXPECT_ERROR(log_->Read(kC0, next, records), kOffsetOutOfRange, "again from its start");
  EXPECT_OK(log_->Read(kC0, Marks(kC0).start, records));
  EXPECT_EQ(Notation(records), "b=1");
}

TEST_P(Cleaning, RecreatedTopicInheritsNothing) {
  const ProducerIdentity producer = Must(log_->InitProducer("loader"));
  ASSERT_OK(log_->Append(producer, kU0, 0, Batch("a")));
  Fill(kU0, 300);
  ASSERT_OK(log_->ResetOffsets("g", {{kT0, 0}, {kU0, 1}}));
  const TransactionId writer = BeginWith(kU0, "no");
  ASSERT_OK(txns().Append(writer, kT0, 0, Batch("no")));
  const TransactionId reader = Begin("reader");
  ASSERT_OK(txns().AddOffsets(reader, "g", {{kU0, 2}}));
  const std::string identity = Must(log_->IdentityOf("u"));

  ASSERT_OK(log_->DeleteTopic("u"));
  EXPECT_ERROR(log_->DeleteTopic("u"), kUnknownTopic);
  EXPECT_ERROR(txns().Commit(writer), kTransactionAborted);
  ASSERT_OK(log_->CreateTopic("u"));
  txns().Commit(reader).IgnoreError();
  AcrossRestarts([&] {
    EXPECT_NE(Must(log_->IdentityOf("u")), identity);
    EXPECT_EQ(Marks(kU0), Watermarks{});
    EXPECT_EQ(Read(kT0), "");
    EXPECT_EQ(Committed("g"), (Offsets{{kT0, 0}}));
    EXPECT_EQ(Must(log_->NextSequence(producer, kU0)), 0);
  });
  EXPECT_EQ(Must(log_->Append(producer, kU0, 0, Batch("a"))), (Appended{0, false}));
  ASSERT_OK(log_->Clean());
  EXPECT_LT(Stats().journal_bytes, 100'000);
  EXPECT_EQ(Read(kU0), "a");
}

TEST_P(Cleaning, AlterTopicOnlyGrows) {
  Put(kT1, "a");
  const std::string identity = Must(log_->IdentityOf("t"));
  EXPECT_ERROR(log_->AlterTopic("t", {.partitions = 1}), kInvalidArgument);
  EXPECT_ERROR(log_->AlterTopic("t", {.partitions = 2, .compact = true}), kInvalidArgument);
  EXPECT_ERROR(log_->AlterTopic("v", {}), kUnknownTopic);
  const TopicOptions wider{.partitions = 3, .retention = Duration::max()};
  ASSERT_OK(log_->AlterTopic("t", wider));
  Put({"t", 2}, "b");
  AcrossRestarts([&] {
    ASSERT_OK(log_->Clean());
    EXPECT_EQ(Must(log_->ListTopics())["t"], wider);
    EXPECT_EQ(Must(log_->IdentityOf("t")), identity);
    EXPECT_EQ(Read(kT1) + Read({"t", 2}), "ab");
  });
}

TEST_P(Cleaning, FullLogOpensReadsAbortsDeletesAndRecovers) {
  options_.max_bytes = 200'000;
  Reopen();
  const ProducerIdentity producer = Must(log_->InitProducer());
  const TransactionId id = BeginWith(kT0, "no");
  const std::string value(1000, 'v');
  const auto append = [&](Sequence at) {
    return log_->Append(producer, kU0, at, {{.value = value}});
  };
  Sequence stored = 0;
  while (stored < 300 && append(stored).ok()) ++stored;
  EXPECT_NEAR(static_cast<double>(stored), 190, 11);
  EXPECT_ERROR(txns().Append(id, kT0, 1, {{.value = value}}), kDiskFull);
  EXPECT_OK(txns().Abort(id));
  while (stored < 300 && append(stored).ok()) ++stored;  // The abort has left a little to clean.
  AcrossRestarts([&] {
    EXPECT_ERROR(append(stored), kDiskFull, "max_bytes");
    EXPECT_TRUE(Must(append(stored - 1)).duplicate);
    EXPECT_EQ(std::ssize(Read(kU0)), stored * 1001 - 1);
    EXPECT_OK(log_->ResetOffsets("g", {{kU0, 1}}));
  });
  ASSERT_OK(log_->DeleteBefore(kU0, stored));
  Advance(minutes(10));
  EXPECT_EQ(Must(append(stored)), (Appended{stored, false}));
}

TEST_P(Cleaning, IdleNamesExpireAndUsedOnesDoNot) {
  options_.producer_expiry = options_.transactional_id_expiry = options_.group_expiry = days(4);
  Reopen();
  const ProducerIdentity idle = Must(log_->InitProducer());
  const ProducerIdentity busy = Must(log_->InitProducer());
  const ProducerIdentity named = Must(log_->InitProducer("named"));
  const ProducerIdentity idle_id = Must(txns().Init("idle"));
  const ProducerIdentity busy_id = Must(txns().Init("busy"));
  const TransactionId last = Must(txns().Begin(idle_id));
  ASSERT_OK(txns().SetBookmark(last, "b", "v"));
  ASSERT_OK(txns().Commit(last));
  ASSERT_OK(log_->Append(idle, kT0, 0, Batch("a")));
  ASSERT_OK(log_->ResetOffsets("idle", {{kT0, 0}}));
  for (int day = 0; day < 6; ++day) {
    EXPECT_TRUE(day > 3 || log_->NextSequence(idle, kT0).ok()) << day;
    ASSERT_OK(log_->Append(busy, kT1, day, Batch("a")));
    ASSERT_OK(txns().Commit(Must(txns().Begin(busy_id))));
    ASSERT_OK(log_->ResetOffsets("busy", {{kT0, 0}}));
    Reopen();  // A host that restarts daily must not keep everything for ever.
    Advance(days(1));
  }
  AcrossRestarts([&] {
    EXPECT_ERROR(log_->Append(idle, kT0, 0, Batch("a")), kUnknownProducer);
    EXPECT_ERROR(txns().Begin(idle_id), kUnknownProducer);
    EXPECT_EQ(StateOf(last), TransactionState::kForgotten);
    EXPECT_OK(log_->NextSequence(named, kT0));
    EXPECT_THAT(Must(log_->ListGroups()), ElementsAre("busy"));
    EXPECT_EQ(Must(log_->Bookmark("b")), "v");
  });
  EXPECT_NE(Must(txns().Init("idle")), idle_id);
}

TEST_P(Cleaning, GroupWithAMemberKeepsItsOffsets) {
  ASSERT_OK(log_->ResetOffsets("g", {{kT0, 0}}));
  const auto member = Member({.group = "g", .max_poll_interval = Duration::max()});
  EXPECT_EQ(Drain(*member), "");
  Advance(2 * options_.group_expiry);
  EXPECT_EQ(Committed("g"), (Offsets{{kT0, 0}}));
}

}  // namespace
}  // namespace oncelog::test
