// What a durable append must not wait for.
#include "support/scheduled_test.h"

namespace oncelog::threads {
namespace {

class SlowUpkeep {
 public:
  static constexpr int kSchedules = 10;

 protected:
  SlowUpkeep() {
    EXPECT_OK(rig_.Open());
    EXPECT_OK(rig_.log->CreateTopic(partition_.topic));
  }

  // Each takes a minute.
  void SlowDown(harness::DiskOperation slow) {
    rig_.disk->SetDelay([slow](harness::DiskOperation operation, const std::string& /*path*/) {
      if (operation == slow) test::SleepFor(std::chrono::minutes(1));
    });
  }
  void ExpectPromptRolls() {
    const std::string value(30'000, 'v');
    const os::Instant start = os::Now();
    for (int i = 0; i < kAppends; ++i) ASSERT_OK(rig_.log->Append(partition_, {{.value = value}}));
    EXPECT_LT(os::Now() - start, std::chrono::minutes(1));
  }

  static constexpr int kAppends = 6;
  const TopicPartition partition_ = {"t", 0};
  test::ScheduledLog rig_;
};

SCHEDULED_TEST(SlowUpkeep, RollsWaitForNoManifestAndOutliveAPowerCut) {
  SlowDown(harness::DiskOperation::kRename);
  ExpectPromptRolls();
  rig_.disk->PowerCutLosingAll();
  rig_.disk->SetDelay(nullptr);
  ASSERT_OK(rig_.Open());
  EXPECT_EQ(test::Must(rig_.log->WatermarksOf(partition_)).end, kAppends);
}

SCHEDULED_TEST(SlowUpkeep, RollsWaitForNoRemoval) {
  ExpectPromptRolls();
  ASSERT_OK(rig_.log->DeleteBefore(partition_, kAppends));
  SlowDown(harness::DiskOperation::kRemove);
  const test::Client cleaner("cleaner", [&] { EXPECT_OK(rig_.log->Clean()); });
  test::SleepFor(std::chrono::seconds(1));
  ASSERT_FALSE(cleaner.done());
  ExpectPromptRolls();
  rig_.disk->SetDelay(nullptr);
}

}  // namespace
}  // namespace oncelog::threads
