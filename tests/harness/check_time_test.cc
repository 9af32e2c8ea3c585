// Apps that read the time: faults make them wait, and that must not look like a fault of theirs.
#include <chrono>
#include <string>

#include "base/status.h"
#include "support/words.h"

namespace oncelog::test {
namespace {

std::string SpellTime(Timestamp time) { return std::to_string(time.time_since_epoch().count()); }

// With an id for each life, a dead instance's transaction must time out before the next goes on.
class CheckOfTime : public testing::Test {
 protected:
  harness::Report Check(const std::function<absl::Status(Log&)>& app, const char* replay = "") {
    const auto setup = [&](Log& log) {
      lives_ = 0;
      RETURN_IF_ERROR(log.CreateTopic("out"));
      return harness::Feed(log, "in", Words("a b c"));
    };
    return harness::CheckExactlyOnce({.setup = setup, .app = app},
                                     {.replay = replay, .max_runs = kRunsOfLongCheck});
  }
  ProcessorOptions Options() {
    return {.group = "g",
            .transactional_id = std::to_string(++lives_),
            .inputs = {"in"},
            .state_topic = "state",
            .max_records_per_transaction = 2,
            .on_timer = [](std::string_view name, Timestamp, Context& context) {
              return context.Send("out", {name, SpellTime(context.Now())});
            }};
  }
  static absl::Status Stamp(const StoredRecord& record, Context& context) {
    RETURN_IF_ERROR(context.PutFor(*record.key, "seen", std::chrono::seconds(2)));
    RETURN_IF_ERROR(context.SetTimer(*record.key, context.Now() + Duration(250)));
    return context.Send("out", {record.key, SpellTime(context.Now())});
  }

  int lives_ = 0;
};

TEST_F(CheckOfTime, AppThatNeverWaitsReadsTheSameTimeInEveryRun) {
  const auto app = [&](Log& log) -> absl::Status {
    ASSIGN_OR_RETURN(const auto processor, Processor::Create(log, Options(), Stamp));
    return processor->RunUntilIdle();
  };
  EXPECT_TRUE(Found(Check(app), harness::Finding::kNone));
}

TEST_F(CheckOfTime, AppThatWaitsForItsTimersSeesThemFireAtTheSameTime) {
  const auto app = [&](Log& log) -> absl::Status {
    ASSIGN_OR_RETURN(const auto processor, Processor::Create(log, Options(), Stamp));
    ASSIGN_OR_RETURN(const auto idler, log.NewConsumer());
    RETURN_IF_ERROR(idler->Assign({}));
    RETURN_IF_ERROR(processor->RunUntilIdle());
    const Timestamp end = std::chrono::ceil<std::chrono::seconds>(log.WallTime() + Duration(1));
    for (Records none; log.WallTime() < end;)
      RETURN_IF_ERROR(idler->Poll(end - log.WallTime(), none));
    return processor->RunUntilIdle();
  };
  EXPECT_TRUE(Found(Check(app), harness::Finding::kNone));
}

TEST_F(CheckOfTime, AppThatWaitsAFixedTimeReadsTheSameAfterIt) {
  const auto app = [&](Log& log) -> absl::Status {
    ASSIGN_OR_RETURN(const auto processor, Processor::Create(log, Options(), Stamp));
    ASSIGN_OR_RETURN(const auto idler, log.NewConsumer());
    RETURN_IF_ERROR(idler->Assign({}));
    RETURN_IF_ERROR(processor->RunUntilIdle());
    Records none;
    RETURN_IF_ERROR(idler->Poll(std::chrono::seconds(1), none));
    return processor->RunUntilIdle();
  };
  // Each of the combinations makes the processor wait once more, or leaves a transaction open.
  for (const char* replay : {"", "kAbortedInput@13,kAbortedInput@15", "kEmptyPoll@1,kKillApp@3",
                             "kStall@29,kDiskFull@17"}) {
    EXPECT_TRUE(Found(Check(app, replay), harness::Finding::kNone));
  }
}

TEST_F(CheckOfTime, MistakeOfAnAppThatReadsTheTimeIsStillFound) {
  const auto app = [&](Log& log) -> absl::Status {
    int count = 0;
    const auto count_outside = [&](const StoredRecord&, Context& context) {
      return context.Send("out", {std::to_string(++count), SpellTime(context.Now())});
    };
    ASSIGN_OR_RETURN(const auto processor, Processor::Create(log, Options(), count_outside));
    return processor->RunUntilIdle();
  };
  EXPECT_TRUE(Found(Check(app), harness::Finding::kDiffers));
}

}  // namespace
}  // namespace oncelog::test
