// TLS, SASL, and clusters that do not answer.
#include <netinet/in.h>
#include <sys/socket.h>

#include <future>

#include "conformance/helpers.h"
#include "kafka/admin/topics.h"
#include "kafka/local_cluster.h"

namespace oncelog::test {
namespace {

// A port of ours on loopback, which refuses connections or accepts them and says nothing.
class DeadPort {
 public:
  explicit DeadPort(bool accepts) {
    sockaddr_in address{};
    address.sin_family = AF_INET;
    address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    socklen_t size = sizeof address;
    EXPECT_EQ(bind(socket_, reinterpret_cast<sockaddr*>(&address), size), 0);
    EXPECT_EQ(getsockname(socket_, reinterpret_cast<sockaddr*>(&address), &size), 0);
    EXPECT_TRUE(!accepts || listen(socket_, 100) == 0);
    address_ = "127.0.0.1:" + std::to_string(ntohs(address.sin_port));
  }
  ~DeadPort() { close(socket_); }
  const std::string& address() const { return address_; }

 private:
  const int socket_ = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
  std::string address_;
};

// As a Java client's file has them.
Properties SecureProperties(const std::string& password) {
  const LocalCluster& cluster = LocalCluster::Shared();
  return Must(kafka::ParseProperties(absl::StrFormat(
      "bootstrap.servers=%s\r\n"
      "security.protocol=SASL_SSL\r\n"
      "sasl.mechanism=PLAIN\r\n"
      "sasl.jaas.config=org.apache.kafka.common.security.plain.PlainLoginModule required \\\r\n"
      "  username=\"oncelog\" \\\r\n"
      "  password=\"%s\";\r\n"
      "ssl.truststore.type=PEM\r\n"
      "ssl.truststore.location=%s\r\n",
      cluster.address("secure-address"), password, (cluster.directory() / "ca.pem").string())));
}

TEST(Connection, TlsAndSaslPassThrough) {
  Properties inline_certificate = SecureProperties(kKafkaSecret);
  std::string pem = TextOf(inline_certificate["ssl.truststore.location"]);
  // As continued lines leave it.
  std::erase_if(pem, [](char c) { return c == '\r' || c == '\n'; });
  inline_certificate.erase("ssl.truststore.location");
  inline_certificate["ssl.truststore.certificates"] = pem;

  for (const Properties& properties : {SecureProperties(kKafkaSecret), inline_certificate}) {
    const auto backend = Must(kafka::Connect(properties));
    const std::string topic = Unique("secure");
    ASSERT_OK(backend->CreateTopic(topic));
    const auto producer = Begun(*backend, {.transactional_id = topic});
    Put(*producer, {topic, 0}, "a b");
    ASSERT_OK(producer->CommitTransaction());
    EXPECT_EQ(Drain(*Assigned(*backend, {{topic, 0}}, {.group = topic})), "a b");
  }
}

TEST(Connection, RefusedLoginOrCertificateIsNamedAndNothingIsPrinted) {
  Properties untrusting = SecureProperties(kKafkaSecret);
  untrusting.erase("ssl.truststore.location");
  for (auto [properties, cause] :
       {std::pair{SecureProperties("hunter2"), "Invalid username or password"},
        {untrusting, "certificate verify failed"}}) {
    properties["default.api.timeout.ms"] = "500";
    properties["debug"] = "all";
    testing::internal::CaptureStderr();
    absl::Status status;
    {
      const auto backend = Must(kafka::Connect(properties));
      Eventually(
          [&] { return Is(status = backend->ListTopics().status(), Error::kUnavailable, cause); });
    }
    EXPECT_EQ(testing::internal::GetCapturedStderr(), "");
    EXPECT_ERROR(status, kUnavailable, cause);
    EXPECT_EQ(status.ToString().find("hunter2"), std::string::npos);
    EXPECT_EQ(status.ToString().find(kKafkaSecret), std::string::npos);
  }
}

TEST(Connection, UnreadableCertificateFailsAtOnce) {
  Properties properties = SecureProperties(kKafkaSecret);
  properties["ssl.truststore.location"] += ".missing";
  EXPECT_ERROR(kafka::Connect(properties), kInvalidArgument, "ssl.ca.location");
}

TEST(Connection, SessionMayBeLongerThanTheDefaultPollInterval) {
  const auto backend = LocalCluster::Shared().Connect({{"session.timeout.ms", "600000"}});
  const std::string name = Unique("session");
  ASSERT_OK(backend->CreateTopic(name));
  Put(*Must(backend->NewProducer()), {name, 0}, "a");
  EXPECT_EQ(Drain(*Assigned(*backend, {{name, 0}})), "a");
  const auto member = Must(backend->NewConsumer({.group = name}));
  ASSERT_OK(member->Subscribe({name}));
  EXPECT_EQ(Drain(*member), "a");
}

// The record fits into its topic only if it is compressed.
TEST(Connection, CodecThatALogLacksIsUsedUnlessTheOptionsNameAnother) {
  const std::string name = Unique("gzip");
  const Properties properties = {{"bootstrap.servers", LocalCluster::Shared().address()},
                                 {"compression.type", "gzip"}};
  const auto cluster = Must(kafka::Cluster::Create(properties));
  ASSERT_OK(kafka::TopicAdmin(*cluster, cluster->NewDeadline())
                .CreateIfMissing(name, {}, {{"max.message.bytes", "10000"}}));
  const auto backend = Must(kafka::Connect(properties));
  const auto store = [&](const ProducerOptions& options) {
    const auto producer = Must(backend->NewProducer(options));
    EXPECT_OK(producer->Send(name, {.value = std::string(100'000, 'v')}));
    return producer->Flush();
  };
  EXPECT_OK(store(Must(ProducerOptions::From(properties))));
  EXPECT_ERROR(store({.compression = Compression::kNone}), kTooLarge);
}

// The time runs out at every stage of finding and asking the coordinator.
TEST(Connection, GroupCallMayTimeOutAtAnyMoment) {
  EXPECT_OK(LocalCluster::Shared().Connect()->CommittedOffsets("nobody"));
  for (int i = 0; i < 120; ++i) {
    const auto backend =
        LocalCluster::Shared().Connect({{"default.api.timeout.ms", std::to_string(1 + i / 4)}});
    for (int call = 0; call < 3; ++call) {
      const absl::Status status = backend->CommittedOffsets("nobody").status();
      EXPECT_TRUE(status.ok() || ErrorOf(status) == Error::kUnavailable) << status;
    }
  }
}

TEST(Connection, EveryCallToADeadClusterEndsAndSaysWhere) {
  for (const bool accepts : {false, true}) {
    const DeadPort port(accepts);
    const auto backend = Must(
        kafka::Connect({{"bootstrap.servers", port.address()}, {"default.api.timeout.ms", "300"}}));
    const TopicPartition partition = {"t", 0};
    const auto producer = [&](const char* id) {
      return Must(backend->NewProducer({.transactional_id = id, .call_timeout = Duration(300)}));
    };
    const std::vector<std::function<absl::Status()>> calls = {
        [&] { return backend->CreateTopic("t"); },
        [&] { return backend->AlterTopic("t", {}); },
        [&] { return backend->DeleteTopic("t"); },
        [&] { return backend->ListTopics().status(); },
        [&] { return backend->WatermarksOf(partition).status(); },
        [&] { return backend->OffsetForTime(partition, {}).status(); },
        [&] { return backend->DeleteBefore(partition, 1); },
        [&] { return backend->ListGroups().status(); },
        [&] { return backend->CommittedOffsets("g").status(); },
        [&] { return backend->ResetOffsets("g", {{partition, 0}}); },
        [&] { return backend->DeleteGroup("g"); },
        [&] { return backend->Bookmark("b").status(); },
        [&] { return backend->IdentityOf("t").status(); },
        [&] { return producer("")->Send("t", {}); },
        [&] { return producer("p")->InitTransactions(); },
        [&] { return Must(backend->NewConsumer())->Assign({partition}); },
        [&] { return Must(backend->NewConsumer({.group = "g"}))->Subscribe({"t"}); },
    };
    std::vector<std::future<absl::Status>> results;
    results.reserve(calls.size());
    for (const auto& call : calls) results.push_back(std::async(std::launch::async, call));
    for (auto& result : results) {
      // Well short of any default that a call might use in place of ours.
      EXPECT_EQ(result.wait_for(std::chrono::seconds(15)), std::future_status::ready);
      EXPECT_ERROR(result.get(), kUnavailable, port.address());
    }
  }
}

}  // namespace
}  // namespace oncelog::test
