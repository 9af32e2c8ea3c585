#include "engine/callback_queue.h"

#include <functional>
#include <string>
#include <utility>

#include "gtest/gtest.h"
#include "support/scheduled.h"

namespace oncelog::engine {
namespace {

struct Rig {
  // The callback adds `name` to `ran`, with its error if it is given one, and then calls `then`.
  void Add(
      CallbackQueue& queue, Position position, const std::string& name,
      const std::function<void()>& then = [] {}, bool is_change = true) {
    auto done = [=, this](const absl::Status& status) {
      ran += name;
      if (ErrorOf(status) == Error::kOutcomeUnknown) ran += "?";
      if (ErrorOf(status) == Error::kIo) ran += "!";
      then();
    };
    CallbackQueue::Ticket ticket;
    CallbackQueue::Reserve(ticket);
    ticket.front() = {position, is_change,
                      CallbackQueue::Answer<absl::Status>{std::move(done), {}}};
    queue.Add(ticket);
  }

  SyncProgress progress;
  CallbackQueue plain{progress, /*nests=*/false};
  CallbackQueue nesting{progress, /*nests=*/true};
  std::string ran;
};

TEST(CallbackQueue, RunsInOrderAndNoSoonerThanTheSync) {
  Rig rig;
  rig.Add(rig.plain, 10, "a");
  rig.Add(rig.plain, 20, "b");
  rig.Add(rig.plain, 0, "c");
  rig.plain.Run(/*wait=*/false);
  EXPECT_EQ(rig.ran, "");
  rig.progress.Advance({19});
  rig.plain.Run(/*wait=*/false);
  EXPECT_EQ(rig.ran, "a");
  EXPECT_EQ(rig.plain.size(), 2);
  rig.progress.Advance({20});
  rig.plain.Run(/*wait=*/false);
  EXPECT_EQ(rig.ran, "abc");
}

TEST(CallbackQueue, FailureReachesOnlyWhatWasNotSynced) {
  Rig rig;
  rig.Add(rig.plain, 10, "a");
  rig.Add(rig.plain, 20, "b");
  rig.Add(rig.plain, 20, "c", [] {}, /*is_change=*/false);
  rig.progress.Advance({10});
  rig.progress.Fail(MakeError(Error::kIo, "broken"));
  rig.plain.Run(/*wait=*/false);
  EXPECT_EQ(rig.ran, "ab?c!");
}

TEST(CallbackQueue, OnlyAQueueThatNestsRunsInsideItsOwnCallback) {
  for (const bool nests : {false, true}) {
    Rig rig;
    CallbackQueue& queue = nests ? rig.nesting : rig.plain;
    rig.Add(queue, 0, "(", [&] {
      EXPECT_TRUE(CallbackQueue::InCallback());
      rig.Add(queue, 0, "b");
      queue.Run(/*wait=*/true);
      rig.ran += ")";
    });
    queue.Run(/*wait=*/false);
    EXPECT_EQ(rig.ran, nests ? "(b)" : "()b");
    EXPECT_FALSE(CallbackQueue::InCallback());
  }
}

TEST(CallbackQueue, SlowCallbackHoldsUpOnlyItsOwnQueueAndThoseWhoWaitForThat) {
  test::ForEachSchedule(100, [] {
    Rig rig;
    test::Gate slow;
    rig.Add(rig.plain, 0, "a", [&] { slow.Pass(); });
    const test::Client runner("runner", [&] { rig.plain.Run(/*wait=*/false); });
    test::RunUntilBlocked();
    rig.Add(rig.plain, 0, "b");
    rig.Add(rig.nesting, 0, "x");
    rig.plain.Run(/*wait=*/false);
    rig.nesting.Run(/*wait=*/false);
    test::Client waiter("waiter", [&] { rig.plain.Run(/*wait=*/true); });
    test::RunUntilBlocked();
    EXPECT_EQ(rig.ran, "ax");
    EXPECT_FALSE(waiter.done());
    slow.Open();
    waiter.Join();
    EXPECT_EQ(rig.ran, "axb");
  });
}

}  // namespace
}  // namespace oncelog::engine
