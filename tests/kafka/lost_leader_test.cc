// Two brokers. Node 2 leads every topic and is both coordinators, until it is cut off from the
// controller or frozen. Either way it keeps its connections, and clients are not told.
#include <algorithm>
#include <array>
#include <chrono>
#include <memory>
#include <string>
#include <thread>
#include <vector>

#include "absl/strings/str_split.h"
#include "conformance/helpers.h"
#include "kafka/admin/history.h"
#include "kafka/cluster/client.h"
#include "kafka/local_cluster.h"
#include "oncelog/log.h"
#include "oncelog/mirror.h"
#include "stream/counter.h"

namespace oncelog::test {
namespace {

class TwoBrokers {
 public:
  // One for this process, since a cluster is slow to start.
  static TwoBrokers& Shared() {
    static TwoBrokers shared;
    return shared;
  }

  const LocalCluster& cluster() const { return cluster_; }

  // A backend that knows of that node alone.
  std::unique_ptr<Backend> Through(int node, Properties properties = {}) const {
    properties["bootstrap.servers"] = addresses_[node - 1];
    properties["default.api.timeout.ms"] = "100000";
    return cluster_.Connect(properties);
  }

  void CreateOnNodeTwo(const std::string& name, bool compact = false) {
    const kafka::Owned<rd_kafka_NewTopic_t, rd_kafka_NewTopic_destroy> topic(
        rd_kafka_NewTopic_new(name.c_str(), 1, -1, nullptr, 0));
    rd_kafka_NewTopic_set_replica_assignment(topic.get(), 0, std::array{2, 1}.data(), 2, nullptr,
                                             0);
    if (compact) rd_kafka_NewTopic_set_config(topic.get(), "cleanup.policy", "compact");
    const auto client = PinnedTo(1);
    ASSERT_OK(client->Ask(RD_KAFKA_ADMIN_OP_CREATETOPICS, "create a topic", Patience(),
                          kafka::RequestFor<rd_kafka_CreateTopics>(topic), /*broker=*/1));
    topics_.push_back(name);
  }

  // Waits until `witness` says that `leader` leads every topic, with so many replicas in sync.
  void AwaitLeader(int witness, int leader, int in_sync) {
    const auto client = PinnedTo(witness);
    const auto is_led = [&](const std::string& name) {
      const kafka::TopicHandle topic(rd_kafka_topic_new(client->get(), name.c_str(), nullptr));
      const auto metadata = client->FetchMetadata(topic.get(), Patience());
      if (!metadata.ok() || (*metadata)->topics[0].partition_cnt == 0) return false;
      const rd_kafka_metadata_partition_t& partition = (*metadata)->topics[0].partitions[0];
      return partition.leader == leader && partition.isr_cnt == in_sync;
    };
    ASSERT_TRUE(Eventually([&] {
      std::this_thread::sleep_for(Duration(100));
      return std::ranges::all_of(topics_, is_led);
    })) << "node "
        << witness << " does not name node " << leader;
  }

  void AwaitHealth() {
    for (const int witness : {1, 2}) AwaitLeader(witness, 2, 2);
  }

 private:
  TwoBrokers() {
    for (const char* own : {"__consumer_offsets", "__transaction_state", "_oncelog_bookmarks"}) {
      CreateOnNodeTwo(own, /*compact=*/true);
    }
  }

  static kafka::Deadline Patience() { return kafka::Deadline(std::chrono::minutes(1)); }

  std::unique_ptr<kafka::Client> PinnedTo(int node) {
    return Must(
        kafka::Client::Create(settings_, {{"enable.sparse.connections", "false"}},
                              {.connections = &connections_, .only_broker = addresses_[node - 1]}));
  }

  // Node 2 gets its topics back as soon as it has caught up.
  const LocalCluster cluster_{
      2, {.relayed = true, .extra_settings = "leader.imbalance.check.interval.seconds=1"}};
  const std::vector<std::string> addresses_ = absl::StrSplit(cluster_.address(), ',');
  const kafka::Settings settings_ =
      Must(kafka::Settings::From({{"bootstrap.servers", cluster_.address()}}));
  kafka::Connections connections_;
  std::vector<std::string> topics_;
};

std::string ValuesIn(Backend& backend, const std::string& topic) {
  return Drain(*Assigned(backend, {{topic, 0}}));
}

// Each program does one round of work while all is well, and a second through node 1 once node 2
// is cut off. The tests then come in through node 2, which knows only of the first round.
class CutOffLeader : public testing::Test {
 protected:
  static void SetUpTestSuite() {
    TwoBrokers& brokers = TwoBrokers::Shared();
    for (const char* topic : {"plain", "copy", "in", "out"}) brokers.CreateOnNodeTwo(topic);
    brokers.CreateOnNodeTwo("state", /*compact=*/true);
    brokers.AwaitHealth();
    spool_ = Must(Log::OpenInMemory());
    ASSERT_OK(spool_->CreateTopic("copy"));
    const auto backend = brokers.Through(1);
    ASSERT_OK(backend->CreateTopic("replaced"));
    token_ = Must(backend->HistoryAt({"replaced", 0}, 0));
    DoARound(*backend, "a b");

    brokers.AwaitHealth();
    brokers.cluster().CutOffFromController(true);
    brokers.AwaitLeader(1, 1, 1);
    DoARound(*brokers.Through(1), "c d");
    const auto late = brokers.Through(1, LateTopics());
    ASSERT_OK(late->DeleteTopic("replaced"));
    ASSERT_OK(late->CreateTopic("replaced"));
    const auto producer = Begun(*late, {.transactional_id = "late"});
    ASSERT_OK(producer->SetBookmark("late", "set"));
    ASSERT_OK(producer->CommitTransaction());
  }

  static void TearDownTestSuite() {
    TwoBrokers::Shared().cluster().CutOffFromController(false);
    spool_.reset();
  }

  // Without this, the tests would show nothing.
  void SetUp() override { TwoBrokers::Shared().AwaitLeader(2, 2, 2); }

  // For topics that are created while only node 1 is in service.
  static Properties LateTopics() {
    return {{"replication.factor", "1"}, {"oncelog.bookmark.topic", "late-bookmarks"}};
  }

  static void DoARound(Backend& backend, const std::string& words) {
    Put(*Must(backend.NewProducer()), {"plain", 0}, words);
    const auto reader = Assigned(backend, {{"plain", 0}}, {.group = "readers"});
    EXPECT_EQ(Drain(*reader), words);
    EXPECT_OK(reader->Commit());
    Put(*Must(spool_->NewProducer()), {"copy", 0}, words);
    RunMirror(backend);
    CountTwoMore(backend);
  }

  static void RunMirror(Backend& backend) {
    EXPECT_OK(Must(Mirror::Create(*spool_, backend, {.name = "m"}))->RunUntilIdle());
  }

  static void CountTwoMore(Backend& backend) {
    Put(*Must(backend.NewProducer()), {"in", 0}, "a a");
    EXPECT_OK(Must(Processor::Create(backend, CounterOptions(), Count))->RunUntilIdle());
  }

  static inline std::unique_ptr<Log> spool_;
  static inline std::string token_;
  const std::unique_ptr<Backend> misled_ = TwoBrokers::Shared().Through(2);
};

TEST_F(CutOffLeader, WatermarksAreTheNewLeaders) {
  const Watermarks wanted = {.start = 0, .last_stable = 4, .end = 4};
  for (int i = 0; i < 20; ++i) EXPECT_EQ(Must(misled_->WatermarksOf({"plain", 0})), wanted);
}

TEST_F(CutOffLeader, ConsumerIsNotAtTheOldEndAndReadsOn) {
  EXPECT_EQ(ValuesIn(*misled_, "plain"), "a b c d");
}

TEST_F(CutOffLeader, PositionPastTheOldEndIsNotReset) {
  const auto consumer = Assigned(*misled_, {{"plain", 0}});
  ASSERT_OK(consumer->Seek({"plain", 0}, 3));
  EXPECT_EQ(Drain(*consumer), "d");
}

// Several times, since a new client of a backend picks one of the brokers at random.
TEST_F(CutOffLeader, OffsetsAreTheNewCoordinators) {
  for (int i = 0; i < 8; ++i) {
    EXPECT_EQ(Must(TwoBrokers::Shared().Through(2)->CommittedOffsets("readers")),
              (Offsets{{{"plain", 0}, 4}}));
  }
}

TEST_F(CutOffLeader, BookmarkIsTheNewest) {
  const auto newest = Must(TwoBrokers::Shared().Through(1)->Bookmark("mirror/m/copy"));
  ASSERT_TRUE(newest.has_value());
  EXPECT_EQ(Must(misled_->Bookmark("mirror/m/copy")), newest);
}

TEST_F(CutOffLeader, BookmarkIsFoundInATopicThatItNeverHeardOf) {
  EXPECT_EQ(Must(TwoBrokers::Shared().Through(2, LateTopics())->Bookmark("late")), "set");
}

TEST_F(CutOffLeader, HistoryIsJudgedByTheNewLeader) {
  const std::string token = Must(TwoBrokers::Shared().Through(1)->HistoryAt({"plain", 0}, 4));
  EXPECT_EQ(Must(misled_->CheckHistory({"plain", 0}, 4, token)),
            kafka::kHasTopicIds ? Continuity::kSame : Continuity::kUnknown);
  EXPECT_EQ(Must(TwoBrokers::Shared().Through(2)->CheckHistory({"replaced", 0}, 0, token_)),
            kafka::kHasTopicIds ? Continuity::kDiffers : Continuity::kUnknown);
}

TEST_F(CutOffLeader, MirrorCopiesEachRecordOnce) {
  RunMirror(*misled_);
  Put(*Must(spool_->NewProducer()), {"copy", 0}, "e");
  RunMirror(*TwoBrokers::Shared().Through(2));
  EXPECT_EQ(ValuesIn(*TwoBrokers::Shared().Through(1), "copy"), "a b c d e");
}

TEST_F(CutOffLeader, ProcessorCountsOnFromItsNewestState) {
  CountTwoMore(*misled_);
  EXPECT_EQ(ValuesIn(*TwoBrokers::Shared().Through(1), "out"), "a1 a2 a3 a4 a5 a6");
}

TEST(FrozenLeader, HandlesInUseGoOnOnceTheLeaderHasMoved) {
  TwoBrokers& brokers = TwoBrokers::Shared();
  const TopicPartition partition = {"frozen", 0};
  brokers.CreateOnNodeTwo(partition.topic);
  brokers.AwaitHealth();
  // Left to itself, librdkafka would wait for node 2 for longer than any call here does.
  const auto backend = brokers.Through(2, {{"socket.timeout.ms", "300000"}});
  const auto plain = Must(backend->NewProducer({.call_timeout = std::chrono::seconds(100)}));
  const auto transactional =
      Begun(*backend, {.transactional_id = "frozen", .transaction_timeout = kOutlastsTheTest});
  const auto member = Must(backend->NewConsumer({.group = "frozen"}));
  ASSERT_OK(member->Subscribe({partition.topic}));
  Put(*plain, partition, "a");
  EXPECT_EQ(Drain(*member), "a");
  EXPECT_OK(member->Commit());
  Put(*transactional, partition, "b");
  EXPECT_OK(transactional->SendOffsetsToTransaction(*member));

  brokers.AwaitHealth();
  brokers.cluster().Pause(2);
  brokers.AwaitLeader(1, 1, 1);
  EXPECT_EQ(Must(backend->WatermarksOf(partition)), (Watermarks{.last_stable = 1, .end = 2}));
  EXPECT_EQ(Must(backend->CommittedOffsets("frozen")), (Offsets{{partition, 1}}));
  Put(*transactional, partition, "c");
  // By now it has heard that node 2 is gone, yet remembers that as the group's coordinator.
  std::this_thread::sleep_for(std::chrono::seconds(2));
  EXPECT_OK(transactional->SendOffsetsToTransaction(*member));
  EXPECT_OK(transactional->SetBookmark("frozen", "b"));
  EXPECT_OK(transactional->CommitTransaction());
  EXPECT_EQ(Must(backend->Bookmark("frozen")), "b");
  Put(*plain, partition, "d");
  EXPECT_EQ(Drain(*member), "b c d");

  // It is let in again once it is back in service.
  brokers.cluster().Resume(2);
  brokers.AwaitHealth();
  Put(*plain, partition, "e");
  EXPECT_EQ(Drain(*member), "e");
}

}  // namespace
}  // namespace oncelog::test
