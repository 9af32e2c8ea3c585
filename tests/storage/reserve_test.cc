// Spending the reserve where a write finds no room in space that was allocated.
#include <cstdint>
#include <string>

#include "crash/scenario.h"

namespace oncelog::crash {
namespace {

// Each refused write leaves none, some or all of its bytes, depending on the seed.
TEST(Reserve, IsSpentOnACommitThatIsWrittenThrough) {
  int spent = 0;
  for (std::uint64_t seed = 1; seed <= 30; ++seed) {
    SCOPED_TRACE(seed);
    Scenario rig(seed, Durability::kProcessKill);
    rig.disk->AllowWritableMappings(false);
    ASSERT_OK(rig.Open());
    const TransactionId id = rig.Begin({"paid"});
    bool full = true;
    rig.disk->SetSaboteur([&](DiskOperation operation, const std::string& path) {
      if (operation == DiskOperation::kRemove && path.ends_with("reserve")) full = false;
      return full && operation == DiskOperation::kWrite ? DiskFault::kNoSpace : DiskFault::kNone;
    });
    const absl::Status committed = rig.manager().Commit(id);
    rig.disk->SetSaboteur(nullptr);
    ASSERT_OK(committed);
    spent += full ? 0 : 1;
    ASSERT_OK(rig.Put("next"));
    EXPECT_GT(Must(rig.log->Stats()).reserve_bytes, 0);
    ASSERT_OK(rig.Open());
    EXPECT_THAT(rig.Values(), ElementsAre("paid", "next"));
  }
  EXPECT_GT(spent, 5);
}

}  // namespace
}  // namespace oncelog::crash
