// A broker that checks rights, and that forgets a transactional id after a second rather than a
// week.
#include <array>
#include <chrono>
#include <memory>
#include <string>
#include <thread>

#include "absl/strings/match.h"
#include "conformance/helpers.h"
#include "kafka/cluster/cluster.h"
#include "kafka/local_cluster.h"
#include "oncelog/log.h"
#include "oncelog/mirror.h"
#include "oncelog/processor.h"

namespace oncelog::test {
namespace {

class Strict : public testing::Test {
 protected:
  static const LocalCluster& Broker() {
    static const LocalCluster cluster(1, {.extra_settings = R"(
authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer
allow.everyone.if.no.acl.found=true
transactional.id.expiration.ms=1000
transaction.remove.expired.transaction.cleanup.interval.ms=200)"});
    return cluster;
  }

  void SetUp() override { ASSERT_OK(backend_->CreateTopic(name_)); }

  // A topic's first rule takes away every right that no rule gives.
  void AllowOnlyReading(const std::string& topic) {
    const auto cluster = Must(kafka::Cluster::Create({{"bootstrap.servers", Broker().address()}}));
    const kafka::Owned<rd_kafka_AclBinding_t, rd_kafka_AclBinding_destroy> rule(
        rd_kafka_AclBinding_new(RD_KAFKA_RESOURCE_TOPIC, topic.c_str(),
                                RD_KAFKA_RESOURCE_PATTERN_LITERAL, "User:ANONYMOUS", "*",
                                RD_KAFKA_ACL_OPERATION_READ, RD_KAFKA_ACL_PERMISSION_TYPE_ALLOW,
                                nullptr, 0));
    const auto send = kafka::RequestFor<rd_kafka_CreateAcls>(rule);
    ASSERT_OK(cluster->admin().Ask(RD_KAFKA_ADMIN_OP_CREATEACLS, "add a rule",
                                   cluster->NewDeadline(), send));
    ASSERT_TRUE(Eventually(
        [&] { return Is(backend_->OptionsOf(topic).status(), Error::kInvalidState, "ACL"); }));
  }

  void AddUnrelatedTopic() {
    const std::string unrelated = Unique("unrelated");
    ASSERT_OK(backend_->CreateTopic(unrelated));
    AllowOnlyReading(unrelated);
  }

  const std::string name_ = Unique("strict");
  const TopicPartition partition_ = {name_, 0};
  const std::string bookmarks_ = Unique("bookmarks");
  const std::unique_ptr<Backend> backend_ =
      Broker().Connect({{"oncelog.bookmark.topic", bookmarks_}});
};

TEST_F(Strict, ProcessorNeedsNoRightToAnUnrelatedTopic) {
  AddUnrelatedTopic();
  Put(*Must(backend_->NewProducer()), partition_, "a");
  const auto keep = [](const StoredRecord& record, Context& context) {
    return context.Put("last", *record.value);
  };
  const std::string state = Unique("state");
  const auto processor = Must(Processor::Create(
      *backend_,
      {.group = name_, .transactional_id = name_, .inputs = {name_}, .state_topic = state}, keep));
  ASSERT_OK(processor->RunUntilIdle());
  EXPECT_EQ(Drain(*Assigned(*backend_, {{state, 0}})), "a");
}

TEST_F(Strict, MirrorNeedsNoRightToAnUnrelatedTopicAtEitherEnd) {
  AddUnrelatedTopic();
  const auto spool = Must(Log::OpenInMemory());
  ASSERT_OK(spool->CreateTopic(name_));
  Put(*Must(spool->NewProducer()), partition_, "a b");
  ASSERT_OK(Must(Mirror::Create(*spool, *backend_, {.name = name_}))->RunUntilIdle());
  ASSERT_EQ(Drain(*Assigned(*backend_, {partition_})), "a b");  // The commit's markers come later.
  const auto copy = Must(Log::OpenInMemory());
  ASSERT_OK(
      Must(Mirror::Create(*backend_, *copy, {.name = "back", .topics = {name_}}))->RunUntilIdle());
  EXPECT_EQ(Drain(*Assigned(*copy, {partition_})), "a b");
}

TEST_F(Strict, ReadingTakesOnlyTheRightToRead) {
  Put(*Must(backend_->NewProducer()), partition_, "a b");
  ASSERT_TRUE(Eventually([&] {  // The id may expire between any two calls.
    const auto producer = Begun(*backend_, {.transactional_id = name_});
    return producer->SetBookmark("b", "set").ok() && producer->CommitTransaction().ok();
  }));
  AllowOnlyReading(name_);
  AllowOnlyReading(bookmarks_);

  EXPECT_EQ(Must(backend_->Bookmark("b")), "set");
  EXPECT_EQ(Drain(*Assigned(*backend_, {partition_})), "a b");
  EXPECT_EQ(Must(backend_->WatermarksOf(partition_)).end, 2);
  const std::string token = Must(backend_->HistoryAt(partition_, 2));
  EXPECT_NE(Must(backend_->CheckHistory(partition_, 2, token)), Continuity::kDiffers);
}

TEST_F(Strict, ProcessorWithoutOutputOutlivesTheExpiryOfItsId) {
  bool expired = false;
  const auto on_retry = [&](const absl::Status& why) {
    expired |= absl::StrContains(why.message(), "INVALID_PRODUCER_ID_MAPPING");
  };
  const auto processor = Must(Processor::Create(
      *backend_,
      {.group = name_, .transactional_id = name_, .inputs = {name_}, .on_retry = on_retry},
      [](const StoredRecord& /*record*/, Context& /*context*/) { return absl::OkStatus(); }));
  const auto producer = Must(backend_->NewProducer());
  Offset sent = 0;
  // No client is told of the expiry, so it idles again if the broker was slow.
  ASSERT_TRUE(Eventually([&] {
    std::this_thread::sleep_for(std::chrono::seconds(2));
    Put(*producer, partition_, std::to_string(sent++));
    EXPECT_OK(processor->RunUntilIdle());
    return expired || HasFailure();
  }));
  EXPECT_TRUE(Eventually([&] {
    return Must(backend_->CommittedOffsets(name_)) == Offsets{{partition_, sent}} || HasFailure();
  }));
}

}  // namespace
}  // namespace oncelog::test
