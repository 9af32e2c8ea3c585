// When a store is believed, and when it is rebuilt from the state topic.
#include <chrono>

#include "stream/keyed/state.h"
#include "stream/processor_fixture.h"
#include "stream/remote.h"
#include "support/fake_storage.h"

namespace oncelog::test {
namespace {

// The parameter says whether the backend keeps identities and histories. Kafka may have neither.
class Stores : public ProcessorTest, public testing::WithParamInterface<bool> {
 protected:
  void SetUp() override {
    ProcessorTest::SetUp();
    options_.storage = storage_;
    options_.on_error = DeadLetter;
  }
  std::unique_ptr<Processor> Start() { return Must(Processor::Create(remote_, options_, Count)); }
  void CountAll(const std::string& words) {
    Give(words);
    ASSERT_OK(Start()->RunUntilIdle());
  }
  void CountWithoutTheStore(const std::string& words) {
    options_.storage = nullptr;
    CountAll(words);
    options_.storage = storage_;
  }

  const std::shared_ptr<FakeStorage> storage_ = std::make_shared<FakeStorage>();
  Remote remote_{log_, GetParam()};
};

INSTANTIATE_TEST_SUITE_P(, Stores, testing::Bool(), testing::PrintToStringParamName());

TEST_P(Stores, OneThatIsCurrentOrMerelyBehindIsKept) {
  CountAll("a b");
  ASSERT_OK(simulation_.Restart());
  CountAll("a");
  CountWithoutTheStore("a !b");
  CountAll("a b");
  EXPECT_EQ(Out(), "a1 b1 a2 a3 a4 b1");
  EXPECT_EQ(storage_->rebuilds, 0);
}

TEST_P(Stores, OneThatMissedATombstoneWhichIsGoneIsRebuilt) {
  CountAll("b a");
  CountWithoutTheStore("!b c");
  for (int i = 0; i < 2; ++i) {
    simulation_.Advance(std::chrono::days(2));
    ASSERT_OK(log_.Clean());
  }
  ASSERT_EQ(WordsIn(log_, "state"), "1 1");
  CountAll("b a");
  EXPECT_EQ(Out(), "b1 a1 c1 b1 a2");
}

// The new topic has the same last record at the same offset, but for its time.
TEST_P(Stores, OneOfAReplacedTopicIsRebuilt) {
  CountAll("a b");
  ASSERT_OK(log_.DeleteTopic("state"));
  simulation_.Advance(Duration(1));
  CountWithoutTheStore("c b");
  CountAll("a c");
  EXPECT_EQ(Out(), "a1 b1 c1 b1 a1 c2");
}

TEST_P(Stores, OneOfATopicThatWasEmptiedIsRebuilt) {
  CountAll("a b");
  ASSERT_OK(log_.DeleteBefore({"state", 0}, 1));
  CountAll("a b");
  EXPECT_EQ(Out(), "a1 b1 a1 b2");
}

// Two simulations with one seed are one log, until they differ.
TEST_P(Stores, OneThatIsAheadIsRebuiltEvenIfTheTopicHasGrownBack) {
  for (const char* others : {"", "x y z"}) {
    harness::Simulation future;
    for (const char* topic : {"in", "out", "dead"}) ASSERT_OK(future.log().CreateTopic(topic));
    ASSERT_OK(Feed(future.log(), "in", Words("a b")));
    Remote remote(future.log(), GetParam());
    ASSERT_OK(Must(Processor::Create(remote, options_, Count))->RunUntilIdle());
    CountWithoutTheStore(others);
    const int rebuilds = storage_->rebuilds;
    const auto processor = Start();
    ASSERT_OK(processor->RunUntilIdle());
    EXPECT_EQ(Must(processor->Get({"in", 0}, "a")), std::nullopt);
    EXPECT_EQ(storage_->rebuilds, rebuilds + 1);
  }
}

TEST_P(Stores, AnotherAppsOrPartitionsIsRebuilt) {
  ASSERT_OK(log_.AlterTopic("in", {.partitions = 2}));
  Give(0, "a");
  Give(1, "b");
  CountAll("");
  std::swap(storage_->stores.at("state/0/in"), storage_->stores.at("state/1/in"));
  Give(0, "a b");
  CountAll("");
  EXPECT_EQ(Out(), "a1 b1 a2 b1");
  options_.group = "other";
  for (int run = 0; run < 2; ++run)
    EXPECT_ERROR(Start()->RunUntilIdle(), kInvalidState, "counters");
}

TEST_P(Stores, IsStampedOnlyOnceAPowerCutCannotTakeItsRecords) {
  ASSERT_OK(simulation_.Restart({.durability = Durability::kProcessKill}));
  remote_.before_sync = [&] { EXPECT_TRUE(storage_->stores.at("state/0/in").empty()); };
  CountAll("a a");
  remote_.before_sync = [] {};
  simulation_.PowerCut();
  ASSERT_OK(simulation_.Restart());
  CountAll("a");
  EXPECT_EQ(Out(), "a1 a2 a3");
  EXPECT_EQ(storage_->rebuilds, 0);
}

TEST_P(Stores, DamageThatAHandlerMeetsIsMendedAndBlamedOnNoRecord) {
  CountAll("a");
  std::string told;
  options_.on_retry = [&](const absl::Status& why) { told = MessageOf(why); };
  const auto processor = Start();
  ASSERT_OK(processor->RunUntilIdle());
  storage_->is_damaged = true;
  Give("a");
  ASSERT_OK(processor->RunUntilIdle());
  EXPECT_EQ(Out(), "a1 a2");
  EXPECT_THAT(told, testing::HasSubstr("being rebuilt"));
  EXPECT_EQ(WordsIn(log_, "dead"), "");
}

TEST_P(Stores, DamageThatGetMeetsIsMendedByTheRun) {
  CountAll("a");
  const auto processor = Start();
  ASSERT_OK(processor->RunUntilIdle());
  storage_->is_damaged = true;
  EXPECT_ERROR(processor->Get({"in", 0}, "a"), kUnavailable);
  ASSERT_OK(processor->RunUntilIdle());
  EXPECT_EQ(Must(processor->Get({"in", 0}, "a")), "1");
}

TEST_P(Stores, DiskThatNoRebuildMendsStopsTheRun) {
  CountAll("a");
  Give("a");
  storage_->never_reads = true;
  const auto processor = Start();
  EXPECT_ERROR(processor->RunUntilIdle(), kIo, "a bad block");
  storage_->never_reads = false;
  ASSERT_OK(processor->RunUntilIdle());

  storage_->is_full = true;
  std::string many;
  for (int i = 0; i < 5; ++i) many += std::string(1 << 20, static_cast<char>('k' + i)) + " ";
  Give(many);
  EXPECT_ERROR(processor->RunUntilIdle(), kDiskFull, "the store's disk");
  storage_->is_full = false;
  ASSERT_OK(processor->RunUntilIdle());
  EXPECT_EQ(Must(harness::ReadAll(log_, "out")).size(), 7U);
}

TEST_P(Stores, InboxMendsItsStoreForHandleAndForGet) {
  const auto open = [&] { return Must(Inbox::Open(remote_, {.name = "n", .storage = storage_})); };
  const auto put = [](Context& context) -> absl::StatusOr<std::string> {
    RETURN_IF_ERROR(context.Put("k", context.Get("k").value_or("") + "v"));
    return "done";
  };
  ASSERT_OK(open()->Handle("1", "", put));
  auto inbox = open();
  storage_->is_damaged = true;
  EXPECT_TRUE(Must(inbox->Handle("1", "", put)).duplicate);
  inbox.reset();
  inbox = open();
  storage_->is_damaged = true;
  EXPECT_EQ(Must(inbox->Get("k")), "v");
  EXPECT_EQ(storage_->rebuilds, 2);
}

TEST_P(Stores, RebalanceReadsOnlyThePartitionsThatArrive) {
  options_.storage = nullptr;
  ASSERT_OK(log_.AlterTopic("in", {.partitions = 2}));
  for (const int partition : {0, 1}) Give(partition, "a");
  const auto first = Start();
  ASSERT_OK(first->RunUntilIdle());
  options_.transactional_id = "two";
  auto second = Start();
  int reads = 0;
  remote_.before_new_consumer = [&] { ++reads; };
  for (const int partition : {0, 1}) Give(partition, "a");
  ASSERT_OK(first->RunUntilIdle());
  EXPECT_EQ(reads, 0);
  second.reset();
  ASSERT_OK(first->RunUntilIdle());
  EXPECT_EQ(reads, 1);
  EXPECT_EQ(Out(), "a1 a1 a2 a2");
}

TEST_P(Stores, IdleInputsStateKeepsUpWithAnothersUnread) {
  ASSERT_OK(log_.CreateTopic("idle"));
  options_.inputs = {"in", "idle"};
  CountAll("a b");
  const auto processor = Start();
  int reads = 0;
  remote_.before_new_consumer = [&] { ++reads; };
  ASSERT_OK(processor->RunUntilIdle());
  EXPECT_EQ(reads, GetParam() ? 0 : 2);  // Without a history, each looks for its landmark.
}

TEST_P(Stores, OneThatIsClosedAfterAPowerCutDoesNotKeepWhatTheLogLost) {
  ASSERT_OK(simulation_.Restart({.durability = Durability::kProcessKill}));
  Give("a");
  auto processor = Start();
  ASSERT_OK(processor->RunUntilIdle());
  simulation_.PowerCut();
  ASSERT_OK(simulation_.Restart());
  processor.reset();
  EXPECT_TRUE(storage_->stores.at("state/0/in").empty());
}

TEST_P(Stores, RecordsThatOthersWroteBetweenOursAreNotPassedOver) {
  auto processor = Start();
  ASSERT_OK(processor->RunUntilIdle());
  for (const char* word : {"a", "b", "c"}) {  // Before the first record, and twice after it.
    ASSERT_OK(log_.Append({"state", 0}, {{"in/" + std::string(word), "40"}}));
    Give(word == std::string("a") ? "a" : "x");
    ASSERT_OK(processor->RunUntilIdle());
  }
  processor.reset();
  CountAll("b c");
  EXPECT_EQ(Out(), "a41 x1 x2 b41 c41");
  EXPECT_EQ(storage_->rebuilds, 0);
}

TEST_P(Stores, InboxReportsAStoreThatCannotBeSaved) {
  const auto inbox = Must(Inbox::Open(remote_, {.name = "n", .storage = storage_}));
  storage_->is_full = true;
  const auto large = [](Context&) { return std::string(limits::kAnswerBytes, 'a'); };
  absl::Status status;
  for (int i = 0; i < 10; ++i) status.Update(inbox->Handle(std::to_string(i), "", large).status());
  EXPECT_ERROR(status, kDiskFull, "the store's disk");
  storage_->is_full = false;
  inbox->Handle("0", "", large).IgnoreError();
  EXPECT_TRUE(Must(inbox->Handle("0", "", large)).duplicate);
}

TEST(StateOnAStore, HoldsNothingForErasedKeysThatItNeverHad) {
  FakeStorage storage;
  stream::State state(Must(storage.Open("n")));
  state.Put(stream::PackedEntry({"/absent"}));
  EXPECT_OK(state.ForEachChange([](const auto&) { return absl::InternalError("a tombstone"); }));
  EXPECT_EQ(state.changes(), 0U);
}

TEST_P(Stores, TopicThatIsReplacedUnderARunIsNotStampedWithTheOldState) {
  auto processor = Start();
  Give("a b c");
  ASSERT_OK(processor->RunUntilIdle());
  ASSERT_OK(log_.DeleteTopic("state"));
  ASSERT_OK(log_.CreateTopic("state", {.compact = true}));
  for (const char* words : {"x", "y z", "x y z"}) {
    Give(words);
    ASSERT_OK(processor->RunUntilIdle());
  }
  processor.reset();
  CountAll("a");
  EXPECT_THAT(Out(), testing::EndsWith("z2 a1"));
}

TEST_P(Stores, SeedBeforeAPartitionsFirstRecordIsSeenAfterAFailedRunToo) {
  ASSERT_OK(log_.AlterTopic("in", {.partitions = 2}));
  const auto processor = Start();
  ASSERT_OK(processor->RunUntilIdle());
  simulation_.FailNext(Call::kCommitTransaction, Fault::kDiskFull);
  Give(0, "a");
  EXPECT_ERROR(processor->RunUntilIdle(), kDiskFull);
  ASSERT_OK(log_.Append({"state", 1}, {{"in/b", "40"}}));
  Give(1, "b");
  ASSERT_OK(processor->RunUntilIdle());
  EXPECT_THAT(Out(), testing::HasSubstr("b41"));
}

}  // namespace
}  // namespace oncelog::test
