#include "engine/upkeep/linger_timers.h"

#include <functional>
#include <memory>
#include <string>
#include <utility>

#include "gtest/gtest.h"

namespace oncelog::engine {
namespace {

class LingerTimersTest : public testing::Test {
 protected:
  struct Task final : LingerTimers::Task {
    explicit Task(std::function<void(bool)> body) : fire(std::move(body)) {}
    bool Fire() override {
      fire(false);
      return true;
    }
    absl::Status FireAtClose() override {
      fire(true);
      return at_close;
    }
    absl::Status at_close;
    std::function<void(bool)> fire;
  };

  static os::Instant At(int milliseconds) { return os::Instant(Duration(milliseconds)); }

  // A task that adds `name` to `fired_`, with "!" if the log is closing.
  std::shared_ptr<Task> Schedule(int time, const std::string& name) {
    auto task = std::make_shared<Task>(
        [this, name](bool closing) { fired_ += closing ? name + "!" : name; });
    timers_.Schedule(At(time), task);
    return task;
  }

  Alarm alarm_;
  LingerTimers timers_{alarm_};
  std::string fired_;
};

TEST_F(LingerTimersTest, FireOnceInOrderOfTimeAndAllOnClosing) {
  const auto c = Schedule(30, "c");
  const auto a = Schedule(10, "a");
  const auto b = Schedule(20, "b");
  EXPECT_EQ(alarm_.due(), At(10));
  EXPECT_EQ(timers_.Fire(At(9)), At(10));
  EXPECT_EQ(fired_, "");
  EXPECT_EQ(timers_.Fire(At(20)), At(30));
  EXPECT_TRUE(timers_.Close().ok());
  EXPECT_EQ(fired_, "abc!");
}

TEST_F(LingerTimersTest, CloseFiresAllDespiteAnErrorAndThenRefusesMore) {
  const auto a = Schedule(1, "a");
  const auto b = Schedule(2, "b");
  a->at_close = absl::InternalError("lost");
  EXPECT_EQ(timers_.Close(), a->at_close);
  EXPECT_EQ(fired_, "a!b!");
  EXPECT_FALSE(timers_.Schedule(At(3), a));
}

TEST_F(LingerTimersTest, TaskWhoseOwnerIsGoneDoesNotFire) {
  const auto kept = Schedule(2, "kept");
  for (int i = 0; i < 200; ++i) Schedule(1, "gone");
  EXPECT_EQ(timers_.Fire(At(2)), os::kNever);
  EXPECT_EQ(fired_, "kept");
}

TEST_F(LingerTimersTest, TaskThatSchedulesItselfWaitsForTheNextRound) {
  int rounds = 0;
  std::shared_ptr<Task> task;
  task = std::make_shared<Task>([&](bool /*closing*/) {
    if (++rounds < 100) timers_.Schedule(At(1), task);
  });
  timers_.Schedule(At(1), task);
  EXPECT_EQ(timers_.Fire(At(5)), At(1));
  EXPECT_EQ(rounds, 1);
}

TEST_F(LingerTimersTest, TaskMayFireTheOthersAndEachFiresOnce) {
  const auto later = Schedule(2, "later ");
  const auto task = std::make_shared<Task>([&](bool /*closing*/) {
    EXPECT_EQ(timers_.Fire(At(5)), os::kNever);
    fired_ += "first";
  });
  timers_.Schedule(At(1), task);
  timers_.Fire(At(5));
  EXPECT_EQ(fired_, "later first");
}

}  // namespace
}  // namespace oncelog::engine
