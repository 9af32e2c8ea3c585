// A Processor with two inputs: the state that they share, and the order of their records.
#include <map>

#include "embedded/log_access.h"
#include "stream/processor_fixture.h"

namespace oncelog::test {
namespace {

class TwoInputs : public ProcessorTest {
 protected:
  void SetUp() override {
    ProcessorTest::SetUp();
    ASSERT_OK(log_.CreateTopic("more"));
    options_.inputs = {"in", "more"};
    options_.share_state = true;
  }

  static absl::Status Copy(const StoredRecord& record, Context& context) {
    return context.Send("out", {.value = record.value});
  }
  // Each word's digits are its timestamp.
  void GiveTimed(const std::string& topic, const std::string& words) {
    std::vector<harness::Message> messages = Words(words);
    for (harness::Message& message : messages) {
      message.timestamp = Timestamp(Duration(std::stoi(*message.value)));
    }
    ASSERT_OK(Feed(log_, topic, messages));
  }
};

TEST_F(TwoInputs, ShareEachPartitionsStateAcrossInstances) {
  for (const char* topic : {"in", "more"}) ASSERT_OK(log_.AlterTopic(topic, {.partitions = 2}));
  const auto first = Start();
  options_.transactional_id = "two";
  const auto second = Start();
  for (const char* topic : {"in", "more"}) {
    for (const int partition : {0, 1}) ASSERT_OK(log_.Append({topic, partition}, {{.value = "a"}}));
    for (Processor* processor : {first.get(), second.get()}) ASSERT_OK(processor->RunUntilIdle());
  }
  EXPECT_EQ(Out(), "a1 a1 a2 a2");
  const auto held = first->Get({"more", 0}, "a").ok() ? first.get() : second.get();
  EXPECT_EQ(Must(held->Get({"in", 0}, "a")), "2");
  EXPECT_ERROR(held->Get({"in", 1}, "a"), kUnavailable);
}

TEST_F(TwoInputs, MustBeEquallyWideAndInOneInstance) {
  const auto processor = Start();
  ASSERT_OK(log_.AlterTopic("more", {.partitions = 2}));
  EXPECT_ERROR(processor->RunUntilIdle(), kInvalidArgument, "'in' has 1 and 'more' has 2");
  EXPECT_ERROR(Processor::Create(log_, options_, Count), kInvalidArgument, "equal numbers");

  ASSERT_OK(log_.AlterTopic("in", {.partitions = 2}));
  const auto stranger = Must(log_.NewConsumer({.group = options_.group}));
  ASSERT_OK(stranger->Subscribe({"more"}));
  EXPECT_ERROR(processor->RunUntilIdle(), kInvalidState, "other inputs");
}

TEST_F(TwoInputs, StateOfTheOtherLayoutIsRefusedUntilItIsMoved) {
  options_.share_state = false;
  Give("a");
  ASSERT_OK(Start()->RunUntilIdle());
  options_.share_state = true;
  ASSERT_OK(Feed(log_, "more", Words("a")));
  EXPECT_ERROR(Start()->RunUntilIdle(), kInvalidState, "written without share_state");
  ASSERT_OK(log_.Append({"state", 0}, {{"*/a", "1"}, {"in/a", std::nullopt}}));
  ASSERT_OK(Start()->RunUntilIdle());
  options_.share_state = false;
  Give("a");
  EXPECT_ERROR(Start()->RunUntilIdle(), kInvalidState, "written with share_state");
  EXPECT_EQ(Out(), "a1 a2");
}

// The last owner's transaction has an offset of one input only, and changes the state of both.
TEST_F(TwoInputs, NoRecordIsHandledWhileEitherHasAnOffsetPending) {
  ASSERT_OK(Start()->RunUntilIdle());
  const auto owner = Must(log_.NewProducer({.transactional_id = "last"}));
  const auto member = Must(log_.NewConsumer({.group = options_.group}));
  ASSERT_OK(member->Assign({{"more", 0}}));
  ASSERT_OK(owner->InitTransactions());
  ASSERT_OK(owner->BeginTransaction());
  ASSERT_OK(owner->SendOffsetsToTransaction(*member, {{{"more", 0}, 0}}));
  Give("a");
  const auto late = Must(log_.NewProducer(
      {.linger = std::chrono::seconds(5), .on_delivery = [&](const auto&, const auto&) {
         EXPECT_OK(owner->Send("state", {"*/a", "7"}));
         EXPECT_OK(owner->CommitTransaction());
       }}));
  ASSERT_OK(late->Send("dead", {}));
  ASSERT_OK(Start()->RunUntilIdle());
  EXPECT_EQ(Out(), "a8");
}

TEST_F(TwoInputs, ComeInOrderOfTimeWhateverThePollsHold) {
  options_.order_by_timestamp = true;
  GiveTimed("in", "1a 4a 5a 3a 9a");
  GiveTimed("more", "2b 4b 4c 7b");
  std::string wanted;
  for (const int size : {1, 2, 500}) {
    options_.max_records_per_transaction = size;
    options_.share_state = size == 2;
    options_.group = options_.state_topic = "g" + std::to_string(size);
    ASSERT_OK(Start(Copy)->RunUntilIdle());
    wanted += std::string(size == 1 ? "" : " ") + "1a 2b 4a 4b 4c 5a 3a 7b 9a";
    EXPECT_EQ(Out(), wanted);
  }
}

TEST_F(TwoInputs, OpenTransactionInOneHoldsUpTheOtherWithoutFillingMemory) {
  options_.order_by_timestamp = true;
  const auto source = Must(log_.NewProducer({.transactional_id = "source"}));
  ASSERT_OK(source->InitTransactions());
  ASSERT_OK(source->BeginTransaction());
  ASSERT_OK(source->Send("more", {.value = "old", .timestamp = Timestamp()}));
  ASSERT_OK(source->Flush());
  const std::string large(3 << 20, 'v');
  for (int i = 0; i < 7; ++i) ASSERT_OK(log_.Append({"in", 0}, {{.value = large}}));

  std::vector<std::string> topics;
  const auto processor = Start([&](const StoredRecord& record, Context&) {
    topics.emplace_back(record.topic);
    return absl::OkStatus();
  });
  ASSERT_OK(processor->RunUntilIdle());
  EXPECT_TRUE(topics.empty());
  EXPECT_EQ(Committed(), 0);
  // What it has not polled yet can still be deleted.
  ASSERT_OK(log_.DeleteBefore({"in", 0}, 7));
  ASSERT_OK(source->CommitTransaction());
  ASSERT_OK(processor->RunUntilIdle());
  EXPECT_THAT(topics.size(), testing::AllOf(testing::Gt(1U), testing::Lt(8U)));
  EXPECT_EQ(topics.front(), "more");
  EXPECT_EQ(Committed(), 7);
}

TEST_F(TwoInputs, RecordsThatWaitedAreNotHandledOnceAnotherInstanceHasHadThem) {
  options_.order_by_timestamp = true;
  options_.max_records_per_transaction = 2;
  GiveTimed("in", "1 3 5 7");
  GiveTimed("more", "2 4 6 8");
  std::unique_ptr<Processor> first = Start([&](const StoredRecord& record, Context& context) {
    first->Stop();
    return Copy(record, context);
  });
  ASSERT_OK(first->Run());
  EXPECT_EQ(Out(), "1 2");
  internal::LogAccess::EvictMembers(log_);
  options_.transactional_id = "two";
  ASSERT_OK(Start(Copy)->RunUntilIdle());
  ASSERT_OK(first->RunUntilIdle());
  EXPECT_EQ(Out(), "1 2 3 4 5 6 7 8");
}

TEST_F(TwoInputs, NewOptionsNeedAStateTopic) {
  options_.state_topic = "";
  EXPECT_ERROR(Processor::Create(log_, options_, Copy), kInvalidArgument, "state_topic");
  options_.share_state = false;
  options_.order_by_timestamp = true;
  GiveTimed("in", "2");
  GiveTimed("more", "1");
  ASSERT_OK(Start(Copy)->RunUntilIdle());
  EXPECT_EQ(Out(), "1 2");
}

}  // namespace
}  // namespace oncelog::test
