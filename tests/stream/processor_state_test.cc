// A Processor's state: how it is committed, restored and moved with its partition.
#include <map>

#include "embedded/log_access.h"
#include "stream/processor_fixture.h"
#include "stream/remote.h"

namespace oncelog::test {
namespace {

using Table = std::map<std::string, std::string>;

TEST_F(ProcessorTest, CommitsOutputStateAndOffsetsTogether) {
  Give("a b a !b c !c c");
  ASSERT_OK(Start()->RunUntilIdle());
  EXPECT_EQ(Out(), "a1 b1 a2 c1 c1");
  EXPECT_EQ(WordsIn(log_, "state"), "2 1");  // One record a key, and none for b.
  EXPECT_EQ(Must(harness::ReadTable(log_, "state")), (Table{{"in/a", "2"}, {"in/c", "1"}}));
  EXPECT_EQ(Committed(), 7);
  EXPECT_EQ(Must(log_.Stats()).commits, 1);
}

TEST_F(ProcessorTest, RestoresStateAfterAPowerCutAndCompaction) {
  options_.max_records_per_transaction = 1;
  Give("a b a !b");
  ASSERT_OK(Start()->RunUntilIdle());
  simulation_.Advance(std::chrono::days(2));
  ASSERT_OK(log_.Clean());
  simulation_.PowerCut();
  ASSERT_OK(simulation_.Restart());
  Give("a b");
  ASSERT_OK(Start()->RunUntilIdle());
  EXPECT_EQ(Out(), "a1 b1 a2 a3 b1");
}

TEST_F(ProcessorTest, RollsStateBackWithAnAbort) {
  int retries = 0;
  options_.on_retry = [&](const absl::Status&) { ++retries; };
  const auto processor = Start();
  Give("a b");
  ASSERT_OK(processor->RunUntilIdle());
  Give("b !b a c");
  simulation_.FailNext(Call::kCommitTransaction, Fault::kTimeOut);
  ASSERT_OK(processor->RunUntilIdle());
  EXPECT_EQ(Out(), "a1 b1 b2 a2 c1");
  EXPECT_EQ(retries, 1);
}

TEST_F(ProcessorTest, KeepsTheStateOfACommitThatWasInDoubtWhenItStopped) {
  std::unique_ptr<Processor> processor;
  options_.on_retry = [&](const absl::Status&) { processor->Stop(); };
  processor = Start();
  Give("a");
  simulation_.FailNext(Call::kCommitTransaction, Fault::kLoseAck);
  simulation_.FailNext(Call::kCommitTransaction, Fault::kLoseAck);
  EXPECT_ERROR(processor->RunUntilIdle(), kOutcomeUnknown);
  Give("a");
  ASSERT_OK(processor->RunUntilIdle());
  EXPECT_EQ(Out(), "a1 a2");
}

TEST_F(ProcessorTest, EachInputPartitionHasItsOwnState) {
  ASSERT_OK(log_.AlterTopic("in", {.partitions = 2}));
  ASSERT_OK(Feed(log_, "more", Words("a a a")));
  options_.inputs = {"in", "more"};
  Give(0, "a");
  Give(1, "a a");
  ASSERT_OK(Start()->RunUntilIdle());
  Give(0, "a");
  ASSERT_OK(Start()->RunUntilIdle());
  EXPECT_EQ(Out(), "a1 a1 a2 a1 a2 a3 a2");
}

TEST_F(ProcessorTest, StateFollowsItsPartitionThereAndBack) {
  ASSERT_OK(log_.AlterTopic("in", {.partitions = 2}));
  const auto round = [&](std::initializer_list<Processor*> processors) {
    Give(0, "a");
    Give(1, "b");
    for (Processor* processor : processors) ASSERT_OK(processor->RunUntilIdle());
  };
  const auto first = Start();
  round({first.get()});
  options_.transactional_id = "two";
  int by_second = 0;
  auto second = Start([&](const StoredRecord& record, Context& context) {
    ++by_second;
    return Count(record, context);
  });
  round({first.get(), second.get()});
  second.reset();
  round({first.get()});
  EXPECT_EQ(by_second, 1);
  std::multiset<std::string> counts;
  for (const auto& message : Must(harness::ReadAll(log_, "out"))) counts.insert(*message.value);
  EXPECT_EQ(counts, (std::multiset<std::string>{"a1", "a2", "a3", "b1", "b2", "b3"}));
}

TEST_F(ProcessorTest, TakesOnPartitionsThatAreAddedLater) {
  const auto processor = Start();
  ASSERT_OK(processor->RunUntilIdle());
  ASSERT_OK(log_.AlterTopic("in", {.partitions = 3}));
  Give(2, "a a");
  ASSERT_OK(processor->RunUntilIdle());
  EXPECT_EQ(Out(), "a1 a2");
  EXPECT_EQ(Must(log_.ListTopics())["state"].partitions, 3);
}

TEST_F(ProcessorTest, RefusesAKeyThatMovesIntoAPartitionThatItKeeps) {
  std::string word = "a";
  while (PartitionFor(word, 2) != 1 || PartitionFor(word, 3) != 0) word += 'a';
  ASSERT_OK(log_.AlterTopic("in", {.partitions = 2}));
  const auto first = Start();
  options_.transactional_id = "two";
  const auto second = Start();  // It has partition 0 throughout, and so hears of no rebalance.
  Give(word);
  for (Processor* processor : {first.get(), second.get()}) ASSERT_OK(processor->RunUntilIdle());
  ASSERT_OK(log_.AlterTopic("in", {.partitions = 3}));
  Give(word);
  for (Processor* processor : {first.get(), second.get()}) {
    EXPECT_ERROR(processor->RunUntilIdle(), kInvalidState, "grown to 3 partitions");
  }
  EXPECT_EQ(Out(), word + "1");

  ASSERT_OK(log_.AlterTopic("state", {.partitions = 3, .compact = true}));
  const std::string key = "in/" + word;
  ASSERT_OK(log_.Append({"state", 0}, {{key, "1"}}));
  ASSERT_OK(log_.Append({"state", 1}, {{key, std::nullopt}}));
  for (Processor* processor : {first.get(), second.get()}) ASSERT_OK(processor->RunUntilIdle());
  EXPECT_EQ(Out(), word + "1 " + word + "2");
}

TEST_F(ProcessorTest, UpgradeMayAddAWiderInput) {
  Give("a");
  ASSERT_OK(Start()->RunUntilIdle());
  ASSERT_OK(Feed(log_, "more", Words("b"), {.partitions = 3}));
  options_.inputs = {"in", "more"};
  options_.transactional_id = "upgraded";
  Give("a");
  ASSERT_OK(Start()->RunUntilIdle());
  EXPECT_EQ(Out(), "a1 a2 b1");
}

TEST_F(ProcessorTest, StateTopicThatAnotherInstanceHasJustWidenedIsNotOutgrown) {
  Give("a");
  ASSERT_OK(Start()->RunUntilIdle());
  ASSERT_OK(log_.CreateTopic("more", {.partitions = 3}));
  options_.inputs = {"in", "more"};
  Remote remote(log_);
  const auto slow = Must(Processor::Create(remote, options_, Count));
  options_.transactional_id = "quick";
  bool overtaken = false;
  remote.before_new_consumer = [&] {
    if (std::exchange(overtaken, true)) return;
    EXPECT_OK(log_.Append({"more", 0}, {{.value = "b"}}));
    EXPECT_OK(Start()->RunUntilIdle());
  };
  EXPECT_OK(slow->RunUntilIdle());
  EXPECT_EQ(Out(), "a1 b1");
}

TEST_F(ProcessorTest, StateSurvivesAResetAndCanBeHandedToAnotherGroup) {
  Give("a");
  ASSERT_OK(Start()->RunUntilIdle());
  ASSERT_OK(log_.DeleteGroup("counters"));
  ASSERT_OK(Start()->RunUntilIdle());
  options_.group = "renamed";
  EXPECT_ERROR(Start()->RunUntilIdle(), kInvalidState, "group 'counters'");
  ASSERT_OK(log_.Append({"state", 0}, {{"in/a", "2"}}));
  ASSERT_OK(Start()->RunUntilIdle());
  EXPECT_EQ(Out(), "a1 a2 a3");
}

TEST_F(ProcessorTest, DoesNotReplaceAStateTopicThatIsDeletedUnderIt) {
  const auto processor = Start();
  ASSERT_OK(log_.DeleteTopic("state"));
  Give("a");
  EXPECT_ERROR(processor->RunUntilIdle(), kUnknownTopic, "'state' was deleted");
}

// The restore then finds the state from after the record, which the handler takes for a repeat.
TEST_F(ProcessorTest, RecordThatAnotherInstanceDidDuringTheRestoreDoesNotStopTheRun) {
  bool by_refused_send = false;
  const auto pay_once = [&](const StoredRecord& record, Context& context) {
    if (context.Get(*record.value)) {
      return by_refused_send ? context.Send("no-such-topic", record)
                             : absl::AlreadyExistsError("paid before");
    }
    RETURN_IF_ERROR(context.Put(*record.value, "paid"));
    return context.Send("out", record);
  };
  const auto overtake = [&](const std::string& taken, const std::string& later) {
    Give(taken);
    Remote remote(log_);
    options_.transactional_id = "slow";
    const auto slow = Must(Processor::Create(remote, options_, pay_once));
    options_.transactional_id = "quick";
    bool overtaken = false;
    remote.before_new_consumer = [&] {
      if (std::exchange(overtaken, true)) return;
      internal::LogAccess::EvictMembers(log_);
      EXPECT_OK(Start(pay_once)->RunUntilIdle());
      Give(later);
    };
    EXPECT_OK(slow->RunUntilIdle());
  };
  Give("a");
  ASSERT_OK(Start(pay_once)->RunUntilIdle());
  overtake("b", "c");
  by_refused_send = true;
  overtake("d", "e");
  EXPECT_EQ(Out(), "a b c d e");
}

}  // namespace
}  // namespace oncelog::test
