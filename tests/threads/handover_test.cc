// LogOptions::wait_for_lock, in simulated time.
#include <memory>

#include "embedded/log_access.h"
#include "support/scheduled_test.h"

namespace oncelog::threads {
namespace {

using test::Must;

class Handover {
 public:
  static constexpr int kSchedules = 40;

 protected:
  Handover() {
    EXPECT_OK(rig_.Open());
    EXPECT_OK(rig_.log->CreateTopic(partition_.topic));
  }

  absl::StatusOr<std::unique_ptr<Log>> OpenWithin(Duration wait) {
    return internal::LogAccess::Open(rig_.environment(), "log",
                                     {.segment_bytes = 64 << 10, .wait_for_lock = wait});
  }

  const TopicPartition partition_ = {"t", 0};
  test::ScheduledLog rig_;
};

SCHEDULED_TEST(Handover, GivesUpWhenItsTimeIsOver) {
  const os::Instant start = os::Now();
  EXPECT_ERROR(OpenWithin(Duration(0)), kLocked);
  EXPECT_ERROR(OpenWithin(Duration(-1)), kInvalidArgument, "wait_for_lock");
  EXPECT_ERROR(OpenWithin(Duration(52)), kLocked);
  EXPECT_GE(os::Now() - start, Duration(52));
  EXPECT_LT(os::Now() - start, Duration(60));
}

SCHEDULED_TEST(Handover, ThoseWhoWaitTakeTurnsAndFindAllThatCameBefore) {
  const auto take_over = [&] {
    const auto log = Must(OpenWithin(Duration::max()));
    const ProducerIdentity producer = Must(log->InitProducer("p"));
    const Sequence next = Must(log->NextSequence(producer, partition_));
    test::SleepFor(Duration(12));
    EXPECT_OK(log->Append(producer, partition_, next, {{.value = "new"}}));
  };
  test::Client one("one", take_over);
  test::Client other("other", take_over);
  test::SleepFor(Duration(20));
  ASSERT_OK(rig_.log->Append(partition_, {{.value = "last of the old"}}));
  EXPECT_FALSE(one.done() || other.done());
  if (test::Scheduler().seed() % 2 == 0) internal::LogAccess::Kill(*rig_.log);
  rig_.log.reset();
  one.Join();
  other.Join();
  EXPECT_EQ(Must(Must(OpenWithin(Duration(0)))->WatermarksOf(partition_)).end, 3);
}

}  // namespace
}  // namespace oncelog::threads
