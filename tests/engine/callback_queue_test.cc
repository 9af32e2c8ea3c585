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
      CallbackQueue::Strand& strand, Position position, const std::string& name,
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
    queue.Add(strand, ticket);
  }

  SyncProgress progress;
  CallbackQueue queue{progress};
  CallbackQueue::Strand plain{/*nests=*/false};
  CallbackQueue::Strand nesting{/*nests=*/true};
  std::string ran;
};

TEST(CallbackQueue, RunsInOrderAndNoSoonerThanTheSync) {
  Rig rig;
  rig.Add(rig.plain, 10, "a");
  rig.Add(rig.plain, 20, "b");
  rig.Add(rig.plain, 0, "c");
  rig.queue.RunAll();
  EXPECT_EQ(rig.ran, "");
  rig.progress.Advance({19});
  rig.queue.RunAll();
  EXPECT_EQ(rig.ran, "a");
  EXPECT_EQ(rig.plain.size(), 2);
  rig.progress.Advance({20});
  rig.queue.RunAll();
  EXPECT_EQ(rig.ran, "abc");
}

TEST(CallbackQueue, FailureReachesOnlyWhatWasNotSynced) {
  Rig rig;
  rig.Add(rig.plain, 10, "a");
  rig.Add(rig.plain, 20, "b");
  rig.Add(rig.plain, 20, "c", [] {}, /*is_change=*/false);
  rig.progress.Advance({10});
  rig.progress.Fail(MakeError(Error::kIo, "broken"));
  rig.queue.RunAll();
  EXPECT_EQ(rig.ran, "ab?c!");
}

TEST(CallbackQueue, OnlyAStrandThatNestsRunsInsideItsOwnCallback) {
  for (const bool nests : {false, true}) {
    Rig rig;
    CallbackQueue::Strand& strand = nests ? rig.nesting : rig.plain;
    rig.Add(strand, 0, "(", [&] {
      EXPECT_TRUE(CallbackQueue::InCallback());
      rig.Add(strand, 0, "b");
      rig.queue.Run(strand, /*wait=*/true);
      rig.ran += ")";
    });
    rig.queue.RunAll();
    EXPECT_EQ(rig.ran, nests ? "(b)" : "()b");
    EXPECT_FALSE(CallbackQueue::InCallback());
  }
}

TEST(CallbackQueue, SlowCallbackHoldsUpOnlyItsOwnStrandAndThoseWhoWaitForThat) {
  test::ForEachSchedule(100, [] {
    Rig rig;
    test::Gate slow;
    rig.Add(rig.plain, 0, "a", [&] { slow.Pass(); });
    const test::Client runner("runner", [&] { rig.queue.RunAll(); });
    test::RunUntilBlocked();
    rig.Add(rig.plain, 0, "b");
    rig.Add(rig.nesting, 0, "x");
    rig.queue.RunAll();
    test::Client waiter("waiter", [&] { rig.queue.Run(rig.plain, /*wait=*/true); });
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
