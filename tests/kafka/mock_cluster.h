// librdkafka's mock brokers, which listen on loopback inside this process.
#ifndef ONCELOG_TESTS_KAFKA_MOCK_CLUSTER_H_
#define ONCELOG_TESTS_KAFKA_MOCK_CLUSTER_H_

#include <librdkafka/rdkafka_mock.h>

#include <memory>

#include "kafka/cluster/client.h"
#include "oncelog/kafka.h"
#include "support/status.h"

namespace oncelog::test {

class MockCluster {
 public:
  explicit MockCluster(int brokers) : mock_(rd_kafka_mock_cluster_new(host_->get(), brokers)) {}

  rd_kafka_mock_cluster_t* get() const { return mock_.get(); }
  std::unique_ptr<Backend> Connect() const {
    return Must(kafka::Connect({{"bootstrap.servers", rd_kafka_mock_cluster_bootstraps(get())}}));
  }

 private:
  const kafka::Settings no_settings_ = {};
  const std::unique_ptr<kafka::Client> host_ = Must(kafka::Client::Create(no_settings_, {}));
  const kafka::Owned<rd_kafka_mock_cluster_t, rd_kafka_mock_cluster_destroy> mock_;
};

}  // namespace oncelog::test

#endif  // ONCELOG_TESTS_KAFKA_MOCK_CLUSTER_H_
