// Callers who share syncs, through the Store that leads them. The scheduler reports one that is
// never woken.
#include <deque>
#include <functional>

#include "gtest/gtest.h"
#include "support/scheduled.h"
#include "support/status.h"

namespace oncelog::engine {
namespace {

// One append's sync is under way and held, and five more appends wait behind it.
void BehindAHeldSync(const std::function<void(test::ScheduledLog&)>& meanwhile, Error expected,
                     std::int64_t syncs) {
  test::ForEachSchedule(50, [&] {
    test::ScheduledLog rig;
    rig.options.background_threads = false;
    ASSERT_OK(rig.Open());
    ASSERT_OK(rig.log->CreateTopic("t"));
    const std::int64_t before = test::Must(rig.log->Stats()).syncs.count;
    rig.HoldSyncs();
    std::deque<test::Client> clients;
    for (int i = 0; i < 6; ++i) {
      clients.emplace_back("appender", [&] {
        EXPECT_EQ(ErrorOf(rig.log->Append({"t", 0}, {{.value = "v"}}).status()), expected);
      });
      if (i == 0) test::RunUntilBlocked();
    }
    test::RunUntilBlocked();
    for (const test::Client& client : clients) EXPECT_FALSE(client.done());
    meanwhile(rig);
    rig.ReleaseSyncs();
    clients.clear();
    rig.disk->Revive();
    EXPECT_EQ(test::Must(rig.log->Stats()).syncs.count - before, syncs);
  });
}

TEST(GroupCommit, ThoseWhoCameTooLateShareTheNextFlush) {
  BehindAHeldSync([](test::ScheduledLog& /*rig*/) {}, Error::kNone, 2);
}

TEST(GroupCommit, FailedFlushWakesEveryoneAndIsNotRepeated) {
  BehindAHeldSync([](test::ScheduledLog& rig) { rig.disk->PowerCut(); }, Error::kOutcomeUnknown, 1);
}

}  // namespace
}  // namespace oncelog::engine
