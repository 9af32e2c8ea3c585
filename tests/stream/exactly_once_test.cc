// Processor, Inbox and Mirror under every fault at every point.
#include <optional>

#include "stream/counter.h"
#include "stream/tally.h"
#include "support/example_loads.h"
#include "support/fake_storage.h"
#include "support/scratch.h"
#include "support/words.h"

namespace oncelog::test {
namespace {

using harness::Feed;
using harness::Finding;

class ExactlyOnce : public testing::TestWithParam<Durability> {
 protected:
  void ExpectNoFinding(const harness::Scenario& scenario) {
    const harness::Report report = CheckExactlyOnce(
        scenario, {.seed = seed_, .log = log_options_, .max_runs = kRunsOfLongCheck});
    EXPECT_TRUE(Found(report, Finding::kNone));
    EXPECT_GE(report.runs, kRunsOfLongCheck.value_or(120));  // More than the combinations alone.
  }

  // The harness strikes one log. This is the other, new for each run.
  Log& NewOther() {
    other_.emplace(seed_ + 1);
    EXPECT_OK(other_->Restart(log_options_));
    return other_->log();
  }

  static absl::Status Fill(Log& source) {
    RETURN_IF_ERROR(Feed(source, "t", Words("a b c d e f g"), {.partitions = 2}));
    return source.Sync();
  }

  static absl::Status Spool(Log& from, Log& to) {
    const MirrorOptions options = {
        .name = "m", .delete_after_copy = true, .max_records_per_transaction = 3};
    ASSIGN_OR_RETURN(const auto mirror, Mirror::Create(from, to, options));
    return mirror->RunUntilIdle();
  }

  static absl::Status Holds(Log& log, const std::string& topic, const std::string& words) {
    const std::string found = WordsIn(log, topic);
    return found == words ? absl::OkStatus() : absl::InternalError(topic + " has " + found);
  }

  const std::uint64_t seed_ = Seed();
  const LogOptions log_options_ = {.durability = GetParam(), .segment_bytes = 64 << 10};
  std::optional<harness::Simulation> other_;
};

INSTANTIATE_TEST_SUITE_P(, ExactlyOnce,
                         testing::Values(Durability::kPowerLoss, Durability::kProcessKill),
                         testing::PrintToStringParamName());

TEST_P(ExactlyOnce, ProcessorWithStatePoisonAndARefusedSend) {
  ProcessorOptions options = CounterOptions();
  options.max_records_per_transaction = 3;
  options.on_error = DeadLetter;
  ExpectNoFinding({.setup =
                       [](Log& log) {
                         RETURN_IF_ERROR(log.CreateTopic("out"));
                         RETURN_IF_ERROR(log.CreateTopic("dead"));
                         return Feed(log, "in", Words("a b bad a !b keyless b a"));
                       },
                   .app =
                       [&](Log& log) {
                         const auto processor = Processor::Create(log, options, Count);
                         return processor.ok() ? (*processor)->RunUntilIdle() : processor.status();
                       },
                   .verify = [](Log& log) { return Holds(log, "out", "a1 b1 a2 b1 a3"); }});
}

// With an id for each life, only the group's rules keep a zombie from committing.
TEST_P(ExactlyOnce, ProcessorsThatShareTwoPartitions) {
  int lives = 0;
  harness::Scenario scenario;
  scenario.setup = [&](Log& log) {
    lives = 0;
    RETURN_IF_ERROR(log.CreateTopic("out", {.partitions = 2}));
    return Feed(log, "in", Words("a b d e a d b e a d"), {.partitions = 2});
  };
  scenario.app = [&](Log& log) -> absl::Status {
    ProcessorOptions options = CounterOptions();
    options.transactional_id += std::to_string(++lives);
    options.max_records_per_transaction = 3;
    ASSIGN_OR_RETURN(const auto processor, Processor::Create(log, options, Count));
    return processor->RunUntilIdle();
  };
  ExpectNoFinding(scenario);
}

TEST_P(ExactlyOnce, ProcessorsThatJoinOnRecordTimeWithStores) {
  int lives = 0;
  ProcessorOptions options = {.group = "orders",
                              .inputs = {"customers", "orders"},
                              .state_topic = "state",
                              .max_records_per_transaction = 4,
                              .share_state = true,
                              .order_by_timestamp = true,
                              .time = TimeSource::kRecords,
                              .on_timer = orders::Close};
  const OrdersLoad load(1);
  const auto setup = [&](Log& log) {
    lives = 0;
    options.storage = std::make_shared<FakeStorage>();
    for (const char* topic : {"named-orders", "orders-a-minute"})
      RETURN_IF_ERROR(log.CreateTopic(topic));
    return load.Feed(log);
  };
  const auto app = [&](Log& log) -> absl::Status {
    options.transactional_id = std::to_string(++lives);
    ASSIGN_OR_RETURN(const auto processor, Processor::Create(log, options, orders::Join));
    return processor->RunUntilIdle();
  };
  ExpectNoFinding({.setup = setup, .app = app});
}

TEST_P(ExactlyOnce, InboxThatIsOpenedAgainOnItsStore) {
  InboxOptions options = {.name = "n"};
  const auto setup = [&](Log& log) {
    options.storage = std::make_shared<FakeStorage>();
    return log.CreateTopic("out");
  };
  const auto app = [&](Log& log) -> absl::Status {
    for (const char* keys : {"ab", "bca"}) {
      ASSIGN_OR_RETURN(const auto inbox, Inbox::Open(log, options));
      absl::Status status;
      for (const char* key = keys; *key != '\0' && status.ok(); ++key) {
        inbox->HandleAsync({key, 1}, "", Tally, [&](const auto& got) { status = got.status(); });
      }
      RETURN_IF_ERROR(status);
    }
    return absl::OkStatus();
  };
  ExpectNoFinding({setup, app, [](Log& log) { return Holds(log, "out", "1 2 3"); }});
}

TEST_P(ExactlyOnce, MirrorWithFaultsAtItsDestination) {
  ExpectNoFinding({.setup = [&](Log&) { return Fill(NewOther()); },
                   .app = [&](Log& log) { return Spool(other_->log(), log); },
                   .verify =
                       [&](Log& log) {
                         RETURN_IF_ERROR(Holds(other_->log(), "t", ""));
                         RETURN_IF_ERROR(Fill(other_->log()));
                         return Holds(log, "t", WordsIn(other_->log(), "t"));
                       }});
}

TEST_P(ExactlyOnce, MirrorWithFaultsAtItsSource) {
  std::string all;
  ExpectNoFinding({.setup =
                       [&](Log& log) {
                         NewOther();
                         RETURN_IF_ERROR(Fill(log));
                         all = WordsIn(log, "t");
                         return absl::OkStatus();
                       },
                   .app = [&](Log& log) { return Spool(log, other_->log()); },
                   .verify = [&](Log&) { return Holds(other_->log(), "t", all); }});
}

}  // namespace
}  // namespace oncelog::test
