// Time in a Processor: lifetimes and timers, on the wall clock and on the records'.
#include <chrono>
#include <map>
#include <sstream>

#include "embedded/log_access.h"
#include "stream/processor_fixture.h"

namespace oncelog::test {
namespace {

using std::chrono::seconds;

class Timers : public ProcessorTest {
 protected:
  void SetUp() override {
    ProcessorTest::SetUp();
    options_.on_timer = [this](std::string_view name, Timestamp at, Context& context) {
      EXPECT_GE(context.Now(), at);
      RETURN_IF_ERROR(
          context.Send("out", {.value = "!" + std::string(name) + context.Get(name).value_or("")}));
      return on_timer_(name, context);
    };
  }

  // A record is "COMMAND NAME SECONDS".
  static absl::Status Obey(const StoredRecord& record, Context& context) {
    std::istringstream words{std::string(*record.value)};
    std::string command;
    std::string name;
    int count = 0;
    words >> command >> name >> count;
    if (command == "set") return context.SetTimer(name, context.Now() + seconds(count));
    if (command == "cancel") return context.CancelTimer(name);
    if (command == "keep") return context.PutFor(name, "+", seconds(count));
    if (command == "put") return context.Put(name, "+");
    if (command == "get")
      return context.Send("out", {.value = name + context.Get(name).value_or("-")});
    if (command == "now") {
      return context.Send("out",
                          {.value = std::to_string((context.Now() - Timestamp()) / seconds(1))});
    }
    RETURN_IF_ERROR(context.SetTimer(name, context.Now()));
    return absl::DataLossError("a bad record");
  }

  void Tell(const std::vector<std::string>& commands, int second = 0, int partition = 0) {
    for (const std::string& command : commands) {
      ASSERT_OK(log_.Append({"in", partition},
                            {{.value = command, .timestamp = Timestamp(seconds(second))}}));
    }
  }
  void RunOnce() { ASSERT_OK(Start(Obey)->RunUntilIdle()); }
  std::size_t KeysInTopic() { return Must(harness::ReadTable(log_, "state")).size(); }

  std::function<absl::Status(std::string_view, Context&)> on_timer_ = [](auto, Context&) {
    return absl::OkStatus();
  };
};

TEST_F(Timers, FireOnceInOrderInAnIdlePartitionAfterARestart) {
  Tell({"set b 20", "set a 20", "set c 10", "set moved 5", "set moved 90", "set gone 5",
        "cancel gone", "cancel never"});
  RunOnce();
  EXPECT_EQ(Out(), "");
  simulation_.Advance(seconds(20));
  simulation_.PowerCut();
  ASSERT_OK(simulation_.Restart());
  RunOnce();
  RunOnce();
  EXPECT_EQ(Out(), "!c !a !b");
  simulation_.Advance(seconds(70));
  RunOnce();
  EXPECT_EQ(Out(), "!c !a !b !moved");
  EXPECT_EQ(KeysInTopic(), 0U);
  EXPECT_EQ(Committed(), 8);
}

TEST_F(Timers, RunWakesForATimerOnTime) {
  Tell({"set a 7"});
  const Timestamp start = simulation_.WallTime();
  const auto processor = Start(Obey);
  on_timer_ = [&](auto, Context& context) {
    EXPECT_EQ(context.Now(), start + seconds(7));
    processor->Stop();
    return absl::OkStatus();
  };
  ASSERT_OK(processor->Run());
  EXPECT_EQ(Out(), "!a");
}

TEST_F(Timers, OneThatIsDueAlreadyComesBeforeTheNextRecord) {
  for (const TimeSource time : {TimeSource::kWallClock, TimeSource::kRecords}) {
    options_.time = time;
    Tell({"set a 0", "get x", "set b -5"});
    RunOnce();
  }
  EXPECT_EQ(Out(), "!a x- !b !a x- !b");
}

TEST_F(Timers, RollBackWithTheirRecordAndTheirTransaction) {
  options_.on_error = DeadLetter;
  Tell({"bad a", "set b 1"});
  const auto processor = Start(Obey);
  ASSERT_OK(processor->RunUntilIdle());
  simulation_.Advance(seconds(1));
  simulation_.FailNext(Call::kCommitTransaction, Fault::kTimeOut);
  ASSERT_OK(processor->RunUntilIdle());
  EXPECT_EQ(simulation_.PendingFaults(), 0);
  EXPECT_EQ(Out(), "!b");
}

TEST_F(Timers, ErrorOrRefusedSendStopsTheRunAndLeavesTheTimerSet) {
  options_.on_error = DeadLetter;
  Tell({"set a 1", "set b 2", "set c 3"});
  const auto processor = Start(Obey);
  ASSERT_OK(processor->RunUntilIdle());
  simulation_.Advance(seconds(3));
  on_timer_ = [](auto name, Context&) {
    return name == "b" ? absl::DataLossError("not now") : absl::OkStatus();
  };
  EXPECT_ERROR(processor->RunUntilIdle(), kOther, "at the timer 'b' of 'in' partition 0: not now");
  EXPECT_EQ(Out(), "!a");
  on_timer_ = [](auto name, Context& context) {
    return name == "c" ? context.Send("state", {}) : absl::OkStatus();
  };
  EXPECT_ERROR(processor->RunUntilIdle(), kInvalidArgument, "at the timer 'c'");
  on_timer_ = [](auto, Context&) { return absl::OkStatus(); };
  ASSERT_OK(processor->RunUntilIdle());
  EXPECT_EQ(Out(), "!a !b !c");
  EXPECT_EQ(WordsIn(log_, "dead"), "");
}

TEST_F(Timers, NeedOnTimerToBeSetAndToFire) {
  Tell({"set a 1"});
  RunOnce();
  options_.on_timer = nullptr;
  options_.on_error = DeadLetter;
  Tell({"set b 1"});
  EXPECT_ERROR(Start(Obey)->RunUntilIdle(), kInvalidState, "on_timer");
  simulation_.Advance(seconds(1));
  EXPECT_ERROR(Start(Obey)->RunUntilIdle(), kInvalidState, "the timer 'a'");
}

// Its offsets have not changed, and only they can show that it has lost the partition.
TEST_F(Timers, InstanceThatLostAnIdlePartitionCannotFireItsTimerToo) {
  Tell({"set a 1"});
  const auto stalled = Start(Obey);
  ASSERT_OK(stalled->RunUntilIdle());
  simulation_.Advance(seconds(1));
  options_.transactional_id = "two";
  bool overtaken = false;
  on_timer_ = [&](auto, Context&) {
    if (std::exchange(overtaken, true)) return absl::OkStatus();
    internal::LogAccess::EvictMembers(log_);
    return Start(Obey)->RunUntilIdle();
  };
  ASSERT_OK(stalled->RunUntilIdle());
  EXPECT_TRUE(overtaken);
  EXPECT_EQ(Out(), "!a");
}

TEST_F(Timers, MoveWithTheirPartition) {
  ASSERT_OK(log_.AlterTopic("in", {.partitions = 2}));
  Tell({"set a 1"}, 0, 0);
  Tell({"set a 1"}, 0, 1);
  const auto first = Start(Obey);
  ASSERT_OK(first->RunUntilIdle());
  options_.transactional_id = "two";
  const auto second = Start(Obey);
  simulation_.Advance(seconds(1));
  ASSERT_OK(first->RunUntilIdle());
  EXPECT_EQ(Out(), "!a");
  ASSERT_OK(second->RunUntilIdle());
  EXPECT_EQ(Out(), "!a !a");
}

TEST_F(Timers, ManyAreSplitIntoTransactionsAndEndlessOnesCanBeStopped) {
  options_.max_records_per_transaction = 2;
  Tell({"set a 0", "get x"});
  const auto processor = Start(Obey);
  int fired = 0;
  on_timer_ = [&](auto name, Context& context) {
    if (++fired == 5) processor->Stop();
    return fired < 9 ? context.SetTimer(name, context.Now()) : absl::OkStatus();
  };
  ASSERT_OK(processor->Run());
  EXPECT_EQ(Out(), "!a !a !a !a !a");
  EXPECT_EQ(Committed(), 1);
  ASSERT_OK(processor->RunUntilIdle());
  EXPECT_EQ(Out(), "!a !a !a !a !a !a !a !a !a x-");
}

TEST_F(Timers, KeyIsGoneAfterItsLifetimeUnlessPutAgain) {
  Tell({"keep a 10", "keep b 10", "put b", "keep c 10", "keep c 11", "put d", "keep d 0"});
  const auto processor = Start(Obey);
  ASSERT_OK(processor->RunUntilIdle());
  simulation_.Advance(seconds(10) - Duration(1));
  EXPECT_EQ(Must(processor->Get({"in", 0}, "a")), "+");
  simulation_.Advance(Duration(1));
  EXPECT_EQ(Must(processor->Get({"in", 0}, "a")), std::nullopt);
  Tell({"get a", "get b", "get c", "get d"});
  ASSERT_OK(processor->RunUntilIdle());
  EXPECT_EQ(Out(), "a- b+ c+ d-");
  simulation_.Advance(seconds(1));
  RunOnce();
  EXPECT_EQ(Must(harness::ReadTable(log_, "state")),
            (std::map<std::string, std::string>{{"in/b", "+"}}));
}

TEST_F(Timers, OnRecordTimeWhatIsDueComesBeforeTheRecordAndSeesItsOwnTime) {
  options_.time = TimeSource::kRecords;
  Tell({"keep a 20", "keep b 20", "set a 10", "set b 30", "set later 1000"}, 100);
  RunOnce();
  simulation_.Advance(std::chrono::days(2));
  RunOnce();
  EXPECT_EQ(Out(), "");
  Tell({"get a", "now"}, 500);
  RunOnce();
  Tell({"now"}, 200);
  RunOnce();
  EXPECT_EQ(Out(), "!a+ !b a- 500 500");
}

TEST_F(Timers, RecordFromTheFutureFailsAndMovesNoClock) {
  options_.time = TimeSource::kRecords;
  Tell({"keep a 20"}, 100);
  const Timestamp limit = simulation_.WallTime() + options_.max_time_ahead;
  ASSERT_OK(log_.Append({"in", 0}, {{.value = "now", .timestamp = limit + Duration(1)}}));
  Tell({"get a"}, 110);
  EXPECT_ERROR(Start(Obey)->RunUntilIdle(), kInvalidArgument, "max_time_ahead");
  options_.on_error = DeadLetter;
  RunOnce();
  ASSERT_OK(log_.Append({"in", 0}, {{.value = "get a", .timestamp = limit}}));
  RunOnce();
  EXPECT_EQ(Out(), "a+ a-");
  EXPECT_EQ(WordsIn(log_, "dead"), "now");
}

TEST_F(Timers, SeededEntryWithoutItsTimeIsRefusedUntilItIsReplaced) {
  RunOnce();
  ASSERT_OK(log_.Append({"state", 0}, {{"in@a", "", {{"oncelog.due", "soon"}}}}));
  EXPECT_ERROR(Start(Obey)->RunUntilIdle(), kInvalidState, "'in@a'");
  ASSERT_OK(log_.Append({"state", 0}, {{"in@a", "", {{"oncelog.due", "5"}}}}));
  RunOnce();
  EXPECT_EQ(Out(), "!a");
}

TEST_F(Timers, OverdueOneComesBeforeTheNextRecordWhileTimePasses) {
  Tell({"set a 0", "get x", "set b 0", "get y"});
  const auto slowly = [&](const StoredRecord& record, Context& context) {
    simulation_.Advance(Duration(2));
    return Obey(record, context);
  };
  ASSERT_OK(Start(slowly)->RunUntilIdle());
  EXPECT_EQ(Out(), "!a x- !b y-");
}

TEST_F(Timers, ThoseThatKeepFallingDueLetRecordsThrough) {
  options_.max_records_per_transaction = 1;
  Tell({"set a 0", "get x", "get y"});
  int fired = 0;
  on_timer_ = [&](auto name, Context& context) {
    const Timestamp next = context.Now() + Duration(5);
    simulation_.Advance(Duration(6));
    return ++fired < 100 ? context.SetTimer(name, next) : absl::OkStatus();
  };
  RunOnce();
  EXPECT_THAT(Out(), testing::StartsWith("!a !a x- !a !a y-"));
}

}  // namespace
}  // namespace oncelog::test
