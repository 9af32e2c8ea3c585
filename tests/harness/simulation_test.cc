#include <algorithm>
#include <filesystem>
#include <set>

#include "support/words.h"

namespace oncelog::test {
namespace {

using harness::Call;
using harness::DiskCall;
using harness::Fault;
using harness::Feed;
using harness::Simulation;
using namespace std::chrono_literals;

class SimulationTest : public testing::Test {
 protected:
  void SetUp() override { ASSERT_OK(log_.CreateTopic("t")); }

  absl::Status Append(std::string_view value) {
    return log_.Append({"t", 0}, {{.value = value}}).status();
  }
  std::unique_ptr<Producer> Sending(std::string_view value) {
    auto producer = Must(log_.NewProducer({.transactional_id = "id"}));
    EXPECT_OK(producer->InitTransactions());
    EXPECT_OK(producer->BeginTransaction());
    EXPECT_OK(producer->Send("t", {.value = value}));
    return producer;
  }

  Simulation simulation_;
  Log& log_ = simulation_.log();
};

TEST_F(SimulationTest, EachFaultAtACommitHasItsErrorAndItsOutcome) {
  const struct {
    Fault fault;
    Error error;
    bool committed;
  } cases[] = {{Fault::kLoseRequest, Error::kOutcomeUnknown, false},
               {Fault::kLoseAck, Error::kOutcomeUnknown, true},
               {Fault::kTimeOut, Error::kTransactionAborted, false},
               {Fault::kFence, Error::kFenced, false},
               {Fault::kDiskFull, Error::kDiskFull, false},
               {Fault::kKill, Error::kClosed, false},
               {Fault::kPowerCut, Error::kClosed, false},
               {Fault::kKillAfter, Error::kClosed, true},
               {Fault::kRebalance, Error::kNone, true},
               {Fault::kZombie, Error::kFenced, false}};
  for (const auto& [fault, error, committed] : cases) {
    const std::string name = testing::PrintToString(fault);
    const auto producer = Sending(name);
    simulation_.FailNext(Call::kCommitTransaction, fault);
    EXPECT_EQ(ErrorOf(producer->CommitTransaction()), error) << name;
    ASSERT_OK(simulation_.Restart());
    EXPECT_EQ(WordsIn(log_, "t").ends_with(name), committed) << name;
  }
}

TEST_F(SimulationTest, ASlowStartFencesJustAfterTheCall) {
  const auto producer = Sending("a");
  simulation_.FailNext(Call::kCommitTransaction, Fault::kSlowStart);
  EXPECT_OK(producer->CommitTransaction());
  EXPECT_ERROR(producer->BeginTransaction(), kFenced);
  EXPECT_EQ(WordsIn(log_, "t"), "a");
}

TEST_F(SimulationTest, AbortedInputShowsOnlyToAnUncommittedRead) {
  ASSERT_OK(Append("a"));
  ASSERT_OK(Append("b"));
  simulation_.FailNext(Call::kPoll, Fault::kAbortedInput);
  simulation_.FailNext(Call::kAppend, Fault::kKill);  // The copies do not set it off.
  Records records;
  ASSERT_OK(log_.Read({"t", 0}, 0, records, {.isolation = Isolation::kReadUncommitted}));
  std::string values;
  for (const StoredRecord& record : records) values += record.value.value_or("");
  EXPECT_EQ(values, "abba");
  EXPECT_EQ(WordsIn(log_, "t"), "a b");
}

TEST_F(SimulationTest, AStallFencesJustAfterTheCallToo) {
  const auto producer = Sending("a");
  simulation_.FailNext(Call::kCommitTransaction, Fault::kStall);
  EXPECT_OK(producer->CommitTransaction());
  EXPECT_ERROR(producer->BeginTransaction(), kFenced);
}

TEST_F(SimulationTest, APollIsShortOrEmptyOnCueAndLosesNothing) {
  ASSERT_OK(harness::Feed(log_, "t", Words("a b c")));
  const auto consumer = Must(log_.NewConsumer());
  ASSERT_OK(consumer->Assign({{"t", 0}}));
  simulation_.FailNext(Call::kPoll, Fault::kEmptyPoll);
  simulation_.FailNext(Call::kPoll, Fault::kShortPoll);
  Records records;
  for (const std::size_t size : {0, 1, 2}) {
    EXPECT_FALSE(Must(consumer->AtEnd()));
    ASSERT_OK(consumer->Poll(1s, records));
    EXPECT_EQ(records.size(), size);
  }
}

TEST_F(SimulationTest, FaultsWaitForTheirOwnKindOfCallAndStrikeInTurn) {
  TransactionManager& transactions = log_.transactions();
  const ProducerIdentity producer = Must(transactions.Init("id"));
  for (const Call call : {Call::kPoll, Call::kAbortTransaction, Call::kPrepareTransaction,
                          Call::kCommitOffsets, Call::kAppend, Call::kBeginTransaction}) {
    simulation_.FailNext(call, Fault::kDiskFull);
  }
  simulation_.FailNext(Call::kAppend, Fault::kLoseRequest);
  EXPECT_EQ(simulation_.PendingFaults(), 7);
  EXPECT_ERROR(transactions.Begin(producer), kDiskFull);
  const TransactionId id = Must(transactions.Begin(producer));
  EXPECT_ERROR(Append("a"), kDiskFull);
  EXPECT_ERROR(Append("b"), kOutcomeUnknown);
  EXPECT_OK(Append("c"));
  EXPECT_ERROR(transactions.AddOffsets(id, "group", {{{"t", 0}, 1}}), kDiskFull);
  EXPECT_ERROR(transactions.Prepare(id), kDiskFull);
  EXPECT_ERROR(transactions.Abort(id), kDiskFull);
  Records records;
  EXPECT_ERROR(log_.Read({"t", 0}, 0, records), kDiskFull);
  EXPECT_EQ(simulation_.PendingFaults(), 0);
  EXPECT_EQ(WordsIn(log_, "t"), "c");
}

TEST_F(SimulationTest, FenceAtAFirstBeginStrikesItsCallerAlone) {
  const auto bystander = Sending("a");
  const ProducerIdentity producer = Must(log_.transactions().Init("other"));
  simulation_.FailNext(Call::kBeginTransaction, Fault::kFence);
  EXPECT_ERROR(log_.transactions().Begin(producer), kFenced);
  EXPECT_OK(bystander->CommitTransaction());
}

TEST_F(SimulationTest, RebalanceTakesAMembersPartitions) {
  ASSERT_OK(Append("a"));
  const auto consumer = Must(log_.NewConsumer({.group = "g"}));
  ASSERT_OK(consumer->Subscribe({"t"}));
  Records records;
  ASSERT_OK(consumer->Poll(0s, records));
  simulation_.FailNext(Call::kCommitOffsets, Fault::kRebalance);
  EXPECT_ERROR(consumer->Commit(), kTransactionAborted);
  ASSERT_OK(consumer->Poll(0s, records));
  EXPECT_EQ(records.size(), 1U);
}

TEST_F(SimulationTest, ClientsStayDeadAfterARestartAndMayOutliveIt) {
  const auto producer = Sending("a");
  simulation_.Kill();
  EXPECT_ERROR(Append("b"), kClosed);
  ASSERT_OK(simulation_.Restart());
  EXPECT_OK(Append("c"));
  EXPECT_ERROR(producer->CommitTransaction(), kClosed);
  const auto orphan = Must(Simulation().log().NewProducer());
  EXPECT_ERROR(orphan->Send("t", {}), kClosed);
}

TEST_F(SimulationTest, TimePassesOnlyWhenToldOrInAWait) {
  const Timestamp start = simulation_.WallTime();
  const auto lingering = Must(log_.NewProducer({.linger = 1h}));
  ASSERT_OK(lingering->Send("t", {.value = "a"}));
  simulation_.Advance(59min);
  EXPECT_EQ(Must(log_.WatermarksOf({"t", 0})).end, 0);
  const auto consumer = Must(log_.NewConsumer());
  ASSERT_OK(consumer->Assign({{"t", 0}}));
  Records records;
  ASSERT_OK(consumer->Poll(24h, records));
  EXPECT_EQ(records.size(), 1U);
  EXPECT_EQ(simulation_.WallTime() - start, 1h);
  ASSERT_OK(consumer->Poll(24h, records));
  EXPECT_EQ(simulation_.WallTime() - start, 25h);
}

TEST_F(SimulationTest, WallClockStepsMoveRecordsTimesAndNoTimeout) {
  const Timestamp start = simulation_.WallTime();
  const auto producer = Sending("a");
  simulation_.StepWallClock(24h);
  simulation_.Advance(59s);
  EXPECT_EQ(log_.transactions().ListOpen().size(), 1U);
  simulation_.StepWallClock(-48h);
  simulation_.Advance(1s);
  EXPECT_ERROR(producer->CommitTransaction(), kTransactionAborted);
  ASSERT_OK(Append("b"));
  EXPECT_EQ(Must(harness::ReadAll(log_, "t")).at(0).timestamp, start - 24h + 60s);
}

TEST_F(SimulationTest, DiskFailsOnCue) {
  for (const DiskCall call : {DiskCall::kWrite, DiskCall::kSync}) {
    ASSERT_OK(Append("stored"));
    simulation_.FailNext(call);
    EXPECT_ERROR(Append("unknown"), kOutcomeUnknown) << call;
    EXPECT_ERROR(Append("refused"), kIo) << call;
    ASSERT_OK(simulation_.Restart());
  }
  simulation_.FailNext(DiskCall::kRead);
  EXPECT_ERROR(simulation_.Restart(), kIo);
  EXPECT_ERROR(Append("dead"), kClosed);
  ASSERT_OK(simulation_.Restart());
  simulation_.FailNext(Call::kAppend, Fault::kPowerCutInDisk);
  EXPECT_FALSE(Append("cut").ok());
  EXPECT_ERROR(Append("dead"), kClosed);
}

TEST_F(SimulationTest, DiskFillsUpAndIsFreed) {
  const std::string value(10'000, 'v');
  simulation_.SetFreeSpace(0);
  std::size_t stored = 0;
  while (stored < 1000 && Append(value).ok()) ++stored;
  EXPECT_ERROR(Append(value), kDiskFull);
  simulation_.SetFreeSpace(std::nullopt);
  EXPECT_OK(Append(value));
  EXPECT_EQ(Must(harness::ReadAll(log_, "t")).size(), stored + 1);
}

// How many of 40 acknowledged and unsynced records are there after the crash.
std::size_t Survivors(std::uint64_t seed, void (Simulation::*crash)()) {
  Simulation simulation(seed);
  EXPECT_OK(
      simulation.Restart({.durability = Durability::kProcessKill, .segment_bytes = 64 << 10}));
  EXPECT_OK(simulation.log().CreateTopic("t"));
  EXPECT_OK(simulation.log().Sync());
  for (int i = 0; i < 40; ++i) EXPECT_OK(Feed(simulation.log(), "t", {std::string(300, 'v')}));
  (simulation.*crash)();
  EXPECT_OK(simulation.Restart());
  return Must(harness::ReadAll(simulation.log(), "t")).size();
}

TEST(SimulationSeed, DecidesWhatAPowerCutLoses) {
  std::set<std::size_t> outcomes;
  for (std::uint64_t seed = 0; seed < 20; ++seed) {
    const std::size_t survivors = Survivors(seed, &Simulation::PowerCut);
    EXPECT_EQ(Survivors(seed, &Simulation::PowerCut), survivors) << seed;
    EXPECT_EQ(Survivors(seed, &Simulation::Kill), 40U) << seed;
    outcomes.insert(survivors);
  }
  EXPECT_GT(outcomes.size(), 2U);
}

TEST_F(SimulationTest, StartsNoThread) {
  const auto threads = [] {
    const std::filesystem::directory_iterator tasks("/proc/self/task");
    return std::set<std::filesystem::path>(begin(tasks), end(tasks));
  };
  const auto before = threads();
  ASSERT_OK(simulation_.Restart({.segment_bytes = 64 << 10, .background_threads = true}));
  ASSERT_OK(Feed(log_, "t", {"a"}));
  // An earlier test's thread may still have been listed, for a moment after it was joined.
  EXPECT_TRUE(std::ranges::includes(before, threads()));
}

}  // namespace
}  // namespace oncelog::test
