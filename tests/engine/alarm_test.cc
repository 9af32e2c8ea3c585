#include "engine/alarm.h"

#include "gtest/gtest.h"
#include "harness/sim_clock.h"
#include "support/scheduled.h"

namespace oncelog::engine {
namespace {

TEST(Alarm, OnlyComesForwardAndIsTakenOnce) {
  const os::Instant due(Duration(10));
  Alarm alarm;
  EXPECT_EQ(alarm.due(), os::kNever);
  for (const int later : {5, 0, 7}) alarm.WakeBy(due + Duration(later));
  EXPECT_FALSE(alarm.Take(due - Duration(1)));
  EXPECT_TRUE(alarm.Take(due));
  EXPECT_FALSE(alarm.Take(due + Duration(100)));
}

TEST(Alarm, WaitLastsUntilItIsDueAndClearsIt) {
  harness::SimClock clock;
  const os::Instant due = clock.Now() + Duration(10);
  Alarm alarm;
  alarm.WakeBy(due);
  EXPECT_TRUE(alarm.Wait(clock));
  EXPECT_EQ(clock.Now(), due);
  EXPECT_EQ(alarm.due(), os::kNever);
}

TEST(Alarm, AnotherThreadWakesAndStopsAWaiter) {
  test::ForEachSchedule(200, [] {
    const auto clock = os::SystemClock();
    Alarm alarm;
    Alarm answer;
    const test::Client job("job", [&] {
      while (alarm.Wait(*clock)) answer.Wake();
    });
    for (int i = 0; i < 5; ++i) {
      alarm.Wake();
      EXPECT_TRUE(answer.Wait(*clock));
    }
    alarm.Stop();
  });
}

TEST(Alarm, StopOutranksBeingDue) {
  harness::SimClock clock;
  Alarm alarm;
  alarm.Wake();
  alarm.Stop();
  EXPECT_FALSE(alarm.Wait(clock));
}

}  // namespace
}  // namespace oncelog::engine
