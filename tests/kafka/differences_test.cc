// Where a cluster differs from a Log: the table in docs/kafka.md.
#include "conformance/helpers.h"
#include "kafka/admin/topics.h"
#include "kafka/local_cluster.h"
#include "oncelog/log.h"
#include "oncelog/processor.h"

namespace oncelog::test {
namespace {

// With settings of Kafka's that TopicOptions lacks.
absl::Status CreateTopicWith(const std::string& name, const Properties& settings) {
  const auto cluster =
      Must(kafka::Cluster::Create({{"bootstrap.servers", LocalCluster::Shared().address()}}));
  return kafka::TopicAdmin(*cluster, cluster->NewDeadline())
      .CreateIfMissing(name, {}, settings)
      .status();
}

class Differences : public testing::Test {
 protected:
  void SetUp() override { ASSERT_OK(backend_->CreateTopic(name_)); }

  const std::unique_ptr<Backend> backend_ = LocalCluster::Shared().Connect();
  const std::string name_ = Unique("differences");
  const TopicPartition partition_ = {name_, 0};
};

TEST_F(Differences, WhatKafkaCannotDoIsRefusedByName) {
  EXPECT_ERROR(backend_->NewConsumer({.isolation = Isolation::kCommitOrder}), kUnsupported,
               "kCommitOrder");
  for (const std::string& name : {std::string("a\0b", 3), std::string("\xff"), std::string(" a")}) {
    EXPECT_ERROR(backend_->NewConsumer({.group = name}), kUnsupported, "group");
    EXPECT_ERROR(backend_->NewProducer({.transactional_id = name}), kUnsupported,
                 "transactional id");
  }
  const auto producer = Must(backend_->NewProducer());
  const std::vector<Header> headers = {{"\xff", ""}};
  EXPECT_ERROR(producer->Send(name_, {.headers = headers}), kInvalidArgument, "header name");
  EXPECT_ERROR(producer->Send(name_, {.timestamp = Timestamp()}), kInvalidArgument,
               "timestamp of 0");
  EXPECT_ERROR(producer->Send(name_, {.value = std::string(1'000'000, 'v')}), kTooLarge,
               "max.request.size");

  const std::string compacted = Unique("compacted");
  ASSERT_OK(backend_->CreateTopic(compacted, {.compact = true}));
  ASSERT_OK(producer->Send(compacted, {.key = "k"}));
  ASSERT_OK(producer->Flush());
  EXPECT_ERROR(backend_->DeleteBefore({compacted, 0}, 1), kUnsupported);
  const auto slow = Must(backend_->NewProducer(
      {.transactional_id = name_, .transaction_timeout = std::chrono::hours(1)}));
  EXPECT_ERROR(slow->InitTransactions(), kInvalidArgument, "INVALID_TRANSACTION_TIMEOUT");
}

TEST_F(Differences, BrokersRefusalComesLateAndStopsTheProducerUntilFlush) {
  const auto backend = LocalCluster::Shared().Connect({{"max.request.size", "3000000"}});
  const auto producer = Must(backend->NewProducer());
  const auto tomorrow = std::chrono::time_point_cast<Duration>(std::chrono::system_clock::now() +
                                                               std::chrono::days(1));
  ASSERT_OK(producer->Send(name_, {.timestamp = tomorrow}));
  EXPECT_ERROR(producer->Flush(), kInvalidArgument, "INVALID_TIMESTAMP");

  const std::string large(2'000'000, 'v');
  const auto transactional = Begun(*backend, {.transactional_id = name_});
  ASSERT_OK(transactional->Send(name_, {.value = large}));
  ASSERT_OK(producer->Send(name_, {.value = large}));
  EXPECT_ERROR(transactional->Flush(), kTooLarge);
  EXPECT_ERROR(transactional->CommitTransaction(), kTransactionAborted, "MSG_SIZE_TOO_LARGE");
  ASSERT_OK(transactional->AbortTransaction());
  ASSERT_OK(CommitInTheEnd(*transactional, partition_, "small"));

  const std::string other = Unique("other");
  ASSERT_OK(backend->CreateTopic(other));
  EXPECT_TRUE(Eventually([&] { return ErrorOf(producer->Send(other, {})) == Error::kTooLarge; }));
  EXPECT_ERROR(producer->Flush(), kTooLarge);
  Put(*producer, partition_, "too");
  EXPECT_EQ(Drain(*Assigned(*backend, {partition_})), "small too");
}

TEST_F(Differences, ProcessorBlamesTheRecordThatTheBrokerRefuses) {
  const auto backend = LocalCluster::Shared().Connect({{"max.request.size", "3000000"}});
  const std::string output = Unique("output");
  ASSERT_OK(backend->CreateTopic(output));
  Put(*Must(backend->NewProducer()), partition_, "a b large c d");
  const auto handler = [&](const StoredRecord& record, Context& context) {
    return context.Send(output, {.value = record.value == "large" ? std::string(2'000'000, 'v')
                                                                  : std::string(*record.value)});
  };
  const auto on_error = [&](const StoredRecord& /*record*/, const absl::Status& why,
                            Context& context) {
    return context.Send(output, {.value = testing::PrintToString(ErrorOf(why))});
  };
  const auto processor = Must(Processor::Create(
      *backend,
      {.group = name_, .transactional_id = name_, .inputs = {name_}, .on_error = on_error},
      handler));
  ASSERT_OK(processor->RunUntilIdle());
  EXPECT_EQ(Drain(*Assigned(*backend, {{output, 0}})), "a b kTooLarge c d");
}

TEST_F(Differences, TransactionThatTimedOutLooksFenced) {
  // The timeout must strike after the record is stored, which a busy machine may not manage.
  std::unique_ptr<Producer> producer;
  ASSERT_TRUE(Eventually([&] {
    producer = Begun(*backend_,
                     {.transactional_id = name_, .transaction_timeout = std::chrono::seconds(3)});
    return producer->Send(name_, {.value = "late"}).ok() && producer->Flush().ok();
  }));
  EXPECT_EQ(Drain(*Assigned(*backend_, {partition_})), "");
  EXPECT_ERROR(producer->CommitTransaction(), kFenced, "timed out");
}

TEST_F(Differences, DeleteBeforeCanCutAnOpenTransaction) {
  const auto producer = Begun(*backend_, {.transactional_id = name_});
  Put(*producer, partition_, "cut kept");
  ASSERT_OK(backend_->DeleteBefore(partition_, 1));
  ASSERT_OK(producer->CommitTransaction());
  EXPECT_EQ(Drain(*Assigned(*backend_, {partition_})), "kept");
}

TEST_F(Differences, ReplacedTopicKeepsItsIdentity) {
  const std::string before = Must(backend_->IdentityOf(name_));
  ASSERT_OK(backend_->DeleteTopic(name_));
  ASSERT_OK(backend_->CreateTopic(name_));
  EXPECT_EQ(Must(backend_->IdentityOf(name_)), before);
}

TEST_F(Differences, AssignedConsumerCannotCommitBesideMembers) {
  const auto member = Must(backend_->NewConsumer({.group = name_}));
  ASSERT_OK(member->Subscribe({name_}));
  EXPECT_EQ(Drain(*member), "");
  const auto outsider = Assigned(*backend_, {partition_}, {.group = name_});
  EXPECT_EQ(Drain(*outsider), "");
  EXPECT_ERROR(outsider->Commit(), kInvalidState, "members");
}

TEST_F(Differences, BookmarkWaitsForOpenTransactionsInItsTopic) {
  const std::string bookmarks = Unique("bookmarks");
  const auto backend = LocalCluster::Shared().Connect({{"oncelog.bookmark.topic", bookmarks}});
  const auto hasty = LocalCluster::Shared().Connect(
      {{"oncelog.bookmark.topic", bookmarks}, {"default.api.timeout.ms", "2000"}});
  const auto producer =
      Begun(*backend, {.transactional_id = name_, .transaction_timeout = kOutlastsTheTest});
  ASSERT_OK(producer->SetBookmark("b", "v"));
  ASSERT_OK(producer->CommitTransaction());
  ASSERT_OK(producer->BeginTransaction());
  ASSERT_OK(producer->Send(bookmarks, {.key = "b", .value = "half committed"}));
  ASSERT_OK(producer->Flush());
  EXPECT_TRUE(Eventually([&] {  // Its time may also run out on the way to the topic.
    const absl::Status status = hasty->Bookmark("b").status();
    EXPECT_ERROR(status, kUnavailable);
    return Is(status, Error::kUnavailable, "transaction is open");
  }));
  ASSERT_OK(producer->AbortTransaction());
  EXPECT_EQ(Must(backend->Bookmark("b")), "v");
}

TEST_F(Differences, BookmarkTopicMustNotExpire) {
  const std::string expiring = Unique("expiring");
  ASSERT_OK(backend_->CreateTopic(expiring, {.retention = std::chrono::days(7)}));
  const auto backend = LocalCluster::Shared().Connect({{"oncelog.bookmark.topic", expiring}});
  EXPECT_ERROR(Begun(*backend, {.transactional_id = name_})->SetBookmark("b", "v"), kInvalidState,
               "cleanup.policy");
}

TEST_F(Differences, AlterTopicKeepsSettingsThatItDoesNotKnow) {
  const std::string small = Unique("small");
  ASSERT_OK(CreateTopicWith(small, {{"max.message.bytes", "1000"}}));
  ASSERT_OK(backend_->AlterTopic(small, {.retention = std::chrono::days(1)}));
  const auto producer = Must(backend_->NewProducer());
  ASSERT_OK(producer->Send(small, {.value = std::string(2000, 'v')}));
  EXPECT_ERROR(producer->Flush(), kTooLarge);
}

TEST_F(Differences, TopicWithLogAppendTimeReplacesTimestamps) {
  const std::string stamping = Unique("stamping");
  ASSERT_OK(CreateTopicWith(stamping, {{"message.timestamp.type", "LogAppendTime"}}));
  const auto before = std::chrono::system_clock::now() - std::chrono::minutes(1);
  const auto producer = Must(backend_->NewProducer());
  ASSERT_OK(producer->Send(stamping, {.timestamp = Timestamp(Duration(1000))}));
  ASSERT_OK(producer->Flush());
  Timestamp stored;
  PollToEnd(*Assigned(*backend_, {{stamping, 0}}),
            [&](const StoredRecord& record) { stored = record.timestamp; });
  EXPECT_TRUE(stored > before);
}

TEST_F(Differences, DeliveryCallbackMaySendButNotWait) {
  std::unique_ptr<Producer> producer;
  const auto on_delivery = [&](const TopicPartition& /*to*/, const absl::StatusOr<Offset>& offset) {
    EXPECT_ERROR(producer->Flush(), kInvalidState, "on_delivery");
    EXPECT_TRUE(*offset > 0 || producer->Send(name_, {.value = "echo"}).ok());
  };
  producer = Must(backend_->NewProducer({.on_delivery = on_delivery}));
  Put(*producer, partition_, "call");
  ASSERT_OK(producer->Flush());
  EXPECT_EQ(Drain(*Assigned(*backend_, {partition_})), "call echo");
}

TEST_F(Differences, OffsetsOfAnotherBackendsConsumerAreRefused) {
  const auto log = Must(Log::OpenInMemory());
  EXPECT_ERROR(Begun(*backend_, {.transactional_id = name_})
                   ->SendOffsetsToTransaction(*Must(log->NewConsumer({.group = "g"}))),
               kInvalidArgument, "another backend");
}

}  // namespace
}  // namespace oncelog::test
