// What only some releases of librdkafka or of Kafka can do either works, or names the one needed.
#include <cstdlib>
#include <memory>
#include <string>
#include <vector>

#include "conformance/helpers.h"
#include "kafka/cluster/client.h"
#include "kafka/local_cluster.h"
#include "kafka/mock_cluster.h"

namespace oncelog::test {
namespace {

Properties LoginBy(const char* mechanism, const char* password = kKafkaSecret) {
  const LocalCluster& cluster = LocalCluster::Shared();
  return {{"bootstrap.servers", cluster.address("secure-address")},
          {"default.api.timeout.ms", "500"},
          {"sasl.mechanism", mechanism},
          {"sasl.password", password},
          {"sasl.username", "oncelog"},
          {"security.protocol", "SASL_SSL"},
          {"ssl.ca.location", cluster.directory() / "ca.pem"}};
}

// OK as soon as a call succeeds, or else the first error that has the words `cause`.
absl::Status FirstAnswer(const Properties& properties, const char* cause) {
  const auto backend = Must(kafka::Connect(properties));
  absl::Status status;
  Eventually([&] {
    status = backend->IdentityOf("_none").status();
    if (ErrorOf(status) == Error::kUnknownTopic) status = absl::OkStatus();
    return status.ok() || Is(status, Error::kUnavailable, cause);
  });
  return status;
}

TEST(Versions, ScramWorksOrNamesTheLibrdkafkaThatItNeeds) {
  const absl::Status status = FirstAnswer(LoginBy("SCRAM-SHA-256"), "invalid credentials");
  if (rd_kafka_version() >= 0x02060100) {
    EXPECT_OK(status);
  } else {
    EXPECT_ERROR(status, kUnavailable, "librdkafka 2.6.1 or later");
  }
  const absl::Status plain = FirstAnswer(LoginBy("PLAIN", "wrong"), "Invalid username");
  EXPECT_ERROR(plain, kUnavailable, "Invalid username");
  EXPECT_FALSE(Is(plain, Error::kUnavailable, "or later"));
}

// The broker trusts its own certificate, which signs a middle one, which signs the client's.
TEST(Versions, CertificateChainWorksOrNamesTheLibrdkafkaThatItNeeds) {
  const TempDir directory;
  const std::string command = absl::StrFormat(
      "cd '%1$s' && cp '%2$s/broker.p12' all.p12 && "
      "keytool -genkeypair -keystore all.p12 -storepass %3$s -keyalg EC -alias middle "
      "-dname CN=middle -ext bc:c -signer broker 2>/dev/null && "
      "keytool -genkeypair -keystore all.p12 -storepass %3$s -keyalg EC -alias client "
      "-dname CN=client -signer middle 2>/dev/null && "
      "keytool -importkeystore -srckeystore all.p12 -srcstorepass %3$s -srcalias client "
      "-destkeystore client.p12 -deststorepass %3$s 2>/dev/null",
      (directory / "").string(), LocalCluster::Shared().directory().string(), kKafkaSecret);
  ASSERT_EQ(std::system(command.c_str()), 0) << command;
  Properties properties = LoginBy("PLAIN");
  properties["ssl.keystore.location"] = directory / "client.p12";
  properties["ssl.keystore.password"] = kKafkaSecret;
  const char* const advice = "librdkafka 2.8.0 or later";
  if (rd_kafka_version() >= 0x02080000) {
    EXPECT_OK(FirstAnswer(properties, advice));
  } else {
    EXPECT_ERROR(FirstAnswer(properties, advice), kUnavailable, advice);
  }
}

// librdkafka's mock broker stands in for one before Kafka 2.5.
TEST(Versions, BrokerThatCannotFenceAMemberGetsNoneOfItsOffsets) {
  const MockCluster mock(1);
  ASSERT_EQ(rd_kafka_mock_topic_create(mock.get(), "t", 1, 1), RD_KAFKA_RESP_ERR_NO_ERROR);
  constexpr int kTxnOffsetCommit = 28;
  ASSERT_EQ(rd_kafka_mock_set_apiversion(mock.get(), kTxnOffsetCommit, 0, 2),
            RD_KAFKA_RESP_ERR_NO_ERROR);
  const auto backend = mock.Connect();
  bool assigned = false;
  const auto member =
      Must(backend->NewConsumer({.group = "g", .on_assignment = [&](auto) { assigned = true; }}));
  ASSERT_OK(member->Subscribe({"t"}));
  Records records;
  ASSERT_TRUE(Eventually([&] {
    member->Poll(Duration(0), records).IgnoreError();  // The mock lacks calls that follow the join.
    return assigned;
  }));
  const auto producer = Begun(*backend, {.transactional_id = "p"});
  EXPECT_ERROR(producer->SendOffsetsToTransaction(*member, {{{"t", 0}, 0}}), kUnsupported,
               "Kafka 2.5 or later");
}

// By default a broker wants three replicas of its transactions' topic, and names no coordinator.
TEST(Versions, LoneBrokerWithoutTransactionsNamesTheSettings) {
  const MockCluster mock(1);
  constexpr int kFindCoordinator = 10;
  const std::vector<kafka::Code> answers(10'000, RD_KAFKA_RESP_ERR_COORDINATOR_NOT_AVAILABLE);
  rd_kafka_mock_push_request_errors_array(mock.get(), kFindCoordinator, answers.size(),
                                          answers.data());
  const auto backend = mock.Connect();
  const auto producer =
      Must(backend->NewProducer({.transactional_id = "p", .call_timeout = Duration(500)}));
  EXPECT_TRUE(Eventually([&] {  // Until it has connected, that is what it lacks.
    return static_cast<bool>(
        Is(producer->InitTransactions(), Error::kUnavailable, "log.replication.factor"));
  }));
}

}  // namespace
}  // namespace oncelog::test
