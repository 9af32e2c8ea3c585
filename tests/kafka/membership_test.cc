// Staying in a group, and getting into one, under a broker's own clock and limits.
#include <chrono>
#include <future>
#include <memory>
#include <string>

#include "conformance/helpers.h"
#include "kafka/local_cluster.h"
#include "oncelog/processor.h"

namespace oncelog::test {
namespace {

class Joining : public testing::Test {
 protected:
  void SetUp() override {
    for (const std::string& topic : {name_, output_}) ASSERT_OK(backend_->CreateTopic(topic));
    Put(*Must(backend_->NewProducer()), {name_, 0}, "a");
  }

  std::unique_ptr<Processor> Start() {
    const auto prefix = [this](const StoredRecord& record, Context& context) {
      const std::string value = context.Get("prefix").value_or("") + std::string(*record.value);
      return context.Send(output_, {.value = value});
    };
    return Must(Processor::Create(*backend_, options_, prefix));
  }
  std::string Output() { return Drain(*Assigned(*backend_, {{output_, 0}})); }

  const std::unique_ptr<Backend> backend_ = LocalCluster::Shared().Connect();
  const std::string name_ = Unique("membership");
  const std::string output_ = Unique("output");
  ProcessorOptions options_ = {.group = name_, .transactional_id = name_, .inputs = {name_}};
};

// An open transaction in the state topic holds the restore up.
TEST_F(Joining, ProcessorCompletesARestoreThatOutlastsThePollInterval) {
  options_.state_topic = Unique("state");
  options_.max_poll_interval = std::chrono::seconds(1);
  ASSERT_OK(backend_->CreateTopic(options_.state_topic, {.compact = true}));
  const auto seeder = Begun(
      *backend_, {.transactional_id = Unique("seeder"), .transaction_timeout = kOutlastsTheTest});
  ASSERT_OK(seeder->Send(options_.state_topic, {.key = name_ + "/prefix", .value = "seeded-"}));
  ASSERT_OK(seeder->Flush());
  options_.on_retry = [](const absl::Status& why) {
    EXPECT_NE(ErrorOf(why), Error::kTransactionAborted) << why;
  };
  const auto processor = Start();
  auto run = std::async(std::launch::async, [&] { return processor->RunUntilIdle(); });
  // The interval is six seconds at least, as a broker's shortest session is.
  EXPECT_EQ(run.wait_for(std::chrono::seconds(8)), std::future_status::timeout);
  EXPECT_OK(seeder->CommitTransaction());
  EXPECT_OK(run.get());
  EXPECT_EQ(Output(), "seeded-a");
}

TEST_F(Joining, SessionThatTheBrokerRefusesIsNamed) {
  const auto backend = LocalCluster::Shared().Connect({{"session.timeout.ms", "500"}});
  const auto member = Must(backend->NewConsumer({.group = name_}));
  ASSERT_OK(member->Subscribe({name_}));
  EXPECT_ERROR(PollForError(*member), kInvalidArgument, "group.min.session.timeout.ms");
}

// By default a broker wants three replicas for the groups' offsets, which a lone one cannot have.
TEST(LoneBroker, TellsAMemberWhyItsGroupHasNoCoordinator) {
  const LocalCluster cluster(1, {.extra_settings = "offsets.topic.replication.factor=3"});
  ASSERT_OK(cluster.Connect()->CreateTopic("t"));
  const auto backend = cluster.Connect({{"default.api.timeout.ms", "2000"}});
  const auto member = Must(backend->NewConsumer({.group = "g"}));
  ASSERT_OK(Persist([&] { return member->Subscribe({"t"}); }));
  EXPECT_TRUE(Eventually([&] {  // On a busy machine, the broker itself may seem to be away.
    return Is(PollForError(*member), Error::kUnavailable, "offsets.topic.replication.factor");
  }));
}

}  // namespace
}  // namespace oncelog::test
