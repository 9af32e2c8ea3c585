// Races with windows too narrow for the threaded model to meet in a run of CI's size.
#include "support/scheduled_test.h"

namespace oncelog::threads {
namespace {

using test::Must;

class WakeUps {
 public:
  static constexpr int kSchedules = 200;

 protected:
  WakeUps() {
    EXPECT_OK(rig_.Open());
    EXPECT_OK(rig_.log->CreateTopic(partition_.topic));
  }

  const TopicPartition partition_ = {"t", 0};
  test::ScheduledLog rig_;
};

// The timer would sync the abort, but a refused call waits for nothing.
SCHEDULED_TEST(WakeUps, PollPassesATransactionThatACallFindsOverdueBeforeTheTimerDoes) {
  constexpr Duration kTimeout(5);
  TransactionManager& manager = rig_.log->transactions();
  const TransactionId id = Must(manager.Begin(Must(manager.Init("late", {.timeout = kTimeout}))));
  ASSERT_OK(manager.Append(id, partition_, 0, {{.value = "aborted"}}));
  ASSERT_OK(rig_.log->Append(partition_, {{.value = "behind"}}));
  const auto consumer = Must(rig_.log->NewConsumer());
  ASSERT_OK(consumer->Assign({partition_}));
  Records records;
  const test::Client poller("poller", [&] { EXPECT_OK(consumer->Poll(Duration(500), records)); });

  test::SleepFor(kTimeout);
  EXPECT_ERROR(manager.Append(id, partition_, 1, {Record()}), kTransactionAborted);
  test::RunUntilBlocked();
  EXPECT_TRUE(poller.done());
  EXPECT_EQ(records.size(), 1U);
}

}  // namespace
}  // namespace oncelog::threads
