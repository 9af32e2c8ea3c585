#include "oncelog/processor.h"

#include <map>
#include <set>
#include <thread>

#include "embedded/log_access.h"
#include "stream/counter.h"
#include "stream/remote.h"
#include "support/words.h"

namespace oncelog::test {
namespace {

using harness::Call;
using harness::Fault;
using harness::Feed;
using Table = std::map<std::string, std::string>;

class ProcessorTest : public testing::Test {
 protected:
  void SetUp() override {
    for (const char* topic : {"in", "out", "dead"}) ASSERT_OK(log_.CreateTopic(topic));
  }
  std::unique_ptr<Processor> Start(Processor::Handler handler = Count) {
    return Must(Processor::Create(log_, options_, std::move(handler)));
  }
  void Give(const std::string& words) { ASSERT_OK(Feed(log_, "in", Words(words))); }
  void Give(int partition, const std::string& words) {
    std::vector<harness::Message> messages = Words(words);
    for (harness::Message& message : messages) message.partition = partition;
    ASSERT_OK(Feed(log_, "in", messages));
  }
  std::string Out() { return WordsIn(log_, "out"); }
  Offset Committed() { return Must(log_.CommittedOffsets("counters"))[{"in", 0}]; }

  harness::Simulation simulation_;
  Log& log_ = simulation_.log();
  ProcessorOptions options_ = CounterOptions();
};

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

TEST_F(ProcessorTest, StopsAtAFailedRecordWithAllBeforeItCommitted) {
  Give("a a bad a");
  bool mended = false;
  const auto processor = Start([&](const StoredRecord& record, Context& context) {
    return mended && record.value == "bad" ? absl::OkStatus() : Count(record, context);
  });
  for (int run = 0; run < 2; ++run) {
    const absl::Status status = processor->RunUntilIdle();
    EXPECT_EQ(status, absl::DataLossError("at offset 2 of 'in' partition 0: a bad record"));
    EXPECT_EQ(Out(), "a1 a2");
    EXPECT_EQ(Committed(), 2);
    EXPECT_TRUE(log_.transactions().ListOpen().empty());
  }
  mended = true;
  ASSERT_OK(processor->RunUntilIdle());
  EXPECT_EQ(Out(), "a1 a2 a3");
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

TEST_F(ProcessorTest, HandlersErrorIsNotTakenForAnOutage) {
  Give("a");
  const auto fail = [](const StoredRecord&, Context&) {
    return MakeError(Error::kUnavailable, "theirs");
  };
  EXPECT_ERROR(Start(fail)->RunUntilIdle(), kUnavailable, "theirs");
}

TEST_F(ProcessorTest, OnErrorGetsPoisonAndRefusedRecordsWithoutTheirEffects) {
  std::vector<Error> errors;
  options_.on_error = [&](const StoredRecord& record, const absl::Status& why, Context& context) {
    errors.push_back(ErrorOf(why));
    return DeadLetter(record, why, context);
  };
  Give("a bad a b keyless a");
  ASSERT_OK(Start()->RunUntilIdle());
  EXPECT_EQ(Out(), "a1 a2 b1 a3");
  EXPECT_EQ(WordsIn(log_, "dead"), "bad keyless");
  EXPECT_EQ(errors.front(), Error::kOther);
  EXPECT_EQ(errors.back(), Error::kInvalidArgument);
}

TEST_F(ProcessorTest, RefusedRecordKeepsTheBlameAcrossAnAbort) {
  int handled = 0;
  options_.on_error = DeadLetter;
  Give("keyless");
  simulation_.FailNext(Call::kCommitTransaction, Fault::kTimeOut);
  const auto processor = Start([&](const StoredRecord& record, Context& context) {
    ++handled;
    return Count(record, context);
  });
  ASSERT_OK(processor->RunUntilIdle());
  EXPECT_EQ(WordsIn(log_, "dead"), "keyless");
  EXPECT_EQ(handled, 1);
}

TEST_F(ProcessorTest, StopsWhereOnErrorIsRefusedToo) {
  options_.on_error = DeadLetter;
  ASSERT_OK(log_.DeleteTopic("dead"));
  Give("a b keyless a");
  const auto processor = Start();
  EXPECT_ERROR(processor->RunUntilIdle(), kUnknownTopic, "at offset 2 of 'in'");
  EXPECT_EQ(Out(), "a1 b1");
  ASSERT_OK(log_.CreateTopic("dead"));
  ASSERT_OK(processor->RunUntilIdle());
  EXPECT_EQ(Out(), "a1 b1 a2");
  EXPECT_EQ(WordsIn(log_, "dead"), "keyless");
}

TEST_F(ProcessorTest, HandlersErrorStopsTheRunUnlessItMayBeTheRecordsFault) {
  options_.on_error = DeadLetter;
  Error error = Error::kNone;
  const auto processor =
      Start([&](const StoredRecord&, Context&) { return MakeError(error, "x"); });
  Give("a");
  for (const Error stopper : {Error::kUnknownTopic, Error::kUnavailable, Error::kIo,
                              Error::kInvalidState, Error::kTransactionAborted}) {
    error = stopper;
    EXPECT_EQ(ErrorOf(processor->RunUntilIdle()), stopper);
  }
  EXPECT_EQ(WordsIn(log_, "dead"), "");
  error = Error::kTooLarge;
  ASSERT_OK(processor->RunUntilIdle());
  EXPECT_EQ(WordsIn(log_, "dead"), "a");
}

TEST_F(ProcessorTest, MissingStateTopicOptionIsNoRecordsFault) {
  options_.on_error = DeadLetter;
  options_.state_topic = "";
  Give("a");
  const auto reword = [](const StoredRecord& record, Context& context) {
    return Count(record, context).ok() ? absl::OkStatus() : absl::InternalError("cannot count");
  };
  EXPECT_ERROR(Start(reword)->RunUntilIdle(), kInvalidState, "state_topic");
  EXPECT_EQ(WordsIn(log_, "dead"), "");
}

TEST_F(ProcessorTest, CopiesWhatTheHandlerSends) {
  Give("a");
  const std::string large(5000, 'v');
  const auto handler = [&](const StoredRecord&, Context& context) {
    std::string bytes = large;
    const std::vector<Header> headers = {{"h", bytes}, {"null"}};
    RETURN_IF_ERROR(context.Send("out", 0, {bytes, std::nullopt, headers, Timestamp(Duration(7))}));
    bytes.assign(bytes.size(), '?');
    return context.Send("out", {.key = ""});
  };
  ASSERT_OK(Start(handler)->RunUntilIdle());
  std::vector<harness::Message> wanted = {{large, std::nullopt}, {"", ""}};
  wanted[0].headers = {{"h", large}, {"null", std::nullopt}};
  const auto sent = Must(harness::ReadAll(log_, "out"));
  ASSERT_EQ(sent, wanted);
  EXPECT_EQ(sent[0].timestamp, Timestamp(Duration(7)));
}

TEST_F(ProcessorTest, NewInstanceFencesTheOld) {
  const auto old = Start();
  const auto fresh = Start();
  Give("a");
  EXPECT_ERROR(old->RunUntilIdle(), kFenced);
  ASSERT_OK(fresh->RunUntilIdle());
  EXPECT_EQ(Out(), "a1");
}

TEST_F(ProcessorTest, SkipsAbortedInputAndWaitsOnlySoLongForAnOpenTransaction) {
  const auto producer = Must(log_.NewProducer({.transactional_id = "source"}));
  ASSERT_OK(producer->InitTransactions());
  const auto send = [&](const char* word) {
    ASSERT_OK(producer->BeginTransaction());
    ASSERT_OK(producer->Send("in", {.value = word}));
    ASSERT_OK(producer->Flush());
  };
  send("aborted");
  ASSERT_OK(producer->AbortTransaction());
  send("a");
  const auto processor = Start();
  ASSERT_OK(processor->RunUntilIdle());
  EXPECT_EQ(Out(), "");
  ASSERT_OK(producer->CommitTransaction());
  ASSERT_OK(processor->RunUntilIdle());
  EXPECT_EQ(Out(), "a1");
  EXPECT_EQ(Committed(), Must(log_.WatermarksOf({"in", 0})).end);
}

TEST_F(ProcessorTest, SlowHandlerGetsSmallerTransactions) {
  std::chrono::seconds time_a_record(25);
  const auto processor = Start([&](const StoredRecord& record, Context& context) {
    simulation_.Advance(time_a_record);
    return Count(record, context);
  });
  Give("a a a a a a");
  ASSERT_OK(processor->RunUntilIdle());
  EXPECT_EQ(Out(), "a1 a2 a3 a4 a5 a6");
  time_a_record *= 3;
  Give("a");
  EXPECT_ERROR(processor->RunUntilIdle(), kTransactionAborted, "raise the timeouts");
}

TEST_F(ProcessorTest, ReportsAFullLogAndBlamesNoRecordForIt) {
  Give("a");
  options_.on_error = DeadLetter;
  ASSERT_OK(simulation_.Restart({.segment_bytes = 64 << 10, .max_bytes = 64 << 10}));
  const auto flood = [](const StoredRecord&, Context& context) {
    for (int i = 0; i < 4; ++i) {
      RETURN_IF_ERROR(context.Send("out", {.value = std::string(70'000, 'v')}));
    }
    return absl::OkStatus();
  };
  EXPECT_ERROR(Start(flood)->RunUntilIdle(), kDiskFull);
  EXPECT_EQ(WordsIn(log_, "dead"), "");
  EXPECT_EQ(Committed(), 0);
}

TEST_F(ProcessorTest, ReportsAFailedDiskEachTime) {
  Give("a");
  const auto processor = Start();
  simulation_.FailNext(Call::kCommitTransaction, Fault::kDiskError);
  EXPECT_ERROR(processor->RunUntilIdle(), kIo);
  EXPECT_ERROR(processor->RunUntilIdle(), kIo);
}

TEST_F(ProcessorTest, StopEndsOneRunAfterThePolledRecords) {
  options_.max_records_per_transaction = 2;
  Give("a b c");
  std::unique_ptr<Processor> processor = Start([&](const StoredRecord& record, Context& context) {
    if (record.value == "a") processor->Stop();
    return Count(record, context);
  });
  ASSERT_OK(processor->Run());
  EXPECT_EQ(Out(), "a1 b1");
  ASSERT_OK(processor->RunUntilIdle());
  EXPECT_EQ(Out(), "a1 b1 c1");
}

TEST_F(ProcessorTest, RefusesOptionsThatCannotWork) {
  const auto refusal = [&](void (*change)(ProcessorOptions&)) {
    ProcessorOptions options = options_;
    change(options);
    return Processor::Create(log_, options, Count).status();
  };
  EXPECT_ERROR(refusal([](auto& o) { o.group = ""; }), kInvalidArgument, "group");
  EXPECT_ERROR(refusal([](auto& o) { o.transactional_id = ""; }), kInvalidArgument, "id");
  EXPECT_ERROR(refusal([](auto& o) { o.inputs = {}; }), kInvalidArgument, "inputs");
  EXPECT_ERROR(refusal([](auto& o) { o.inputs = {"no"}; }), kUnknownTopic, "'no'");
  EXPECT_ERROR(refusal([](auto& o) { o.state_topic = "in"; }), kInvalidArgument, "its inputs");
  EXPECT_ERROR(refusal([](auto& o) { o.state_topic = "out"; }), kInvalidArgument, "compacted");
  EXPECT_ERROR(refusal([](auto& o) { o.max_records_per_transaction = 0; }), kInvalidArgument);
  EXPECT_ERROR(Processor::Create(log_, options_, nullptr), kInvalidArgument, "handler");
  options_.state_topic = "";
  Give("a");
  EXPECT_ERROR(Start()->RunUntilIdle(), kInvalidState, "state_topic");
}

TEST(ProcessorThreads, InstancesThatComeAndGoCountEachRecordOnce) {
  constexpr int kRounds = 40;  // Each may abort `steady` once, which gives up at 50 in a row.
  const auto log = Must(Log::OpenInMemory());
  ASSERT_OK(log->CreateTopic("in", {.partitions = 4}));
  ASSERT_OK(log->CreateTopic("out"));
  ProcessorOptions options = CounterOptions();
  options.max_records_per_transaction = 3;
  const auto steady = Must(Processor::Create(*log, options, Count));
  std::thread running([&] { EXPECT_OK(steady->Run()); });
  options.transactional_id = "visitor";
  for (int round = 0; round < kRounds; ++round) {
    EXPECT_OK(Feed(*log, "in", Words("a b c d e f g h")));
    EXPECT_OK(Must(Processor::Create(*log, options, Count))->RunUntilIdle());
  }
  steady->Stop();
  running.join();
  ASSERT_OK(steady->RunUntilIdle());
  std::map<std::string, int> counts;
  for (const harness::Message& message : Must(harness::ReadAll(*log, "out"))) {
    ASSERT_EQ(message.value, *message.key + std::to_string(++counts[*message.key]));
  }
  EXPECT_EQ(counts.size(), 8U);
  for (const auto& [word, count] : counts) EXPECT_EQ(count, kRounds) << word;
}

}  // namespace
}  // namespace oncelog::test
