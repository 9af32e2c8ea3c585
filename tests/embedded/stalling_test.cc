// Members of a group that stall for longer than max_poll_interval.
#include "embedded/fixture.h"
#include "oncelog/processor.h"

namespace oncelog::test {
namespace {

ONCELOG_SUITE(Stalling, LogFixture, kSyncedMode);

TEST_P(Stalling, EvictedMemberDoesNotFenceItsReplacement) {
  const auto zombie = Member({.group = "g", .instance_id = "i"});
  Advance(minutes(6));
  const auto heir = Member({.group = "g", .instance_id = "i"});
  Records records;
  EXPECT_ERROR(zombie->Poll(Duration(0), records), kFenced);
  EXPECT_OK(heir->Poll(Duration(0), records));
}

TEST_P(Stalling, EvictedProcessorDoesNotStopItsReplacement) {
  Put(kT0, "a");
  const auto start = [&] {
    return Must(Processor::Create(*log_, {.group = "g", .transactional_id = "p", .inputs = {"t"}},
                                  [](const StoredRecord&, auto&) { return absl::OkStatus(); }));
  };
  const auto zombie = start();
  Advance(minutes(6));
  const auto heir = start();
  EXPECT_ERROR(zombie->RunUntilIdle(), kFenced);
  EXPECT_OK(heir->RunUntilIdle());
}

TEST_P(Stalling, SlowAssignmentCallbackDoesNotKeepPollForEver) {
  int calls = 0;
  const auto consumer = Member({.group = "g", .on_assignment = [&](auto) {
                                  if (++calls < 20) Advance(minutes(6));
                                }});
  PollOnce(*consumer);
  EXPECT_LT(calls, 20) << "one Poll(0) went on for as long as the callback was slow";
}

}  // namespace
}  // namespace oncelog::test
