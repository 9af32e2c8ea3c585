// What it costs to confirm a broker's word, on librdkafka's mock cluster. Its brokers all have one
// view, so lost_leader_test.cc and views_test.cc have the cases in which they differ.
#include "kafka/cluster/witnesses.h"

#include <chrono>
#include <cstddef>
#include <memory>
#include <string>
#include <vector>

#include "absl/strings/str_split.h"
#include "conformance/helpers.h"
#include "gmock/gmock.h"
#include "kafka/admin/groups.h"
#include "kafka/cluster/cluster.h"
#include "kafka/local_cluster.h"
#include "kafka/mock_cluster.h"

namespace oncelog::test {
namespace {

// Broker i + 1 leads partition i of topic "t", and broker 1 is the coordinator of group "g".
class MockBrokers {
 public:
  explicit MockBrokers(int count) : mock_(count) {
    rd_kafka_mock_topic_create(mock_.get(), "t", count, 2);
    for (int i = 0; i < count; ++i) rd_kafka_mock_partition_set_leader(mock_.get(), "t", i, i + 1);
    rd_kafka_mock_coordinator_set(mock_.get(), "group", "g", 1);
  }

  std::string address(int broker) const {
    const std::vector<std::string> all =
        absl::StrSplit(rd_kafka_mock_cluster_bootstraps(mock_.get()), ',');
    return all[broker - 1];
  }
  Properties ThroughFirst() const { return {{"bootstrap.servers", address(1)}}; }

  // Either way the others go on listing it, except that newer mocks leave out one that has crashed.
  void Silence(int broker) { rd_kafka_mock_broker_set_rtt(mock_.get(), broker, 3'600'000); }
  void Crash(int broker) { rd_kafka_mock_broker_set_down(mock_.get(), broker); }

  // The mock's brokers all answer for any group. A real one that is not the coordinator says so.
  void DenyBeingCoordinator(int broker) {
    constexpr int kOffsetFetch = 9;
    for (int attempt = 0; attempt < 20; ++attempt) {
      rd_kafka_mock_broker_push_request_error_rtts(mock_.get(), broker, kOffsetFetch, 1,
                                                   RD_KAFKA_RESP_ERR_NOT_COORDINATOR, 0);
    }
  }

 private:
  const MockCluster mock_;
};

// librdkafka numbers the clients of a process, as in "rdkafka#consumer-7".
std::size_t NumberOfANewClient() {
  const kafka::Settings none = {};
  const std::string name = rd_kafka_name(Must(kafka::Client::Create(none, {}))->get());
  return std::stoul(name.substr(name.rfind('-') + 1));
}

TEST(ManyBrokers, AFewClientsServeForAll) {
  constexpr int kBrokers = 20;
  const MockBrokers brokers(kBrokers);
  const auto backend = Must(kafka::Connect(brokers.ThroughFirst()));
  const std::size_t before = NumberOfANewClient();
  for (int i = 0; i < 2 * kBrokers; ++i) {
    EXPECT_EQ(Must(backend->WatermarksOf({"t", i % kBrokers})), Watermarks{});
  }
  const std::size_t made = NumberOfANewClient() - before - 1;
  EXPECT_GE(made, kafka::Witnesses::kMost);
  // On a busy machine, some may seem silent and be replaced.
  EXPECT_LE(made, 3 * kafka::Witnesses::kMost);
}

void ExpectCallsToWork(const MockBrokers& brokers) {
  const auto backend = Must(kafka::Connect(brokers.ThroughFirst()));
  EXPECT_EQ(Must(backend->WatermarksOf({"t", 0})), Watermarks{});
  EXPECT_ERROR(backend->WatermarksOf({"t", 9}), kUnknownTopic);
  EXPECT_EQ(Drain(*Assigned(*backend, {{"t", 0}}, {.group = "g"})), "");
}

TEST(UnreachableBroker, CallsThatNeedOnlyOthersWorkWhileItIsSilent) {
  MockBrokers brokers(3);
  brokers.Silence(3);
  ExpectCallsToWork(brokers);
}

TEST(UnreachableBroker, CallsThatNeedOnlyOthersWorkOnceItHasCrashed) {
  MockBrokers brokers(3);
  brokers.Crash(3);
  ExpectCallsToWork(brokers);
}

TEST(UnreachableBroker, IsNotAwaitedAgainForAGroupsOffsets) {
  MockBrokers brokers(3);
  brokers.Silence(3);
  brokers.DenyBeingCoordinator(2);
  const auto cluster = Must(kafka::Cluster::Create(brokers.ThroughFirst()));
  EXPECT_OK(kafka::GroupAdmin(*cluster, cluster->NewDeadline()).Fetch("g", {{"t", 0}}));
  EXPECT_TRUE(cluster->SilentOnGroups().contains(3));
  EXPECT_FALSE(cluster->SilentOnGroups().contains(1));
}

TEST(UnreachableBroker, LeavesTheOnlyOtherUnconfirmed) {
  MockBrokers brokers(2);
  brokers.Silence(2);
  const auto cluster = Must(kafka::Cluster::Create(brokers.ThroughFirst()));
  ASSERT_OK(cluster->Ping(cluster->NewDeadline()));
  const auto soon = [] { return kafka::Deadline(std::chrono::seconds(1)); };
  EXPECT_ERROR(cluster->WatermarksOf({"t", 0}, soon()), kUnavailable);
  EXPECT_ERROR(kafka::GroupAdmin(*cluster, soon()).Fetch("g", {{"t", 0}}), kUnavailable);
}

class Witnesses : public testing::Test {
 protected:
  // As if a broker of that cluster had listed these.
  void BeginWith(const MockBrokers& brokers, const std::vector<std::string>& listed) {
    settings_ = Must(kafka::Settings::From(brokers.ThroughFirst()));
    const auto client = Must(kafka::Client::Create(settings_, {}));
    kafka::View view = Must(client->ViewOf("t", kafka::Deadline(std::chrono::minutes(1))));
    view.brokers.clear();
    for (const std::string& address : listed) view.brokers.emplace(view.brokers.size(), address);
    connections_.NoteAnswer("t", view);
  }

  kafka::ConfirmedView Consult() {
    return Must(kafka::Retry(kafka::Deadline(std::chrono::minutes(1)),
                             [&](kafka::Deadline part) { return witnesses_.Consult("t", part); }));
  }

  bool AreAfterReviews(const kafka::Addresses& wanted) {
    return Eventually([&] {
      witnesses_.Review("t", [] { return false; });
      return connections_.last_known().witnesses == wanted;
    });
  }

  kafka::Settings settings_;
  kafka::Connections connections_;
  kafka::Witnesses witnesses_{settings_, connections_};
};

TEST_F(Witnesses, BrokerThatOnlyTheSecondListHasIsAskedToo) {
  const MockBrokers brokers(2);
  BeginWith(brokers, {brokers.address(1)});
  EXPECT_EQ(Consult().witnesses(), (kafka::Addresses{brokers.address(1), brokers.address(2)}));
}

TEST_F(Witnesses, BrokerThatOnlyLibrdkafkaHasHeardOfIsNoticed) {
  const MockBrokers brokers(3);
  BeginWith(brokers, {brokers.address(1)});
  const auto client = Must(kafka::Client::Create(settings_, {}, {.connections = &connections_}));
  const kafka::PartitionList third = kafka::ToList({{"t", 2}}, RD_KAFKA_OFFSET_END);
  ASSERT_EQ(rd_kafka_offsets_for_times(client->get(), third.get(), 60'000),
            RD_KAFKA_RESP_ERR_NO_ERROR);
  EXPECT_TRUE(connections_.last_known().ever_listed.contains(brokers.address(3)));
  EXPECT_THAT(client->AskedForOffsetsSince(0), testing::ElementsAre(3));
  EXPECT_THAT(client->AskedForOffsetsSince(client->offset_requests()), testing::IsEmpty());
}

TEST_F(Witnesses, ClientWhoseOnlyBootstrapServerWasLostBeforeItsFirstAnswerIsGivenOthers) {
  MockBrokers brokers(3);
  brokers.Crash(3);
  const kafka::Settings through_third =
      Must(kafka::Settings::From({{"bootstrap.servers", brokers.address(3)}}));
  const auto client =
      Must(kafka::Client::Create(through_third, {}, {.connections = &connections_}));
  BeginWith(brokers, {brokers.address(1), brokers.address(2)});
  EXPECT_OK(kafka::Retry(kafka::Deadline(std::chrono::minutes(1)),
                         [&](kafka::Deadline part) { return client->ViewOf("t", part); }));
}

TEST_F(Witnesses, SilentOneIsReplaced) {
  MockBrokers brokers(4);
  brokers.Silence(3);
  BeginWith(brokers, {brokers.address(1), brokers.address(2), brokers.address(3)});
  EXPECT_EQ(Consult().witnesses(), (kafka::Addresses{brokers.address(1), brokers.address(2)}));
  EXPECT_TRUE(AreAfterReviews({brokers.address(1), brokers.address(2), brokers.address(4)}));
}

TEST_F(Witnesses, AddressThatAnotherClusterTookOverIsShunnedAndItsListIgnored) {
  const MockBrokers ours(2);
  const MockBrokers theirs(2);
  const kafka::Addresses our_own = {ours.address(1), ours.address(2)};
  BeginWith(ours, {ours.address(1), ours.address(2), theirs.address(1)});
  EXPECT_EQ(Consult().in_service(), our_own);
  EXPECT_TRUE(AreAfterReviews(our_own));
  EXPECT_EQ(connections_.last_known().listed, our_own);
  EXPECT_FALSE(connections_.last_known().ever_listed.contains(theirs.address(2)));
  EXPECT_FALSE(connections_.Admit(-1, theirs.address(1), this));
}

}  // namespace
}  // namespace oncelog::test
