// Races with windows too narrow for the threaded model to meet in a run of CI's size.
#include "support/readable.h"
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

SCHEDULED_TEST(WakeUps, WakeupEndsAPollWhereverThatHasGot) {
  const auto reader = Must(rig_.OpenReadOnly());
  for (Log* log : {rig_.log.get(), reader.get()}) {
    const auto consumer = Must(log->NewConsumer());
    ASSERT_OK(consumer->Assign({partition_}));
    Records records;
    const test::Client poller("poller", [&] { EXPECT_OK(consumer->Poll(Duration(500), records)); });
    consumer->Wakeup();
    test::RunUntilBlocked();
    EXPECT_TRUE(poller.done());
  }
}

SCHEDULED_TEST(WakeUps, DescriptorMissesNoRecordThatComesDuringAPoll) {
  const auto reader = Must(rig_.OpenReadOnly());
  const auto consumer =
      Must((test::Scheduler().seed() % 2 == 0 ? rig_.log : reader)->NewConsumer());
  ASSERT_OK(consumer->Assign({partition_}));
  const int descriptor = Must(consumer->ReadyDescriptor());
  const test::Client writer("writer", [&] {
    for (int i = 0; i < 3; ++i) EXPECT_OK(rig_.log->Append(partition_, {{.value = "a"}}));
  });
  Records records;
  for (std::size_t read = 0; read < 3; read += records.size()) {
    ASSERT_TRUE(test::Within(Duration(100), [&] { return test::IsReadable(descriptor); }));
    ASSERT_OK(consumer->Poll(Duration(0), records));
  }
}

}  // namespace
}  // namespace oncelog::threads
