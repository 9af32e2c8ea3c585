// The Producer of a Log: batching, delivery, retries and transactions.
#include "embedded/fixture.h"

namespace oncelog::test {
namespace {

class ProducerFixture : public LogFixture {
 protected:
  std::unique_ptr<Producer> New(ProducerOptions options = {}) {
    options.on_delivery = [this](const TopicPartition& to, const absl::StatusOr<Offset>& offset) {
      delivered_[to].push_back(offset.value_or(-1));
    };
    return Must(log_->NewProducer(std::move(options)));
  }
  void AllowFaults() {
    faults_ = std::make_shared<Faults>();
    Reopen();
  }
  void TearDown() override { log_.reset(); }

  std::map<TopicPartition, std::vector<Offset>> delivered_;  // -1 for an error.
};
ONCELOG_SUITE(Producing, ProducerFixture, kModes);

TEST_P(Producing, BatchesWaitForLingerOrSize) {
  const auto producer = New({.linger = Duration(100), .batch_bytes = 1000});
  for (const char* word : {"a", "b", "c"}) ASSERT_OK(producer->Send("t", 1, {.value = word}));
  Advance(Duration(60));
  EXPECT_EQ(Read(kT1), "");
  EXPECT_LE(Must(log_->Maintain()), Duration(40));
  Advance(Duration(40));
  EXPECT_EQ(Read(kT1), "a b c");
  EXPECT_EQ(Stats().appends, 1);
  EXPECT_THAT(delivered_[kT1], ElementsAre(0, 1, 2));

  ASSERT_OK(producer->Send("u", {.value = std::string(1000, 'v')}));
  Advance(Duration(0));
  EXPECT_EQ(Marks(kU0).end, 1);
}

TEST_P(Producing, SyncAndCloseRunTheCallbacksOfEveryBatch) {
  const auto producer = New({.linger = Duration(0)});
  for (int i = 0; i < 3; ++i) ASSERT_OK(producer->Send("u", {}));
  ASSERT_OK(log_->Sync());
  EXPECT_THAT(delivered_[kU0], ElementsAre(0, 1, 2));
  for (int i = 0; i < 2; ++i) ASSERT_OK(producer->Send("u", {}));
  ASSERT_OK(log_->Close());
  EXPECT_THAT(delivered_[kU0], ElementsAre(0, 1, 2, 3, 4));
}

TEST_P(Producing, KeysPlaceRecordsAndTheKeylessSpread) {
  ASSERT_OK(log_->CreateTopic("wide", {.partitions = 5}));
  const auto producer = New({.batch_bytes = 100});
  std::map<int, std::string> want;
  for (int i = 0; i < 200; ++i) {
    const std::string key = "k" + std::to_string(i);
    ASSERT_OK(producer->Send("wide", {.key = key, .value = "v"}));
    ASSERT_OK(producer->Send("t", {.value = key}));
    want[PartitionFor(key, 5)] += key + "=v ";
  }
  ASSERT_OK(producer->Flush());
  for (const auto& [number, text] : want) EXPECT_EQ(Read({"wide", number}) + ' ', text);
  EXPECT_EQ(Marks(kT0).end + Marks(kT1).end, 200);
  EXPECT_GT(std::min(Marks(kT0).end, Marks(kT1).end), 40);
}

TEST_P(Producing, FollowsTopicsThatGrowOrAreReplaced) {
  const auto producer = New();
  ASSERT_OK(producer->Send("u", {.value = "old"}));
  ASSERT_OK(producer->Flush());
  ASSERT_OK(log_->AlterTopic("u", {.partitions = 7}));
  ASSERT_NE(PartitionFor("key", 7), 0);
  ASSERT_OK(producer->Send("u", {.key = "key", .value = "v"}));
  ASSERT_OK(producer->Flush());
  EXPECT_EQ(Read({"u", PartitionFor("key", 7)}), "key=v");

  ASSERT_OK(producer->Send("u", 0, {.value = "doomed"}));
  ASSERT_OK(log_->DeleteTopic("u"));
  EXPECT_ERROR(producer->Flush(), kUnknownTopic);
  EXPECT_THAT(delivered_[kU0], ElementsAre(0, -1));
  ASSERT_OK(log_->CreateTopic("u"));
  ASSERT_OK(producer->Send("u", {.value = "new"}));
  ASSERT_OK(producer->Flush());
  EXPECT_EQ(Read(kU0), "new");
}

TEST_P(Producing, GoesOnAfterIdlingPastItsExpiry) {
  const auto producer = New();
  for (const char* word : {"a", "b"}) {
    ASSERT_OK(producer->Send("u", {.value = word}));
    ASSERT_OK(producer->Flush());
    Advance(2 * options_.producer_expiry);
  }
  EXPECT_EQ(Read(kU0), "a b");
}

TEST_P(Producing, LostAnswerDuplicatesOnlyWithoutIdempotence) {
  AllowFaults();
  for (const bool idempotent : {true, false}) {
    const auto producer = New({.idempotent = idempotent});
    for (const auto loss : {Faults::Loss::kAnswer, Faults::Loss::kRequest}) {
      faults_->Lose(loss, Request::Kind::kAppend);
      ASSERT_OK(producer->Send("t", idempotent ? 0 : 1,
                               {.value = loss == Faults::Loss::kAnswer ? "a" : "b"}));
      ASSERT_OK(producer->Flush());
    }
  }
  EXPECT_EQ(Read(kT0), "a b");
  EXPECT_THAT(delivered_[kT0], ElementsAre(0, 1));
  EXPECT_EQ(Read(kT1), "a a b");
}

TEST_P(Producing, RecordAfterAnUnknownOutcomeIsNotMistakenForIt) {
  AllowFaults();
  const auto producer = New({.call_timeout = seconds(1), .retries = 2});
  for (const auto loss : {Faults::Loss::kAnswer, Faults::Loss::kRequest}) {
    faults_->Lose(loss, Request::Kind::kAppend, 1000);
    ASSERT_OK(producer->Send("u", {.value = "same"}));
    EXPECT_ERROR(producer->Flush(), kOutcomeUnknown);
    faults_->Lose(loss, Request::Kind::kAppend, 0);
    ASSERT_OK(producer->Send("u", {.value = "same"}));
    ASSERT_OK(producer->Flush());
  }
  EXPECT_EQ(Read(kU0), "same same same");
  EXPECT_THAT(delivered_[kU0], ElementsAre(-1, 1, -1, 2));
}

TEST_P(Producing, DestructionAndCloseFlushPlainRecordsOnly) {
  ASSERT_OK(New()->Send("u", {.value = "destroyed"}));
  ASSERT_OK(Transactional()->Send("u", {.value = "aborted"}));
  EXPECT_THAT(txns().ListOpen(), IsEmpty());
  const auto plain = New();
  const auto transactional = Transactional();
  ASSERT_OK(plain->Send("u", {.value = "closed"}));
  ASSERT_OK(transactional->Send("u", {.value = "open"}));
  Reopen();
  EXPECT_EQ(delivered_[kU0].size(), 2U);
  EXPECT_ERROR(plain->Send("u", {}), kClosed);
  EXPECT_ERROR(transactional->CommitTransaction(), kClosed);
  EXPECT_EQ(Read(kU0), "destroyed closed");
}

TEST_P(Producing, DestroyedProducerRetiresItsId) {
  const std::int64_t before = Stats().producers;
  ASSERT_OK(New()->Send("u", {}));
  EXPECT_EQ(Stats().producers, before);
}

TEST_P(Producing, CompressesAsItIsTold) {
  const std::string value(10'000, 'v');
  for (const Compression codec : {Compression::kLz4, Compression::kZstd}) {
    ASSERT_OK(New({.compression = codec})->Send("u", {.value = value}));
  }
  EXPECT_LT(Stats().bytes_written, 5000);
  EXPECT_EQ(Read(kU0), value + ' ' + value);
}

TEST_P(Producing, BadOptionsRecordsAndCallOrdersAreRefused) {
  for (const ProducerOptions& bad : {ProducerOptions{.transactional_id = "p", .idempotent = false},
                                     {.transactional_id = "p", .transaction_timeout = Duration(0)},
                                     {.linger = Duration(-1)},
                                     {.batch_bytes = -1},
                                     {.retries = -1}}) {
    EXPECT_ERROR(log_->NewProducer(bad), kInvalidArgument);
  }
  ASSERT_OK(log_->CreateTopic("c", {.compact = true}));
  const auto plain = New();
  EXPECT_ERROR(plain->Send("v", {}), kUnknownTopic);
  EXPECT_ERROR(plain->Send("t", 2, {}), kUnknownTopic);
  EXPECT_ERROR(plain->Send("t", -1, {}), kUnknownTopic);
  EXPECT_ERROR(plain->Send("c", {}), kInvalidArgument);
  const std::vector<Header> headers(limits::kHeadersPerRecord + 1);
  EXPECT_ERROR(plain->Send("t", {.headers = headers}), kTooLarge);
  EXPECT_ERROR(plain->InitTransactions(), kInvalidState);
  EXPECT_ERROR(plain->BeginTransaction(), kInvalidState);
  EXPECT_OK(plain->Flush());
  EXPECT_THAT(delivered_, IsEmpty());

  const auto producer = New({.transactional_id = "p"});
  EXPECT_ERROR(producer->BeginTransaction(), kInvalidState);
  ASSERT_OK(producer->InitTransactions());
  EXPECT_ERROR(producer->Send("t", {}), kInvalidState);
  EXPECT_ERROR(producer->SetBookmark("b", "v"), kInvalidState);
  EXPECT_ERROR(producer->CommitTransaction(), kInvalidState);
  ASSERT_OK(producer->BeginTransaction());
  EXPECT_ERROR(producer->BeginTransaction(), kInvalidState);
}

TEST_P(Producing, TransactionCarriesRecordsOffsetsAndBookmarks) {
  Put(kT0, "in1 in2");
  const auto consumer = Member({.group = "g", .max_poll_records = 1});
  const auto producer = Transactional();
  for (const bool commit : {true, false}) {
    const std::string input = PollOnce(*consumer);
    ASSERT_OK(producer->Send("u", {.value = input}));
    ASSERT_OK(producer->Flush());
    ASSERT_OK(producer->SendOffsetsToTransaction(*consumer));
    ASSERT_OK(producer->SetBookmark("b", input));
    ASSERT_OK(commit ? producer->CommitTransaction() : producer->AbortTransaction());
    ASSERT_OK(producer->BeginTransaction());
  }
  ASSERT_OK(consumer->Rewind());
  EXPECT_EQ(PollOnce(*consumer), "in2");
  EXPECT_EQ(Read(kU0), "in1");
  EXPECT_EQ(Committed("g")[kT0], 1);
  EXPECT_EQ(Must(log_->Bookmark("b")), "in1");
}

TEST_P(Producing, AbortAnswersForRecordsThatWereNeverSent) {
  const auto producer = New({.transactional_id = "p"});
  ASSERT_OK(producer->InitTransactions());
  for (const bool commit : {false, true}) {
    ASSERT_OK(producer->BeginTransaction());
    ASSERT_OK(producer->Send("u", {.value = commit ? "kept" : "dropped"}));
    ASSERT_OK(commit ? producer->CommitTransaction() : producer->AbortTransaction());
  }
  EXPECT_EQ(delivered_[kU0].size(), 2U);
  EXPECT_EQ(Read(kU0), "kept");
}

TEST_P(Producing, FailedCallOrTimeoutDoomsTheTransactionButNotTheProducer) {
  const auto producer = Transactional();
  const std::function<void()> dooms[] = {
      [&] { EXPECT_ERROR(producer->Send("v", {}), kUnknownTopic); },
      [&] { EXPECT_ERROR(producer->SetBookmark("", "v"), kInvalidArgument); },
      [&] { Advance(minutes(2)); },
  };
  for (const auto& doom : dooms) {
    ASSERT_OK(producer->Send("u", {.value = "partial"}));
    doom();
    EXPECT_ERROR(producer->CommitTransaction(), kTransactionAborted);
    EXPECT_ERROR(producer->Send("u", {}), kTransactionAborted);
    ASSERT_OK(producer->AbortTransaction());
    ASSERT_OK(producer->BeginTransaction());
  }
  ASSERT_OK(producer->Send("u", {.value = "whole"}));
  ASSERT_OK(producer->CommitTransaction());
  EXPECT_EQ(Read(kU0), "whole");
}

TEST_P(Producing, FencedProducerStaysFenced) {
  auto zombie = Transactional();
  ASSERT_OK(zombie->Send("u", {.value = "zombie"}));
  const auto heir = Transactional();
  ASSERT_OK(heir->Send("u", {.value = "heir"}));
  EXPECT_ERROR(zombie->CommitTransaction(), kFenced);
  EXPECT_ERROR(zombie->Send("u", {}), kFenced);
  EXPECT_ERROR(zombie->AbortTransaction(), kFenced);
  EXPECT_ERROR(zombie->BeginTransaction(), kFenced);
  EXPECT_ERROR(zombie->InitTransactions(), kFenced);
  zombie.reset();
  ASSERT_OK(heir->CommitTransaction());
  EXPECT_EQ(Read(kU0), "heir");
}

TEST_P(Producing, CommitOfUnknownOutcomeMustBeRepeated) {
  AllowFaults();
  const auto producer = Transactional({.transactional_id = "p", .call_timeout = seconds(1)});
  for (const auto loss : {Faults::Loss::kAnswer, Faults::Loss::kRequest}) {
    ASSERT_OK(producer->Send("u", {.value = "a"}));
    faults_->Lose(loss, Request::Kind::kCommit, 1'000'000);
    EXPECT_ERROR(producer->CommitTransaction(), kOutcomeUnknown);
    faults_->Lose(loss, Request::Kind::kCommit, 0);
    EXPECT_FALSE(producer->AbortTransaction().ok());
    ASSERT_OK(producer->CommitTransaction());
    ASSERT_OK(producer->BeginTransaction());
  }
  EXPECT_EQ(Read(kU0), "a a");
}

}  // namespace
}  // namespace oncelog::test
