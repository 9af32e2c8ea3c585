// The large limits of oncelog/limits.h at their edges, and what has no limit at a large size.
#include "oncelog/limits.h"

#include <string>
#include <vector>

#include "embedded/fixture.h"

namespace oncelog::test {
namespace {

ONCELOG_SUITE(Limits, LogFixture, kFastestMode);

TEST_P(Limits, SizesAreExact) {
  const std::string bytes(limits::kRecordBytes, 'v');
  const Record largest{.value = bytes};
  std::vector<Header> headers(limits::kHeadersPerRecord + 1);
  EXPECT_ERROR(log_->Append(kT0, {{.key = "k", .value = bytes}}), kTooLarge);
  EXPECT_ERROR(log_->Append(kT0, {{.value = bytes, .headers = {{"h", ""}}}}), kTooLarge);
  EXPECT_ERROR(log_->Append(kT0, {{.headers = headers}}), kTooLarge);
  EXPECT_ERROR(log_->Append(kT0, std::vector<Record>(1000, largest)), kTooLarge);
  headers.pop_back();
  EXPECT_EQ(Must(log_->Append(kT0, {largest})).first_offset, 0);
  EXPECT_OK(log_->Append(kT1, {{.headers = headers}}));
  KillAndReopen();
  Records records;
  ASSERT_OK(log_->Read(kT0, 0, records));
  EXPECT_TRUE(records.begin()->value == bytes);
  ASSERT_OK(log_->Read(kT1, 0, records));
  EXPECT_EQ(records.begin()->headers.size(), limits::kHeadersPerRecord);
}

TEST_P(Limits, PartitionsAreCounted) {
  const TopicOptions widest{.partitions = limits::kPartitionsPerTopic};
  for (int i = 0; i < 9; ++i) ASSERT_OK(log_->CreateTopic("w" + std::to_string(i), widest));
  EXPECT_ERROR(log_->CreateTopic("last", widest), kTooLarge);
  ASSERT_OK(log_->DeleteTopic("t"));
  EXPECT_ERROR(log_->CreateTopic("last", widest), kTooLarge);
  ASSERT_OK(log_->AlterTopic("u", widest));
  EXPECT_ERROR(log_->CreateTopic("last"), kTooLarge);
}

TEST_P(Limits, FullAsyncQueueRefusesUntilItDrains) {
  options_.durability = Durability::kPowerLoss;
  options_.segment_bytes = 128 << 20;
  Reopen();
  const ProducerIdentity producer = Must(log_->InitProducer());
  const std::string value(1 << 20, 'v');
  absl::Status refusal;
  Sequence next = 0;
  for (; refusal.ok() && next < 100; ++next) {
    log_->AppendAsync(producer, kT0, next, {{.value = value}},
                      [&](const auto& got) { refusal.Update(got.status()); });
  }
  EXPECT_ERROR(refusal, kUnavailable);
  EXPECT_NEAR(static_cast<double>(next), limits::kQueuedBytes >> 20, 2);
  ASSERT_OK(log_->Sync());
  EXPECT_EQ(Must(log_->Append(producer, kT0, next - 1, {{.value = value}})),
            (Appended{next - 1, false}));
}

TEST_P(Limits, WaitingAsyncCallsAreCounted) {
  options_.durability = Durability::kPowerLoss;
  Reopen();
  const ProducerIdentity producer = Must(log_->InitProducer());
  const RecordBatch one = Batch("a");
  std::size_t stored = 0;
  absl::Status refusal;
  for (std::size_t i = 0; i <= limits::kQueuedCalls; ++i) {  // Retries wait too, and write nothing.
    log_->AppendAsync(producer, kT0, 0, one, [&](const absl::StatusOr<Appended>& got) {
      stored += got.ok() ? 1 : 0;
      refusal.Update(got.status());
    });
  }
  EXPECT_ERROR(refusal, kUnavailable);
  ASSERT_OK(log_->Sync());
  EXPECT_EQ(stored, limits::kQueuedCalls);
}

TEST_P(Limits, ShortLivedProducersLeaveNothingBehind) {
  options_.segment_bytes = 16 << 20;
  Reopen();
  const TransactionId open = BeginWith(kT1, "kept");
  const std::size_t before = LogAccess::StateBytes(*log_).size();
  const RecordBatch one = Batch("a");
  for (int i = Scaled(1'000'000); i > 0; --i) {
    const ProducerIdentity producer = Must(log_->InitProducer());
    ASSERT_TRUE(log_->Append(producer, kT0, 0, one).ok() && log_->CloseProducer(producer).ok());
  }
  ASSERT_OK(txns().Commit(open));
  KillAndReopen();
  EXPECT_LT(LogAccess::StateBytes(*log_).size(), before + 4096);
  EXPECT_EQ(Marks(kT0).end, Scaled(1'000'000));
  EXPECT_EQ(Read(kT1), "kept");
}

TEST_P(Limits, EpochsDoNotRunOut) {
  const ProducerIdentity first = Must(txns().Init("p"));
  const TransactionId id = Must(txns().Begin(first));
  ASSERT_OK(txns().Append(id, kT0, 0, Batch("a")));
  ProducerIdentity last = first;
  for (int i = 0; i < 1 << 16; ++i) {  // Twice as many as Kafka has.
    const ProducerIdentity next = Must(txns().Init("p"));
    ASSERT_GT(next.epoch, last.epoch);
    last = next;
  }
  AcrossRestarts([&] {
    EXPECT_ERROR(txns().Begin(first), kFenced);
    EXPECT_ERROR(txns().Commit(id), kFenced);
  });
  EXPECT_OK(txns().Begin(last));
}

TEST_P(Limits, LargeTransactionGoesToItsFilesBeforeTheCommit) {
  options_.durability = Durability::kPowerLoss;
  options_.segment_bytes = 128 << 20;
  Reopen();
  const TransactionId id = Begin("p");
  const std::string value(1 << 20, 'v');
  const std::int64_t before = Stats().syncs.count;
  for (int i = 0; i < 24; ++i) ASSERT_OK(txns().Append(id, kT0, i, {{.value = value}}));
  EXPECT_GE(Stats().syncs.count - before, 3) << "it is held in memory";
  EXPECT_EQ(Read(kT0), "");
  ASSERT_OK(txns().Commit(id));
  KillAndReopen();
  EXPECT_EQ(Read(kT0, Isolation::kCommitOrder).size(), 24 * (value.size() + 1) - 1);
}

TEST_P(Limits, OpenTransactionsAreCounted) {
  options_.segment_bytes = 16 << 20;
  Reopen();
  TransactionId last{};
  for (std::size_t i = 0; i < limits::kOpenTransactions; ++i) last = Begin(std::to_string(i));
  const ProducerIdentity producer = Must(txns().Init("one more"));
  EXPECT_ERROR(txns().Begin(producer), kTooLarge);
  ASSERT_OK(txns().Abort(last));
  EXPECT_OK(txns().Begin(producer));
}

// These counts cannot be scaled down and would take minutes in a slow build, which runs none.
class Millions : public LogFixture {
 protected:
  Millions() { options_.segment_bytes = 16 << 20; }
  void TearDown() override { LogAccess::Kill(*log_); }  // Saves the time of a checkpoint.
};
INSTANTIATE_TEST_SUITE_P(, Millions, testing::ValuesIn(kFastestMode, kFastestMode + !kSlowBuild),
                         testing::PrintToStringParamName());
GTEST_ALLOW_UNINSTANTIATED_PARAMETERIZED_TEST(Millions);

TEST_P(Millions, ProducersAreCounted) {
  const ProducerIdentity named = Must(log_->InitProducer("loader"));
  for (std::size_t i = 1; i < limits::kProducers; ++i) ASSERT_TRUE(log_->InitProducer().ok());
  EXPECT_ERROR(log_->InitProducer(), kTooLarge);
  EXPECT_ERROR(log_->InitProducer("other"), kTooLarge);
  EXPECT_EQ(Must(log_->InitProducer("loader")), named);
  ASSERT_OK(log_->CloseProducer(named));
  EXPECT_OK(log_->InitProducer());
}

TEST_P(Millions, TransactionalIdsAreCounted) {
  for (std::size_t i = 0; i < limits::kTransactionalIds; ++i) {
    ASSERT_TRUE(txns().Init(std::to_string(i)).ok());
  }
  EXPECT_ERROR(txns().Init("one more"), kTooLarge, "transactional ids");
  EXPECT_OK(txns().Commit(Begin("0"))) << "a known id needs no room";
}

TEST_P(Millions, GroupsAreCounted) {
  const Offsets offsets = {{kT0, 0}};
  for (std::size_t i = 1; i < limits::kGroups; ++i) {
    ASSERT_TRUE(log_->ResetOffsets(std::to_string(i), offsets).ok());
  }
  const TransactionId id = Begin("p");
  ASSERT_OK(txns().AddOffsets(id, "pending", offsets));
  EXPECT_ERROR(log_->ResetOffsets("one more", offsets), kTooLarge, "groups");
  EXPECT_ERROR(txns().AddOffsets(id, "one more", offsets), kTooLarge, "groups");
  EXPECT_OK(log_->ResetOffsets("1", offsets)) << "a known group needs no room";
  ASSERT_OK(log_->DeleteGroup("1"));
  EXPECT_OK(log_->ResetOffsets("one more", offsets));
}

TEST_P(Millions, BookmarksAreCounted) {
  TransactionId id = Begin("p");
  for (std::size_t i = 0; i < limits::kBookmarks; ++i) {
    ASSERT_TRUE(txns().SetBookmark(id, std::to_string(i), "").ok());
  }
  EXPECT_ERROR(txns().SetBookmark(id, "one more", ""), kTooLarge, "bookmarks");
  ASSERT_OK(txns().Commit(id));
  id = Begin("p");
  EXPECT_ERROR(txns().SetBookmark(id, "one more", ""), kTooLarge, "bookmarks");
  EXPECT_OK(txns().SetBookmark(id, "0", "changed")) << "a known bookmark needs no room";
  ASSERT_OK(txns().Commit(id));
  ASSERT_OK(log_->DeleteBookmark("1"));
  id = Begin("p");
  for (const char* name : {"0", "one more", "one more"})
    EXPECT_OK(txns().SetBookmark(id, name, ""));
  EXPECT_ERROR(txns().SetBookmark(id, "two more", ""), kTooLarge, "bookmarks");
  ASSERT_OK(log_->DeleteBookmark("0"));
  EXPECT_ERROR(txns().SetBookmark(id, "two more", ""), kTooLarge) << "it will bring that back";
  ASSERT_OK(log_->DeleteBookmark("2"));
  EXPECT_OK(txns().SetBookmark(id, "two more", ""));
}

}  // namespace
}  // namespace oncelog::test
