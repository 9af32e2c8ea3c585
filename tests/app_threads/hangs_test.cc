// Correct apps whose locks, callbacks and loops could hang CheckExactlyOnce().
#include <atomic>
#include <chrono>
#include <future>
#include <memory>
#include <mutex>
#include <string>
#include <thread>
#include <utility>

#include "harness/check_apps.h"

namespace oncelog::test {
namespace {

using harness::RunTogether;

// The apps write to a compacted topic, where a repeat does no harm.
testing::AssertionResult Passes(const App& app,
                                const CheckOptions& options = {.combinations = 20,
                                                               .max_runs = kRunsOfLongCheck}) {
  const auto setup = [](Log& log) {
    RETURN_IF_ERROR(log.CreateTopic("table", {.compact = true}));
    RETURN_IF_ERROR(log.CreateTopic("quiet"));
    return Feed(log, "in", Words("a b"));
  };
  return Found(CheckExactlyOnce({setup, app}, options), Finding::kNone);
}

absl::Status Put(Log& log, const char* key) {
  return log.Append({"table", 0}, {{key, "v"}}).status();
}

TEST(CheckOfLocks, ASecondInstanceMayNeedALockThatTheStalledOneHolds) {
  std::mutex database;
  int held_up = 0;
  const App app = [&](Log& log) {
    std::unique_lock lock(database, std::try_to_lock);
    if (!lock) {
      lock.lock();
      ++held_up;
    }
    RETURN_IF_ERROR(CrashPoint("in the database"));
    return Put(log, "k");
  };
  EXPECT_TRUE(Passes(app));
  EXPECT_GE(held_up, 3);
}

TEST(CheckOfLocks, SoMayAStepOfTheWorld) {
  std::mutex database;
  int steps = 0;
  Scenario scenario = Copying([&](Log& log) {
    const std::lock_guard lock(database);
    return Copier()(log);
  });
  scenario.meanwhile = {[&](Log& log) {
    const std::lock_guard lock(database);
    ++steps;
    return Feed(log, "in", Words("g"));
  }};
  EXPECT_TRUE(Found(CheckExactlyOnce(scenario, {.replay = "late@1,step@3"}), Finding::kNone));
  EXPECT_EQ(steps, 3);
}

TEST(CheckOfLocks, OnDeliveryMayNeedOneThatIsHeldAtACrashPoint) {
  const App app = [](Log& log) -> absl::Status {
    std::mutex mutex;
    const auto on_delivery = [&](auto&&...) { const std::lock_guard lock(mutex); };
    ASSIGN_OR_RETURN(const auto producer,
                     log.NewProducer({.linger = Duration(0), .on_delivery = on_delivery}));
    const auto put = [&](const char* key) {
      RETURN_IF_ERROR(producer->Send("table", {key, "v"}));
      RETURN_IF_ERROR(log.Sync());
      return producer->Flush();
    };
    const auto hold = [&] {
      const std::lock_guard lock(mutex);
      RETURN_IF_ERROR(CrashPoint("first"));
      return CrashPoint("second");
    };
    return RunTogether({[&] { return put("a"); }, [&] { return put("b"); }, hold});
  };
  EXPECT_TRUE(Passes(app));
  // A retry of the second instance's waits while a delivery of the stalled one is due.
  EXPECT_TRUE(Passes(app, {.combinations = Scaled(300),
                           .skip = AllBut(Fault::kZombie, Fault::kStall, Fault::kLoseAck)}));
}

// The wait before a retry does the work of the background threads, and the first record is then
// due.
TEST(CheckOfLocks, OnDeliveryMayCallItsProducerAlsoWhileThatRetries) {
  const App app = [](Log& log) -> absl::Status {
    std::unique_ptr<Producer> producer;
    absl::Status status;
    bool is_first = true;
    const auto on_delivery = [&](auto&&...) {
      if (std::exchange(is_first, false)) status.Update(producer->Send("table", {"c", "v"}));
    };
    ASSIGN_OR_RETURN(producer,
                     log.NewProducer({.linger = Duration(0), .on_delivery = on_delivery}));
    for (const char* key : {"a", "b"}) {
      status.Update(producer->Send("table", {key, "v"}));
    }
    status.Update(producer->Flush());
    status.Update(producer->Flush());
    is_first = false;
    producer.reset();
    return status;
  };
  EXPECT_TRUE(Passes(app));
}

TEST(CheckOfLocks, WithLateCallbacksAnAppMayBlockUntilOnDelivery) {
  const App app = [](Log& log) -> absl::Status {
    std::promise<absl::Status> delivered;
    const auto on_delivery = [&](const auto&, const auto& offset) {
      delivered.set_value(offset.status());
    };
    std::future<absl::Status> result = delivered.get_future();
    ASSIGN_OR_RETURN(const auto producer, log.NewProducer({.on_delivery = on_delivery}));
    RETURN_IF_ERROR(producer->Send("table", {"k", "v"}));
    return result.get();
  };
  EXPECT_TRUE(Passes(app, {.combinations = Scaled(500), .late_callbacks = true}));
}

// The poll that waits sends the batch that lingers, and repeats it under the producer's lock.
TEST(CheckOfLocks, NoTaskLosesItsTurnWhileItHoldsAProducer) {
  const App app = [](Log& log) -> absl::Status {
    ASSIGN_OR_RETURN(const auto producer, log.NewProducer());
    const auto copy = [&](const char* topic, Duration timeout) -> absl::Status {
      ASSIGN_OR_RETURN(const auto consumer, log.NewConsumer());
      RETURN_IF_ERROR(consumer->Assign({{topic, 0}}));
      for (Records records;;) {
        RETURN_IF_ERROR(consumer->Poll(timeout, records));
        if (records.empty()) return producer->Flush();
        for (const StoredRecord& record : records) RETURN_IF_ERROR(producer->Send("table", record));
      }
    };
    return RunTogether(
        {[&] { return copy("quiet", Duration(100)); }, [&] { return copy("in", Duration(0)); }});
  };
  EXPECT_TRUE(Passes(app));
}

TEST(CheckOfLoops, ATaskThatWorksUntilAnotherStopsItLetsThatOneRun) {
  const App beats[] = {[](Log& log) { return Put(log, "k"); },
                       [](Log& log) { return log.WallTime(), absl::OkStatus(); }};
  for (const App& beat : beats) {
    const App app = [&](Log& log) {
      std::atomic<bool> stop = false;
      const auto beat_on = [&] {
        while (!stop) RETURN_IF_ERROR(beat(log));
        return absl::OkStatus();
      };
      return RunTogether({beat_on, [&] { return stop = true, Put(log, "k"); }});
    };
    EXPECT_TRUE(Passes(app, {.max_runs = 30}));
  }
}

TEST(CheckOfLoops, ALongPollDoesNotTimeOutTheTransactionOfATaskThatSleeps) {
  const App app = [](Log& log) -> absl::Status {
    ASSIGN_OR_RETURN(const auto control, log.NewConsumer());
    RETURN_IF_ERROR(control->Assign({{"quiet", 0}}));
    const auto slowly = [](Producer& producer, const Records& records) {
      std::this_thread::sleep_for(Duration(10));
      return producer.Send("table", *records.begin());
    };
    const auto work = [&] {
      absl::Status status = Copier{.send = slowly}(log);
      control->Wakeup();
      return status;
    };
    Records none;
    return RunTogether({[&] { return control->Poll(std::chrono::hours(1), none); }, work});
  };
  EXPECT_TRUE(Passes(app, {.replay = "order@2"}));
}

TEST(CheckOfLoops, UnwindsACallbackThatTriesAgainFromWithinItself) {
  const App app = [](Log& log) -> absl::Status {
    ASSIGN_OR_RETURN(const ProducerIdentity producer, log.InitProducer("p"));
    std::function<void()> send = [&] {
      log.AppendAsync(producer, {"table", 0}, 0, {{"k", "v"}}, [&](const auto& result) {
        if (!result.ok()) send();
      });
    };
    send();
    return absl::OkStatus();
  };
  EXPECT_TRUE(Passes(app, {.replay = "kKill@1"}));
}

TEST(CheckOfLoops, UnwindingTheLeaderOfAnInboxWakesThoseWhoWaitForIt) {
  const App app = [](Log& log) -> absl::Status {
    ASSIGN_OR_RETURN(const auto inbox, Inbox::Open(log, {.name = "n"}));
    const auto client = [&](const char* key) {
      return [&, key] {
        while (!inbox->Handle(key, "", [](Context&) { return "yes"; }).ok()) continue;
        return absl::OkStatus();
      };
    };
    return RunTogether({client("a"), client("b"), client("c"), client("d")});
  };
  EXPECT_TRUE(Passes(app, {.replay = "kKill@3"}));
}

TEST(CheckOfLoops, SyncWaitsOnlyForTheCallbacksThatAreOwedAsItStarts) {
  const App app = [](Log& log) -> absl::Status {
    ASSIGN_OR_RETURN(const ProducerIdentity producer, log.InitProducer("p"));
    RETURN_IF_ERROR(Put(log, "k"));
    std::atomic<bool> stop = false;
    std::promise<void> stopped;
    std::function<void()> ask = [&] {
      log.NextSequenceAsync(producer, {"table", 0},
                            [&](const auto&) { stop ? stopped.set_value() : ask(); });
    };
    ask();
    absl::Status status = log.Sync();
    stop = true;
    stopped.get_future().wait();
    return status;
  };
  EXPECT_TRUE(Passes(app, {.late_callbacks = true, .max_runs = 60}));
}

TEST(CheckOfLoops, SyncRunsCallbacksOnAThreadOfTheAppsOwnToo) {
  const App app = [](Log& log) -> absl::Status {
    ASSIGN_OR_RETURN(const ProducerIdentity producer, log.InitProducer("p"));
    absl::Status stored = absl::UnknownError("no callback");
    log.AppendAsync(producer, {"table", 0}, 0, {{"k", "v"}},
                    [&](const auto& result) { stored = result.status(); });
    RETURN_IF_ERROR(log.Sync());
    return stored;
  };
  const App elsewhere = [&](Log& log) {
    return std::async(std::launch::async, app, std::ref(log)).get();
  };
  EXPECT_TRUE(Passes(elsewhere, {.combinations = 20, .late_callbacks = true}));
}

}  // namespace
}  // namespace oncelog::test
