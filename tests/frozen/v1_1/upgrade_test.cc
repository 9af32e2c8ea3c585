// An upgrade as users meet it. Release 1.0 was killed with half of its work done, and left
// from_1_0/; write_from_1_0.cc tells that story. The same service now goes on.
#include <map>
#include <string>
#include <vector>

#include "fixture.h"
#include "oncelog/disk_state.h"
#include "till.h"

namespace oncelog::frozen::till {
namespace {

class Upgrade : public FrozenTest {
 protected:
  Upgrade() : FrozenTest("from_1_0") {}

  static std::size_t Count(Log& log, const char* topic) {
    return Must(harness::ReadAll(log, topic)).size();
  }

  // Takes 100 more payments, and lets the processor and the spool catch up.
  void Live(const ProcessorOptions& options) {
    const auto log = Open("log");
    const auto far = Open("far");
    EXPECT_TRUE(Must(Pay(*log, paid_ - 1)).duplicate);  // The till never heard its last answer.
    for (int i = 0; i < 100; ++i) EXPECT_FALSE(Must(Pay(*log, paid_++)).duplicate);
    ASSERT_OK(Must(Processor::Create(*log, options, Sum))->RunUntilIdle());
    ASSERT_OK(Must(Mirror::Create(*log, *far, Spooling()))->RunUntilIdle());
    ASSERT_OK(log->Clean());

    std::vector<harness::Message> expected;
    std::map<std::string, int> sums;
    for (const int partition : {0, 1}) {
      for (int number = partition; number < paid_; number += 2) {
        expected.emplace_back(PayerOf(number), std::to_string(sums[PayerOf(number)] += number));
      }
    }
    EXPECT_EQ(Must(harness::ReadAll(*far, "sums")), expected);
    EXPECT_EQ(Count(*log, "payments"), expected.size());
    EXPECT_EQ(Count(*log, "sums"), 0U);
  }

  int paid_ = kPaymentsOf1_0;
};

TEST_F(Upgrade, FindsTheWorkHalfDone) {
  const auto log = Open("log", {.read_only = true});
  EXPECT_EQ(Count(*log, "payments"), 2000U);
  // Of 1,500 sums, 900 are copied, and 300 of those are still in the spool.
  EXPECT_EQ(Count(*Open("far"), "sums"), 900U);
  EXPECT_EQ(Count(*log, "sums"), 900U);
}

TEST_F(Upgrade, LogStateAndSpoolGoOn) {
  Live(Summing());
  Live(Summing());
  for (const char* name : {"log", "far"}) EXPECT_TRUE(Must(VerifyLog(copy_ / name)).damage.empty());
}

TEST_F(Upgrade, StateMovesToDiskAndBack) {
  ProcessorOptions on_disk = Summing();
  on_disk.storage = DiskState(copy_ / "store");
  Live(on_disk);
  Live(Summing());
  Live(on_disk);
}

}  // namespace
}  // namespace oncelog::frozen::till
