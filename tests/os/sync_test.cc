// The primitives of os/sync.h on real threads, which a scheduler would stand in for. The counters
// are not atomic, so ThreadSanitizer also checks that each primitive orders memory. A lost wake-up
// shows as a test that never ends.
#include "os/sync.h"

#include <chrono>
#include <functional>
#include <memory>
#include <new>
#include <vector>

#include "gtest/gtest.h"
#include "support/status.h"

namespace oncelog::os {
namespace {

constexpr int kCrowd = 4;

// Calls `body` with each number below `count`, each on a thread of its own, and waits for them.
void OnThreads(int count, const std::function<void(int)>& body) {
  std::vector<std::unique_ptr<Thread>> threads;
  for (int number = 0; number < count; ++number) {
    threads.push_back(test::Must(Thread::Start("test", [&body, number] { body(number); })));
  }
}

template <typename AnyMutex>
bool IsFree(AnyMutex& mutex) {
  bool taken = false;
  OnThreads(1, [&](int) {
    if (!mutex.try_lock()) return;
    const Lock lock(mutex, std::adopt_lock);
    taken = true;
  });
  return taken;
}

template <typename AnyMutex>
class SyncMutex : public testing::Test {};
using SyncMutexes = testing::Types<Mutex, BusyMutex>;
TYPED_TEST_SUITE(SyncMutex, SyncMutexes);

TYPED_TEST(SyncMutex, LosesNoUpdate) {
  constexpr int kUpdates = 5000;
  TypeParam mutex;
  int count = 0;
  OnThreads(kCrowd, [&](int) {
    for (int i = 0; i < kUpdates; ++i) {
      const Lock lock(mutex);
      const int seen = count;
      if (i % 500 == 0) Yield();  // The others then outlast their spinning, and sleep.
      count = seen + 1;
    }
  });
  EXPECT_EQ(count, kCrowd * kUpdates);
}

TYPED_TEST(SyncMutex, IsFreeOnlyOutsideALockOrInsideWithout) {
  TypeParam mutex;
  {
    const Lock lock(mutex);
    EXPECT_FALSE(IsFree(mutex));
    EXPECT_TRUE(Without(mutex, [&] { return IsFree(mutex); }));
    EXPECT_FALSE(IsFree(mutex));
    EXPECT_THROW(Without(mutex, [] { throw std::bad_alloc(); }), std::bad_alloc);
    EXPECT_FALSE(IsFree(mutex));
  }
  EXPECT_TRUE(IsFree(mutex));
}

TEST(SyncFutex, DoesNotSleepOnAWordThatHasChangedOrPastItsDeadline) {
  Futex word;
  word.store(1);
  word.WaitWhile(0);
  word.WaitWhile(1, Now());
  const Instant deadline = Now() + std::chrono::milliseconds(3);
  int waits = 0;
  for (; Now() < deadline; ++waits) word.WaitWhile(1, deadline);
  EXPECT_LT(waits, 10) << "it spins instead of sleeping";
}

// A barrier: in each round the last to arrive wakes the rest.
TEST(SyncFutex, WakeAllLeavesNobodyAsleep) {
  constexpr std::uint32_t kRounds = 200;
  Futex round;
  std::atomic<int> arrived = 0;
  OnThreads(kCrowd, [&](int) {
    for (std::uint32_t own = 0; own < kRounds; ++own) {
      if (++arrived % kCrowd == 0) {
        ++round;
        round.WakeAll();
      }
      while (round == own) round.WaitWhile(own);
    }
  });
  EXPECT_EQ(round, kRounds);
}

TEST(SyncCondVar, PassesATurnRoundItsWaiters) {
  constexpr int kTurns = 200;
  Mutex mutex;
  CondVar changed;
  int turn = 0;
  OnThreads(kCrowd, [&](int number) {
    const Lock lock(mutex);
    for (int i = 0; i < kTurns; ++i) {
      while (turn % kCrowd != number) changed.Wait(mutex);
      ++turn;
      changed.NotifyAll();
    }
  });
  EXPECT_EQ(turn, kCrowd * kTurns);
}

TEST(SyncSignal, KeepsOneNotificationForTheNextWait) {
  Signal signal;
  EXPECT_FALSE(signal.Wait(Now()));
  signal.Notify();
  signal.Notify();
  EXPECT_TRUE(signal.Wait(kNever));
  EXPECT_FALSE(signal.Wait(Now()));
}

TEST(SyncSignal, LosesNoNotificationBetweenTwoThreads) {
  constexpr int kTurns = 1000;
  Signal signals[2];
  int turn = 0;
  signals[0].Notify();
  OnThreads(2, [&](int number) {
    for (int i = 0; i < kTurns; ++i) {
      while (!signals[number].Wait(kNever)) continue;
      EXPECT_EQ(turn++, 2 * i + number);
      signals[1 - number].Notify();
    }
  });
  EXPECT_EQ(turn, 2 * kTurns);
}

TEST(SyncThread, HasItsOwnIdentityAndIsJoinedByDestruction) {
  const void* other = nullptr;
  const Instant wake = Now() + std::chrono::milliseconds(3);
  OnThreads(1, [&](int) {
    SleepUntil(wake);
    other = ThisThread();
  });
  EXPECT_GE(Now(), wake);
  EXPECT_NE(other, nullptr);
  EXPECT_NE(other, ThisThread());
}

// As the log's own thread does when a callback destroys the log.
TEST(SyncThread, MayDestroyItsOwnHandle) {
  std::unique_ptr<Thread> thread;
  const auto started = std::make_shared<Signal>();
  const auto destroyed = std::make_shared<Signal>();
  thread = test::Must(Thread::Start("test", [&thread, started, destroyed] {
    while (!started->Wait(kNever)) continue;
    thread = nullptr;
    destroyed->Notify();
  }));
  started->Notify();
  while (!destroyed->Wait(kNever)) continue;
  EXPECT_EQ(thread, nullptr);
}

}  // namespace
}  // namespace oncelog::os
