// A Processor that starts beside another with its id, or is slow to load its state.
#include <chrono>
#include <memory>
#include <string>
#include <utility>

#include "embedded/log_access.h"
#include "stream/counter.h"
#include "stream/remote.h"
#include "support/words.h"

namespace oncelog::test {
namespace {

class Takeover : public testing::Test {
 protected:
  void SetUp() override {
    for (const char* topic : {"in", "out"}) ASSERT_OK(log_.CreateTopic(topic));
    options_.on_retry = [this](const absl::Status& /*why*/) { ++retries_; };
  }
  std::unique_ptr<Processor> Start(Backend& backend, Processor::Handler handler = Count) {
    return Must(Processor::Create(backend, options_, std::move(handler)));
  }
  void Give(const std::string& words) { ASSERT_OK(harness::Feed(log_, "in", Words(words))); }

  // Counts one "a" in each of so many partitions, and gives each another.
  void CountOnceAndGiveAgain(int partitions) {
    ASSERT_OK(log_.AlterTopic("in", {.partitions = partitions}));
    for (const bool counted : {true, false}) {
      for (int i = 0; i < partitions; ++i) ASSERT_OK(log_.Append({"in", i}, {{.value = "a"}}));
      if (counted) ASSERT_OK(Start(log_)->RunUntilIdle());
    }
  }

  harness::Simulation simulation_;
  Log& log_ = simulation_.log();
  Remote remote_{log_};
  ProcessorOptions options_ = CounterOptions();
  int retries_ = 0;
};

TEST_F(Takeover, OfTwoThatAreCreatedAtOnceTheOneWithTheIdLives) {
  for (const bool older_runs_first : {true, false}) {
    Give("a");
    std::unique_ptr<Processor> newer;
    remote_.before_new_consumer = [&] {
      if (newer == nullptr) newer = Start(log_);
    };
    const auto older = Start(remote_);
    if (older_runs_first) EXPECT_ERROR(older->RunUntilIdle(), kFenced);
    EXPECT_OK(newer->RunUntilIdle());
    EXPECT_ERROR(older->RunUntilIdle(), kFenced);
    EXPECT_OK(newer->RunUntilIdle());
  }
  EXPECT_EQ(WordsIn(log_, "out"), "a1 a2");
}

TEST_F(Takeover, HandlersOwnFencingIsNotTakenForARival) {
  Give("a");
  const auto fail = [](const StoredRecord&, Context&) {
    return MakeError(Error::kFenced, "theirs");
  };
  EXPECT_ERROR(Start(log_, fail)->RunUntilIdle(), kFenced, "theirs");
}

TEST_F(Takeover, RestoreThatOutlastsThePollIntervalKeepsThePartitions) {
  CountOnceAndGiveAgain(4);
  int restores = 0;
  remote_.before_new_consumer = [&] {
    ++restores;
    simulation_.Advance(options_.max_poll_interval / 2);
  };
  const auto processor = Start(remote_);
  restores = 0;
  EXPECT_OK(processor->RunUntilIdle());
  EXPECT_EQ(WordsIn(log_, "out"), "a1 a1 a1 a1 a2 a2 a2 a2");
  EXPECT_EQ(restores, 4);
  EXPECT_EQ(retries_, 0);
}

TEST_F(Takeover, RestoreCompletesThoughEachOfItsStepsOutlastsThePollInterval) {
  CountOnceAndGiveAgain(2);
  remote_.before_new_consumer = [&] { simulation_.Advance(2 * options_.max_poll_interval); };
  EXPECT_OK(Start(remote_)->RunUntilIdle());
  EXPECT_EQ(WordsIn(log_, "out"), "a1 a1 a2 a2");
}

TEST_F(Takeover, FailureInAPartitionThatWasLostDoesNotStopTheRun) {
  Give("a");
  bool evicted = false;
  const auto fail_when_evicted = [&](const StoredRecord& record, Context& context) {
    if (std::exchange(evicted, true)) return Count(record, context);
    internal::LogAccess::EvictMembers(log_);
    return absl::DataLossError("on state that may be another's");
  };
  EXPECT_OK(Start(log_, fail_when_evicted)->RunUntilIdle());
  EXPECT_EQ(WordsIn(log_, "out"), "a1");
}

// What was restored is out of date if another instance has had the partition in between.
TEST_F(Takeover, RestoredStateIsNotUsedOnceAnotherInstanceHasChangedIt) {
  CountOnceAndGiveAgain(2);
  int restores = 0;
  const auto processor = Start(remote_);
  options_.transactional_id = "visitor";
  remote_.before_new_consumer = [&] {
    if (++restores != 2) return;
    internal::LogAccess::EvictMembers(log_);
    EXPECT_OK(Start(log_)->RunUntilIdle());
    for (int i = 0; i < 2; ++i) EXPECT_OK(log_.Append({"in", i}, {{.value = "a"}}));
  };
  EXPECT_OK(processor->RunUntilIdle());
  EXPECT_EQ(WordsIn(log_, "out"), "a1 a1 a2 a2 a3 a3");
}

}  // namespace
}  // namespace oncelog::test
