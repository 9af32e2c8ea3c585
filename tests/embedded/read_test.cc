// Log::Read() in the three isolation modes, and seeking by offset and time.
#include <algorithm>
#include <random>

#include "embedded/fixture.h"
#include "embedded/hooked_files.h"

namespace oncelog::test {
namespace {

ONCELOG_SUITE(Reading, LogFixture, kModes);

TEST_P(Reading, IsolationModesOrderInterleavedTransactions) {
  const TransactionId x1 = BeginWith(kT0, "x1a");
  const TransactionId x2 = BeginWith(kT0, "x2a");
  const TransactionId aborted = BeginWith(kT0, "no");
  Put(kT0, "plain");
  ASSERT_OK(txns().Append(x2, kT0, 1, Batch("x2b")));
  ASSERT_OK(txns().Append(x1, kT0, 1, Batch("x1b")));
  ASSERT_OK(txns().Commit(x2));
  EXPECT_EQ(Marks(kT0), (Watermarks{0, 0, 7}));
  EXPECT_EQ(Read(kT0), "");
  EXPECT_EQ(Read(kT0, Isolation::kCommitOrder), "plain x2a x2b");
  EXPECT_EQ(Read(kT0, Isolation::kReadUncommitted), "x1a x2a no plain x2b x1b");

  ASSERT_OK(txns().Commit(x1));
  EXPECT_EQ(Read(kT0), "x1a x2a") << "up to the transaction that is still open";
  ASSERT_OK(txns().Abort(aborted));
  AcrossRestarts([&] {
    EXPECT_EQ(Read(kT0), "x1a x2a plain x2b x1b");
    EXPECT_EQ(Read(kT0, Isolation::kCommitOrder), "plain x2a x2b x1a x1b");
    EXPECT_EQ(Read(kT0, Isolation::kReadUncommitted), "x1a x2a no plain x2b x1b");
    Records records;
    EXPECT_EQ(Must(log_->Read(kT0, 0, records)), 9);
    std::vector<std::optional<TransactionId>> owners;
    for (const StoredRecord& record : records) owners.push_back(record.transaction);
    EXPECT_THAT(owners, ElementsAre(x1, x2, std::nullopt, x2, x1));
  });
}

TEST_P(Reading, RecordsAreViewsOfTheFileIfItIsMapped) {
  Put(kT0, "a");
  AcrossRestarts([&] {
    Records first;
    Records second;
    ASSERT_OK(log_->Read(kT0, 0, first));
    ASSERT_OK(log_->Read(kT0, 0, second));
    EXPECT_EQ(first.begin()->value->data() == second.begin()->value->data(), GetParam().use_mmap);
  });
}

TEST_P(Reading, NothingAtTheLastStableOffsetIsReturned) {
  for (const Offset first : {0, 2}) {
    const TransactionId id = BeginWith(kT0, "no");
    ASSERT_OK(log_->Sync());
    Records records;
    EXPECT_EQ(Must(log_->Read(kT0, 0, records)), first);
    EXPECT_TRUE(records.empty());
    EXPECT_EQ(Must(log_->Read(kT0, first + 1, records)), first + 1) << "never backwards";
    ASSERT_OK(txns().Abort(id));
    EXPECT_EQ(Must(log_->Read(kT0, 0, records)), first + 2);
    EXPECT_TRUE(records.empty());
  }
}

TEST_P(Reading, LimitSplitsBatchesButNoTransactionInCommitOrder) {
  const TransactionId id = BeginWith(kT0, "a b c");
  Fill(kT1, 150);
  ASSERT_OK(txns().Append(id, kT0, 3, Batch("d")));
  ASSERT_OK(txns().Commit(id));
  Put(kT0, "e f g");
  Records records;
  EXPECT_EQ(Must(log_->Read(kT0, 1, records, {.max_records = 1})), 2);
  EXPECT_EQ(Notation(records), "b");
  const ReadOptions whole{.isolation = Isolation::kCommitOrder, .max_records = 2};
  for (const Offset from : {0, 2, 4}) {
    EXPECT_EQ(Must(log_->Read(kT0, from, records, whole)), 5);
    EXPECT_EQ(Notation(records), "a b c d");
  }
  EXPECT_EQ(Must(log_->Read(kT0, 5, records, whole)), 7);
  EXPECT_EQ(Notation(records), "e f");
}

TEST_P(Reading, BadRequestsLeaveTheRecordsEmpty) {
  Put(kT0, "a");
  ASSERT_OK(log_->CreateTopic("c", {.compact = true}));
  Records records;
  for (const Offset outside : {-1, 2}) {
    ASSERT_OK(log_->Read(kT0, 0, records));
    EXPECT_ERROR(log_->Read(kT0, outside, records), kOffsetOutOfRange);
    EXPECT_TRUE(records.empty() && records.begin() == records.end());
  }
  EXPECT_ERROR(log_->Read(kT0, 0, records, {.max_records = 0}), kInvalidArgument);
  EXPECT_EQ(RemedyFor(log_->Read({"c", 0}, 0, records, {Isolation::kCommitOrder}).status()),
            Remedy::kFixInput);
}

TEST_P(Reading, RecordsOutliveTheirFileAndTheLog) {
  Put(kT0, "k=v");
  Records first;
  ASSERT_OK(log_->Read(kT0, 0, first));
  const StoredRecord copy = *first.begin();
  const Records moved = std::move(first);
  Fill(kT0, 200);
  ASSERT_OK(log_->DeleteTopic("t"));
  ASSERT_OK(log_->Clean());
  log_.reset();
  EXPECT_EQ(Notation(moved), "k=v");
  EXPECT_TRUE(copy.topic == "t" && copy.value == "v");
}

TEST_P(Reading, OneRecordsObjectServesAnyPartitionOrLog) {
  const auto other = Must(Open(options_, "other"));
  ASSERT_OK(other->CreateTopic("t", {.partitions = 2}));
  ASSERT_OK(other->Append(kT0, Batch("some-longer-value y z")));
  Put(kT0, "a b c d");
  Put(kT1, "e f");
  Records records;
  const auto read = [&](Log& log, const TopicPartition& partition, Offset from) {
    EXPECT_OK(log.Read(partition, from, records, {.max_records = 1}));
    return Notation(records);
  };
  EXPECT_EQ(read(*log_, kT0, 0), "a");
  EXPECT_EQ(read(*other, kT0, 1), "y");
  EXPECT_EQ(read(*log_, kT0, 2), "c");
  EXPECT_EQ(read(*log_, kT0, 0), "a");
  EXPECT_EQ(read(*log_, kT1, 1), "f");
}

TEST_P(Reading, OffsetForTimeFindsTheFirstRecordAtOrAfter) {
  const auto at = [](int ms) { return Timestamp(Duration(ms)); };
  for (const int ms : {100, 300, 200, 400}) {
    ASSERT_OK(log_->Append(kT0, {{.timestamp = at(ms)}, {.timestamp = at(ms + 10)}}));
    Fill(kT1, 40);
  }
  Put(kT0, "now");
  ASSERT_OK(txns().Prepare(BeginWith(kT0, "undecided")));
  AcrossRestarts([&] {
    for (const auto& [ms, offset] : std::map<int, Offset>{
             {-1, 0}, {100, 0}, {101, 1}, {200, 2}, {310, 3}, {311, 6}, {411, 8}}) {
      EXPECT_EQ(Must(log_->OffsetForTime(kT0, at(ms))), offset) << ms;
    }
    EXPECT_EQ(Must(log_->OffsetForTime(kT0, Timestamp::max())), 9);
    EXPECT_EQ(Must(log_->OffsetForTime(kU0, at(0))), 0);
  });
  ASSERT_OK(log_->DeleteBefore(kT0, 3));
  EXPECT_EQ(Must(log_->OffsetForTime(kT0, at(0))), 3);
}

// The indexes are sparse, so a seek must work between their entries and across segments.
TEST_P(Reading, EveryOffsetOfAMixedLogCanBeSought) {
  std::mt19937_64 random(Seed());
  const TopicPartition partitions[] = {kT0, kT1, kU0};
  const ProducerIdentity producer = Must(txns().Init("p"));
  std::map<TopicPartition, std::map<Offset, std::string>> visible;
  for (int i = 0; i < 600; ++i) {
    const TopicPartition& partition = partitions[random() % 7 / 3];
    const std::string value = std::to_string(i) + std::string(random() % 400, '.');
    const std::vector<Record> batch(1 + random() % 4, {.value = value});
    enum { kAborted, kCommitted };
    const auto kind = random() % 4;
    Offset offset = Marks(partition).end;
    if (kind > kCommitted) {
      ASSERT_OK(log_->Append(partition, batch));
    } else {
      const TransactionId id = Must(txns().Begin(producer));
      ASSERT_OK(txns().Append(id, partition, 0, batch));
      ASSERT_OK(kind == kAborted ? txns().Abort(id) : txns().Commit(id));
    }
    for (auto n = batch.size(); kind != kAborted && n > 0; --n)
      visible[partition][offset++] = value;
  }
  const auto check = [&] {
    for (const auto& [partition, values] : visible) {
      for (Offset from = 0; from <= values.rbegin()->first; ++from) {
        Records records;
        ASSERT_OK(log_->Read(partition, from, records, {.max_records = 1}));
        ASSERT_EQ(records.size(), 1U) << partition << ' ' << from;
        ASSERT_EQ(records.begin()->offset, values.lower_bound(from)->first);
        ASSERT_EQ(records.begin()->value, values.lower_bound(from)->second);
      }
    }
  };
  AcrossRestarts(check);
  ASSERT_OK(log_->Clean());
  check();
}

// A reader who is sent past the durable end would skip the records that take those offsets after a
// power cut.
TEST_P(Reading, StartNeverPassesTheDurableEnd) {
  const auto files = std::make_shared<HookedFiles>(files_);
  std::function<void()> during_sync;
  files->BeforeEachSync([&] {
    if (during_sync) std::exchange(during_sync, nullptr)();
  });
  log_.reset();
  const auto log = Must(LogAccess::Open({files, clock_}, PathOf("log"), options_));
  const auto consumer = Must(log->NewConsumer());
  ASSERT_OK(consumer->Assign({kT0}));
  log->AppendAsync(Must(log->InitProducer()), kT0, 0, Batch("a b"), nullptr);
  during_sync = [&] {
    const Offset end = Must(log->WatermarksOf(kT0)).end;
    EXPECT_LE(Must(log->OffsetForTime(kT0, Timestamp())), end);
    EXPECT_LE(Must(consumer->Positions())[kT0], end);
  };
  ASSERT_OK(log->DeleteBefore(kT0, 2));
  ASSERT_OK(log->Sync());
  EXPECT_FALSE(during_sync);
  EXPECT_EQ(Must(log->WatermarksOf(kT0)).start, 2);
}

}  // namespace
}  // namespace oncelog::test
