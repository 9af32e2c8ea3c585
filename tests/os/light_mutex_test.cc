#include "os/light_mutex.h"

#include <mutex>
#include <thread>
#include <vector>

#include "gtest/gtest.h"

namespace oncelog::os {
namespace {

TEST(LightMutex, RefusesASecondHolderUntilItIsUnlocked) {
  Unfenced mutex;
  ASSERT_TRUE(mutex.try_lock());
  EXPECT_FALSE(mutex.try_lock());
  mutex.unlock();
  EXPECT_TRUE(mutex.try_lock());
}

TEST(LightMutex, LosesNoUpdateAndLeavesNoThreadAsleep) {
  constexpr int kThreads = 6;
  constexpr int kTurns = 20'000;
  LightMutex mutex;
  int count = 0;
  std::vector<std::jthread> threads(kThreads);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      for (int turn = 0; turn < kTurns; ++turn) {
        const std::lock_guard lock(mutex);
        const int before = count;
        if (turn % 1000 == 0) std::this_thread::yield();  // So that others have to sleep.
        count = before + 1;
      }
    });
  }
  threads.clear();
  EXPECT_EQ(count, kThreads * kTurns);
}

}  // namespace
}  // namespace oncelog::os
