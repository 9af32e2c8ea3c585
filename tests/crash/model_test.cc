#include <algorithm>
#include <cstdlib>
#include <iostream>

#include "crash/history.h"
#include "gtest/gtest.h"
#include "support/scale.h"
#include "support/scratch.h"

namespace oncelog::crash {
namespace {

std::int64_t PowerCutsWanted() {
  const char* text = std::getenv("ONCELOG_POWER_CUTS");
  return text != nullptr ? std::strtoll(text, nullptr, 10) : test::Scaled(10'000);
}

TEST(ModelTest, RandomHistoriesSurviveFaultsAtAnyFileOperation) {
  const std::int64_t wanted = PowerCutsWanted();
  Tally tally;
  std::uint64_t seed = test::Seed();
  do {
    const std::string failure = History(seed, tally).Run();
    ASSERT_TRUE(failure.empty()) << failure << "\nTo see it again: ONCELOG_SEED=" << seed
                                 << " ONCELOG_POWER_CUTS=1";
    ++seed;
    ++tally["histories"];
  } while (tally["power cuts"] < wanted);

  for (const auto& [what, count] : tally) std::cout << count << ' ' << what << '\n';
  if (wanted < 5000) return;
  for (const char* what :
       {"aborted records removed", "backups compared", "calls in doubt",
        "calls refused for a descriptor", "calls refused for a fault", "calls refused for space",
        "expired groups", "expired producers", "expired transactional ids", "faults in recovery",
        "read-only opens", "records compacted", "records deleted",
        "recoveries that lost unsynced work", "replays compared", "retries across a crash",
        "shortages that passed", "timeouts", "tombstones removed"}) {
    EXPECT_GT(tally[what], 0) << "the histories no longer reach: " << what;
  }
}

}  // namespace
}  // namespace oncelog::crash
