// Producers whose librdkafka client has failed for good.
#include "kafka/producer.h"

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "conformance/helpers.h"
#include "kafka/local_cluster.h"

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

}  // namespace
}  // namespace oncelog::test
