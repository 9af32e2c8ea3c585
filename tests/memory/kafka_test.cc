// Our callbacks on librdkafka's threads, when their allocations fail. The broker is librdkafka's
// own mock, on loopback.
#ifdef ONCELOG_WITH_KAFKA

#include "oncelog/kafka.h"

#include <librdkafka/rdkafka.h>
#include <librdkafka/rdkafka_mock.h>

#include <atomic>
#include <cstdint>
#include <memory>
#include <string>

#include "gtest/gtest.h"
#include "memory/famine.h"
#include "support/eventually.h"
#include "support/status.h"

// Null without LeakSanitizer.
extern "C" [[gnu::weak]] void __lsan_disable();
extern "C" [[gnu::weak]] void __lsan_enable();

namespace oncelog::test {
namespace {

class KafkaWithoutMemory : public testing::Test {
 protected:
  void SetUp() override {
    rd_kafka_conf_t* const config = rd_kafka_conf_new();
    rd_kafka_conf_set(config, "log_level", "0", nullptr, 0);
    host_.reset(rd_kafka_new(RD_KAFKA_PRODUCER, config, nullptr, 0));
    cluster_.reset(rd_kafka_mock_cluster_new(host_.get(), 1));
    rd_kafka_mock_topic_create(cluster_.get(), topic_.c_str(), 1, 1);
    backend_ = Must(
        kafka::Connect({{"bootstrap.servers", rd_kafka_mock_cluster_bootstraps(cluster_.get())}}));
    producer_ = Must(backend_->NewProducer({.on_delivery = [this](auto&, const auto& offset) {
      ++(offset.ok() ? stored_ : failed_);
    }}));
    ASSERT_OK(SendAndFlush());
  }

  absl::Status SendAndFlush() {
    const absl::Status sent = producer_->Send(topic_, {.key = "key", .value = "value"});
    return sent.ok() ? producer_->Flush() : sent;
  }

  const std::string topic_ = "a-name-that-is-too-long-for-a-string-to-hold-in-itself";
  std::unique_ptr<rd_kafka_t, void (*)(rd_kafka_t*)> host_{nullptr, rd_kafka_destroy};
  std::unique_ptr<rd_kafka_mock_cluster_t, void (*)(rd_kafka_mock_cluster_t*)> cluster_{
      nullptr, rd_kafka_mock_cluster_destroy};
  std::atomic<int> stored_ = 0;
  std::atomic<int> failed_ = 0;
  std::unique_ptr<Backend> backend_;
  std::unique_ptr<Producer> producer_;
};

TEST_F(KafkaWithoutMemory, StoredRecordsAreReported) {
  const Famine famine({.other_threads = true});
  EXPECT_OK(SendAndFlush());
  EXPECT_EQ(stored_, 2);
}

TEST_F(KafkaWithoutMemory, FailedRecordIsNeverTakenForStored) {
  constexpr std::int16_t kProduceRequest = 0;
  rd_kafka_mock_push_request_errors(cluster_.get(), kProduceRequest, 1,
                                    RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED);
  {
    const Famine famine({.other_threads = true});
    EXPECT_ERROR(SendAndFlush(), kIo, "memory");
  }
  EXPECT_EQ(failed_, 1);
  EXPECT_ERROR(producer_->Flush(), kIo, "memory");
}

TEST_F(KafkaWithoutMemory, ConnectionIsMadeAgainLater) {
  rd_kafka_mock_broker_set_down(cluster_.get(), 1);
  {
    const Famine famine({.other_threads = true});
    ASSERT_OK(producer_->Send(topic_, {.key = "key", .value = "waits"}));
    EXPECT_TRUE(Eventually([] { return Famine::refused() >= 2; }));
  }
  rd_kafka_mock_broker_set_up(cluster_.get(), 1);
  EXPECT_OK(producer_->Flush());
  EXPECT_EQ(stored_, 2);
}

TEST_F(KafkaWithoutMemory, ThreadThatCannotStartIsNoFaultOfTheSettings) {
  {
    const NoRoomForThreads no_room;
    if (__lsan_disable != nullptr) __lsan_disable();  // Client::Create() says why it must leak.
    EXPECT_ERROR(backend_->NewProducer(), kUnavailable, "ulimit");
    if (__lsan_enable != nullptr) __lsan_enable();
  }
  EXPECT_OK(backend_->NewProducer());
}

}  // namespace
}  // namespace oncelog::test

#endif  // ONCELOG_WITH_KAFKA
