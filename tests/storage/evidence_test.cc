// The rule that tells damage from a torn write.
#include "storage/recovery/evidence.h"

#include "gtest/gtest.h"

namespace oncelog::storage {
namespace {

TEST(Evidence, ManifestProvesItsCheckpointsAndWhatTheJournalWrote) {
  EXPECT_EQ(Evidence().durable(), 0U);
  EXPECT_EQ(Evidence({.checkpoints = {{1, 300}, {2, 700}}}).durable(), 700U);
  EXPECT_EQ(Evidence({.segments = {{.base = 100, .length = 400}}}).durable(), 500U);
  EXPECT_EQ(Evidence({.segments = {{.base = 100}}}).durable(), 100 + kFirstFrameAt);
  EXPECT_EQ(Evidence({.segments = {{.base = 100, .generation = 3, .length = 400}}}).durable(), 0U);
}

TEST(Evidence, FrameProvesWhatWasSyncedBeforeItAndNothingLowersThat) {
  Evidence evidence;
  evidence.AddFrame(1000, {.unsynced = 400});
  evidence.AddFrame(1100, {.unsynced = 5000});
  evidence.AddWitness(200);
  EXPECT_TRUE(evidence.IsDamage(599));
  EXPECT_FALSE(evidence.IsDamage(600));
  EXPECT_EQ(evidence.DurableBytesOf({.base = 500}), 100U);
  EXPECT_EQ(evidence.DurableBytesOf({.base = 900}), 0U);
  EXPECT_EQ(evidence.DurableBytesOf({.base = 900, .length = 70}), 70U);
}

}  // namespace
}  // namespace oncelog::storage
