// Apps with threads and callbacks of their own, in CheckExactlyOnce().
#include <gmock/gmock.h>

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <deque>
#include <future>
#include <mutex>
#include <set>
#include <stdexcept>
#include <string>
#include <thread>

#include "harness/check_apps.h"

namespace oncelog::test {
namespace {

using harness::RunTogether;

TEST(RunTogether, OutsideACheckRunsOrdinaryThreadsAndGivesTheFirstError) {
  std::promise<void> started;
  std::promise<void> answered;
  const auto ask = [&] {
    started.set_value();
    answered.get_future().wait();
    return absl::OkStatus();
  };
  const auto answer = [&] {
    started.get_future().wait();
    answered.set_value();
    return absl::InternalError("no");
  };
  EXPECT_EQ(RunTogether({ask, answer}), absl::InternalError("no"));
  EXPECT_OK(RunTogether({}));
  EXPECT_ERROR(RunTogether({nullptr}), kInvalidArgument, "a task is empty");
  EXPECT_THROW(RunTogether({[]() -> absl::Status { throw std::range_error(""); }}).IgnoreError(),
               std::range_error);
}

// How a task waits for another.
enum class Wait { kBlocking, kSleeping, kSpinning, kAtCrashPoints };

// One task polls and commits, and another stores what that hands it in a set, where a repeat does
// no harm.
class HandOver {
 public:
  HandOver(Log& log, std::set<std::string>& stored, Wait wait)
      : log_(log), stored_(stored), wait_(wait) {}

  absl::Status Run(bool commits_ahead) {
    return RunTogether(
        {[&] { return Ending(Poll(commits_ahead)); }, [&] { return Ending(Work()); }});
  }

 private:
  absl::Status Poll(bool commits_ahead) {
    ASSIGN_OR_RETURN(const auto consumer, log_.NewConsumer({.group = "g", .max_poll_records = 3}));
    RETURN_IF_ERROR(consumer->Assign({{"in", 0}}));
    for (Records records;;) {
      RETURN_IF_ERROR(consumer->Poll(Duration(0), records));
      if (records.empty()) return absl::OkStatus();
      Change([&] {
        for (const StoredRecord& record : records) queue_.emplace_back(*record.value);
      });
      if (!commits_ahead && !Await([&] { return queue_.empty(); })) return absl::AbortedError("");
      RETURN_IF_ERROR(consumer->Commit());
    }
  }

  absl::Status Work() {
    while (Await([&] { return !queue_.empty(); })) {
      RETURN_IF_ERROR(CrashPoint("storing"));
      Change([&] {
        stored_.insert(queue_.front());
        queue_.pop_front();
      });
    }
    return absl::OkStatus();
  }

  absl::Status Ending(absl::Status status) {
    Change([&] { ended_ = true; });
    return status;
  }

  void Change(absl::FunctionRef<void()> change) {
    const std::lock_guard lock(mutex_);
    change();
    changed_.notify_all();
  }

  // False if the other task ends first.
  bool Await(absl::FunctionRef<bool()> condition) {
    std::unique_lock lock(mutex_);
    if (wait_ == Wait::kBlocking) changed_.wait(lock, [&] { return condition() || ended_; });
    while (!condition() && !ended_) {
      lock.unlock();
      if (wait_ == Wait::kSleeping) std::this_thread::sleep_for(std::chrono::microseconds(100));
      if (wait_ == Wait::kAtCrashPoints) CrashPoint("waiting").IgnoreError();
      lock.lock();
    }
    return condition();
  }

  Log& log_;
  std::set<std::string>& stored_;
  const Wait wait_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<std::string> queue_;
  bool ended_ = false;
};

class CheckOfTasks : public testing::Test {
 protected:
  Scenario HandingOver(Wait wait, bool commits_ahead) {
    return Storing(stored_,
                   [=, this](Log& log) { return HandOver(log, stored_, wait).Run(commits_ahead); });
  }

  std::set<std::string> stored_;
};

TEST_F(CheckOfTasks, FindsOffsetsCommittedAheadOfAWorkerAndReplaysThat) {
  const Scenario scenario = HandingOver(Wait::kBlocking, /*commits_ahead=*/true);
  const Report report = CheckExactlyOnce(scenario);
  EXPECT_TRUE(Found(report, Finding::kVerifyFailed, "#1.1 commit the offsets of 'g': in/0 at 3"));
  for (int i = 0; i < 20; ++i) {
    EXPECT_EQ(CheckExactlyOnce(scenario, {.replay = report.replay}).explanation,
              report.explanation);
  }
}

TEST_F(CheckOfTasks, PassesTasksThatWaitForEachOtherInAnyWay) {
  EXPECT_TRUE(
      Found(CheckExactlyOnce(HandingOver(Wait::kBlocking, false), {.max_runs = kRunsOfLongCheck}),
            Finding::kNone));
  for (const Wait wait : {Wait::kSleeping, Wait::kSpinning, Wait::kAtCrashPoints}) {
    EXPECT_TRUE(
        Found(CheckExactlyOnce(HandingOver(wait, false), {.max_runs = kSlowBuild ? 20 : 40}),
              Finding::kNone));
    EXPECT_TRUE(Found(CheckExactlyOnce(HandingOver(wait, true)), Finding::kVerifyFailed));
  }
}

// No plain order shows it: the second task must read just between the first's read and its write.
TEST_F(CheckOfTasks, FindsARaceWithoutAnyFault) {
  const auto add_once = [](Log& log, int calls_before) -> absl::Status {
    for (int i = 0; i < calls_before; ++i) RETURN_IF_ERROR(log.ListTopics().status());
    ASSIGN_OR_RETURN(const Watermarks marks, log.WatermarksOf({"out", 0}));
    return marks.end > 0 ? absl::OkStatus() : log.Append({"out", 0}, {{.value = "once"}}).status();
  };
  const Scenario scenario = Copying([&](Log& log) {
    return RunTogether({[&] { return add_once(log, 0); }, [&] { return add_once(log, 5); }});
  });
  const Report report = CheckExactlyOnce(scenario, {.skip = AllBut()});
  EXPECT_TRUE(Found(report, Finding::kDuplicate, "took another order"));
  EXPECT_THAT(report.replay, testing::StartsWith("handover@"));
}

TEST_F(CheckOfTasks, TasksMayShareAProducerAndWaitInAPoll) {
  const App app = [](Log& log) -> absl::Status {
    RETURN_IF_ERROR(log.CreateTopic("table", {.compact = true}));
    ASSIGN_OR_RETURN(const auto producer,
                     log.NewProducer({.linger = Duration(0), .on_delivery = [](auto&&...) {}}));
    const auto put = [&](const char* key) {
      RETURN_IF_ERROR(producer->Send("table", {key, "v"}));
      return producer->Flush();
    };
    const auto watch = [&]() -> absl::Status {
      ASSIGN_OR_RETURN(const auto consumer, log.NewConsumer());
      RETURN_IF_ERROR(consumer->Assign({{"table", 0}}));
      Records records;
      return consumer->Poll(std::chrono::seconds(10), records);
    };
    return RunTogether({watch, [&] { return put("a"); }, [&] { return put("b"); }});
  };
  EXPECT_TRUE(Found(CheckExactlyOnce({.app = app}), Finding::kNone, "other orders"));
}

TEST_F(CheckOfTasks, UnwindsATaskThatRepeatsAHopelessCall) {
  const App app = [](Log& log) {
    const auto insist = [&] {
      while (!log.Append({"out", 0}, {{}}).ok()) continue;
      return absl::OkStatus();
    };
    return RunTogether({insist, insist});
  };
  EXPECT_TRUE(Found(CheckExactlyOnce(Copying(app), {.replay = "kKill@1"}), Finding::kNone));
}

TEST(CheckOfThreads, OneOfTheAppsOwnAtATimeMayUseTheLog) {
  const App app = [](Log& log) {
    return std::async(std::launch::async, Copier(), std::ref(log)).get();
  };
  EXPECT_TRUE(
      Found(CheckExactlyOnce(Copying(app), {.combinations = 10, .max_runs = kRunsOfLongCheck}),
            Finding::kNone));
}

TEST(CheckOfThreads, TwoAtOnceAreABadScenario) {
  const App app = [](Log& log) {
    // Each goes on until both have been at work for a while, however late the other starts.
    std::atomic<int> busy = 0;
    const auto work = [&] {
      for (int i = 0; i < 100 || busy < 2; ++i) {
        busy += i == 99 ? 1 : 0;
        RETURN_IF_ERROR(log.Append({"out", 0}, {{.value = "v"}}).status());
      }
      return absl::OkStatus();
    };
    std::future<absl::Status> other = std::async(std::launch::async, work);
    absl::Status status = work();
    status.Update(other.get());
    return status;
  };
  EXPECT_TRUE(Found(CheckExactlyOnce(Copying(app)), Finding::kBadScenario, "RunTogether()"));
}

bool IsReady(const std::future<absl::Status>& future) {
  return future.wait_for(Duration(0)) == std::future_status::ready;
}

// Copies with AppendAsync(), which drops repeats, and commits the offsets unless that has failed.
App CopyingAsync(const std::function<void(Log&, std::future<absl::Status>&)>& wait) {
  return [=](Log& log) -> absl::Status {
    ASSIGN_OR_RETURN(const ProducerIdentity producer, log.InitProducer("p"));
    ASSIGN_OR_RETURN(const auto consumer, log.NewConsumer({.group = "g", .max_poll_records = 1}));
    RETURN_IF_ERROR(consumer->Assign({{"in", 0}}));
    for (Records records;;) {
      RETURN_IF_ERROR(consumer->Poll(Duration(0), records));
      if (records.empty()) return absl::OkStatus();
      ASSIGN_OR_RETURN(const Sequence next, log.NextSequence(producer, {"out", 0}));
      const StoredRecord record = *records.begin();
      std::promise<absl::Status> promise;
      std::future<absl::Status> stored = promise.get_future();
      // The offset is the sequence, unless a record was passed over.
      log.AppendAsync(producer, {"out", 0}, std::min(next, record.offset), {record},
                      [promise = std::move(promise)](const auto& result) mutable {
                        promise.set_value(result.status());
                      });
      wait(log, stored);
      if (IsReady(stored)) RETURN_IF_ERROR(stored.get());
      RETURN_IF_ERROR(consumer->Commit());
    }
  };
}

TEST(CheckOfCallbacks, FindsAnAppThatGoesOnWithoutOneOnlyIfTheyAreLate) {
  const Scenario scenario = Copying(CopyingAsync([](auto&...) {}));
  CheckOptions options = {.combinations = 0, .skip = AllBut(Fault::kLoseRequest)};
  EXPECT_TRUE(Found(CheckExactlyOnce(scenario, options), Finding::kNone));
  options.late_callbacks = true;
  EXPECT_TRUE(Found(CheckExactlyOnce(scenario, options), Finding::kLost));
}

TEST(CheckOfCallbacks, LateOnesComeHoweverTheAppWaits) {
  using Stored = std::future<absl::Status>;
  const std::function<void(Log&, Stored&)> waits[] = {
      [](Log&, Stored& stored) { stored.wait(); },
      [](Log& log, Stored&) { log.Sync().IgnoreError(); },
      [](Log& log, Stored&) { log.Maintain().IgnoreError(); },
      [](Log& log, Stored& stored) {
        while (!IsReady(stored)) log.ListTopics().IgnoreError();
      },
  };
  for (const auto& wait : waits) {
    const CheckOptions options = {
        .skip = {Fault::kAbortedInput}, .late_callbacks = true, .max_runs = kSlowBuild ? 30 : 100};
    EXPECT_TRUE(Found(CheckExactlyOnce(Copying(CopyingAsync(wait)), options), Finding::kNone));
  }
}

TEST(CheckOfCallbacks, AnInboxAnswersLateToo) {
  const App app = [](Log& log) -> absl::Status {
    ASSIGN_OR_RETURN(const auto inbox, Inbox::Open(log, {.name = "n"}));
    const auto pay = [](Context& context) -> absl::StatusOr<std::string> {
      RETURN_IF_ERROR(context.Send("out", {.value = "paid"}));
      return "yes";
    };
    std::promise<absl::Status> promise;
    std::future<absl::Status> answer = promise.get_future();
    inbox->HandleAsync("k", "", pay, [&](const auto& got) { promise.set_value(got.status()); });
    return answer.get();
  };
  const CheckOptions options = {.late_callbacks = true, .max_runs = kRunsOfLongCheck};
  EXPECT_TRUE(Found(CheckExactlyOnce(Copying(app), options), Finding::kNone));
}

}  // namespace
}  // namespace oncelog::test
