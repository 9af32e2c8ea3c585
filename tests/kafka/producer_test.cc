// Producers whose librdkafka client has failed for good, or has given up on a commit.
#include "kafka/producer/producer.h"

#include <chrono>
#include <functional>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "conformance/helpers.h"
#include "kafka/local_cluster.h"
#include "kafka/mock_cluster.h"

namespace oncelog::test {
namespace {

class FatalError : public testing::Test {
 protected:
  void SetUp() override { ASSERT_OK(backend_->CreateTopic(name_)); }

  static void Strike(Producer& producer, kafka::Code code) {
    const auto sender = dynamic_cast<kafka::KafkaProducer&>(producer).sender();
    ASSERT_EQ(rd_kafka_test_fatal_error(sender->client().get(), code, "struck"),
              RD_KAFKA_RESP_ERR_NO_ERROR);
  }

  const std::unique_ptr<Backend> backend_ = LocalCluster::Shared().Connect();
  const std::string name_ = Unique("fatal");
  const TopicPartition partition_ = {name_, 0};
};

TEST_F(FatalError, LostCountOfSequencesCostsOnlyTheTransaction) {
  const auto producer = Begun(*backend_, {.transactional_id = name_});
  const std::vector<std::function<void()>> before_the_abort = {
      [&] { EXPECT_ERROR(producer->Send(name_, {}), kTransactionAborted, "OUT_OF_ORDER"); },
      [&] { EXPECT_ERROR(producer->CommitTransaction(), kTransactionAborted, "OUT_OF_ORDER"); },
      [] {},
  };
  for (const auto& call : before_the_abort) {
    Put(*producer, partition_, "lost");
    Strike(*producer, RD_KAFKA_RESP_ERR_OUT_OF_ORDER_SEQUENCE_NUMBER);
    call();
    ASSERT_OK(producer->AbortTransaction());
    ASSERT_OK(producer->BeginTransaction());
    Put(*producer, partition_, "kept");
    ASSERT_OK(producer->CommitTransaction());
    ASSERT_OK(producer->BeginTransaction());
  }
  EXPECT_EQ(Drain(*Assigned(*backend_, {partition_})), "kept kept kept");
}

TEST_F(FatalError, LostCountOfSequencesFinishesAPlainProducer) {
  const auto producer = Must(backend_->NewProducer());
  Put(*producer, partition_, "a");
  Strike(*producer, RD_KAFKA_RESP_ERR_OUT_OF_ORDER_SEQUENCE_NUMBER);
  EXPECT_ERROR(producer->Send(name_, {}), kIo, "make a new one");
}

// Before an abort has begun, this error may mean that another instance took over.
TEST_F(FatalError, InvalidTransactionStateIsNotMendedByTakingTheIdBack) {
  const auto producer = Begun(*backend_, {.transactional_id = name_});
  Strike(*producer, RD_KAFKA_RESP_ERR_INVALID_TXN_STATE);
  EXPECT_ERROR(producer->AbortTransaction(), kFenced);
  EXPECT_ERROR(producer->AbortTransaction(), kFenced);
}

// librdkafka's mock broker gives any answer on demand. To the client, an answer of __RESOLVE is the
// same as a name that does not resolve when it repeats the request.
class GivenUpCommit : public testing::Test {
 protected:
  void SetUp() override {
    ASSERT_EQ(rd_kafka_mock_topic_create(mock_.get(), "t", 1, 1), RD_KAFKA_RESP_ERR_NO_ERROR);
    producer_ =
        Begun(*backend_, {.transactional_id = "p", .transaction_timeout = kOutlastsTheTest});
    ASSERT_OK(Send());
  }

  // With a key, since the mock cannot say whether a topic is compacted.
  absl::Status Send() { return producer_->Send("t", {.key = "k"}); }

  void AnswerEndsWith(const std::vector<kafka::Code>& codes) {
    constexpr int kEndTxn = 26;
    rd_kafka_mock_push_request_errors_array(mock_.get(), kEndTxn, codes.size(), codes.data());
  }

  void ExpectToGoOnAfterAnAbort() {
    ASSERT_OK(producer_->AbortTransaction());
    ASSERT_OK(producer_->BeginTransaction());
    ASSERT_OK(Send());
    EXPECT_OK(producer_->CommitTransaction());
  }

  const MockCluster mock_{1};
  const std::unique_ptr<Backend> backend_ = mock_.Connect();
  std::unique_ptr<Producer> producer_;
};

TEST_F(GivenUpCommit, SucceedsIfTheCoordinatorRefusesTheAbort) {
  AnswerEndsWith({RD_KAFKA_RESP_ERR__RESOLVE, RD_KAFKA_RESP_ERR__RESOLVE,
                  RD_KAFKA_RESP_ERR_INVALID_TXN_STATE});
  EXPECT_ERROR(producer_->CommitTransaction(), kOutcomeUnknown);
  EXPECT_ERROR(producer_->AbortTransaction(), kInvalidState);
  ASSERT_OK(producer_->CommitTransaction());
  ASSERT_OK(producer_->BeginTransaction());
  EXPECT_ERROR(Send(), kTransactionAborted, "started again");
  ExpectToGoOnAfterAnAbort();
}

TEST_F(GivenUpCommit, IsAbortedOnlyOnceTheCoordinatorAcceptsTheAbort) {
  AnswerEndsWith({RD_KAFKA_RESP_ERR_UNKNOWN, RD_KAFKA_RESP_ERR__AUTHENTICATION});
  EXPECT_ERROR(producer_->CommitTransaction(), kOutcomeUnknown);
  EXPECT_ERROR(producer_->CommitTransaction(), kTransactionAborted);
  ExpectToGoOnAfterAnAbort();
}

// The record comes after the producer's own flush, so that it is librdkafka's commit that fails.
TEST_F(GivenUpCommit, NeverSucceedsWithoutARecord) {
  ASSERT_OK(producer_->CommitTransaction());
  ASSERT_EQ(rd_kafka_mock_topic_create(mock_.get(), "late", 1, 1), RD_KAFKA_RESP_ERR_NO_ERROR);
  bool sent = false;
  const auto send_once = [&](const auto& /*to*/, const auto& /*offset*/) {
    if (!std::exchange(sent, true)) EXPECT_OK(producer_->Send("late", {.key = "k"}));
  };
  producer_ = Begun(*backend_, {.transactional_id = "q",
                                .transaction_timeout = kOutlastsTheTest,
                                .linger = std::chrono::minutes(1),
                                .on_delivery = send_once});
  constexpr int kAddPartitionsToTxn = 24;
  rd_kafka_mock_broker_push_request_error_rtts(mock_.get(), 1, kAddPartitionsToTxn, 2,
                                               RD_KAFKA_RESP_ERR_NO_ERROR, 0,
                                               RD_KAFKA_RESP_ERR__RESOLVE, 200);
  AnswerEndsWith({RD_KAFKA_RESP_ERR_INVALID_TXN_STATE});
  ASSERT_OK(Send());
  EXPECT_ERROR(producer_->CommitTransaction(), kTransactionAborted);
  EXPECT_OK(producer_->AbortTransaction());
  producer_.reset();
}

TEST_F(GivenUpCommit, DoesNotTakeTheIdBackFromANewerInstance) {
  AnswerEndsWith({RD_KAFKA_RESP_ERR__SSL, RD_KAFKA_RESP_ERR_INVALID_PRODUCER_EPOCH});
  EXPECT_ERROR(producer_->CommitTransaction(), kFenced);
  EXPECT_ERROR(producer_->AbortTransaction(), kFenced);
}

// The coordinator says this of an id that has expired, however its last transaction ended.
TEST_F(GivenUpCommit, IsNotCalledAbortedOnceTheIdHasExpired) {
  AnswerEndsWith({RD_KAFKA_RESP_ERR__TRANSPORT, RD_KAFKA_RESP_ERR_INVALID_PRODUCER_ID_MAPPING,
                  RD_KAFKA_RESP_ERR_INVALID_PRODUCER_ID_MAPPING});
  EXPECT_ERROR(producer_->CommitTransaction(), kIo, "may or may not have committed");
  EXPECT_ERROR(producer_->AbortTransaction(), kIo, "expired");
}

TEST_F(GivenUpCommit, IsNotCalledAbortedIfTheIdExpiresBeforeTheAbort) {
  AnswerEndsWith({RD_KAFKA_RESP_ERR__RESOLVE, RD_KAFKA_RESP_ERR__RESOLVE,
                  RD_KAFKA_RESP_ERR_INVALID_PRODUCER_ID_MAPPING});
  EXPECT_ERROR(producer_->CommitTransaction(), kOutcomeUnknown);
  EXPECT_ERROR(producer_->CommitTransaction(), kIo, "may or may not have committed");
}

// librdkafka 2.10 and later give this for a request to a broker that has left the cluster.
TEST_F(GivenUpCommit, IsInDoubtWhileItsCoordinatorLeavesTheCluster) {
  const auto destroy_broker = static_cast<kafka::Code>(-137);
  AnswerEndsWith({destroy_broker, destroy_broker});
  EXPECT_ERROR(producer_->CommitTransaction(), kOutcomeUnknown);
  EXPECT_ERROR(producer_->CommitTransaction(), kTransactionAborted);
  ExpectToGoOnAfterAnAbort();
}

TEST_F(GivenUpCommit, AbortThatIsGivenUpOnIsAnOutage) {
  AnswerEndsWith({RD_KAFKA_RESP_ERR__RESOLVE});
  EXPECT_ERROR(producer_->AbortTransaction(), kUnavailable);
  ExpectToGoOnAfterAnAbort();
}

using FencedMember = GivenUpCommit;

TEST_F(FencedMember, CostsItsProducerOnlyTheTransaction) {
  const auto consumer = Must(backend_->NewConsumer({.group = "g"}));
  ASSERT_OK(consumer->Assign({{"t", 0}}));
  constexpr int kTxnOffsetCommit = 28;
  rd_kafka_mock_push_request_errors(mock_.get(), kTxnOffsetCommit, 1,
                                    RD_KAFKA_RESP_ERR_FENCED_INSTANCE_ID);
  EXPECT_ERROR(producer_->SendOffsetsToTransaction(*consumer, {{{"t", 0}, 0}}), kFenced,
               "instance id");
  EXPECT_ERROR(producer_->CommitTransaction(), kTransactionAborted);
  ExpectToGoOnAfterAnAbort();
}

using PassingError = GivenUpCommit;

// By number, as a later librdkafka than that of the build may give them.
TEST_F(PassingError, OfALaterLibrdkafkaIsRetried) {
  constexpr int kListOffsets = 2;
  for (const int code : {-137, 100, 103, 106, 129}) {
    rd_kafka_mock_push_request_errors(mock_.get(), kListOffsets, 1, code);
    EXPECT_OK(backend_->WatermarksOf({"t", 0})) << code;
  }
}

}  // namespace
}  // namespace oncelog::test
