// The cleaner's choices, which need no disk.
#include <cmath>
#include <vector>

#include "gmock/gmock.h"
#include "storage/cleaning/choice.h"
#include "storage/cleaning/compaction_pace.h"

namespace oncelog::storage {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using testing::Pair;

TEST(ChooseMerges, LeavesLargeNeighboursAlone) {
  EXPECT_THAT(ChooseMerges({{90, false}, {2, true}, {3, true}, {80, false}}, 200, 8),
              ElementsAre(Merge{1, 2}));
  EXPECT_THAT(ChooseMerges({{1, false}, {1, false}, {1, false}}, 100, 8), IsEmpty());
}

TEST(ChooseMerges, CoversEveryWantedSegmentWithinTheSize) {
  EXPECT_THAT(ChooseMerges({{40, true}, {40, true}, {40, true}, {500, true}}, 100, 8),
              ElementsAre(Merge{0, 1}, Merge{2, 2}, Merge{3, 3}));
}

TEST(ChooseMerges, CopiesEachByteOnlyLogarithmicallyOften) {
  constexpr int kSegments = 2000;
  std::vector<Candidate> segments;
  std::uint64_t copied = 0;
  for (int i = 0; i < kSegments; ++i) {
    segments.push_back({1, true});
    const std::vector<Merge> merges = ChooseMerges(segments, 1 << 20, 8);
    for (auto merge = merges.rbegin(); merge != merges.rend(); ++merge) {
      Candidate merged;
      for (std::size_t at = merge->first; at <= merge->last; ++at) merged.live += segments[at].live;
      segments.erase(segments.begin() + merge->first, segments.begin() + merge->last);
      segments[merge->first] = merged;
      copied += merged.live;
    }
    ASSERT_LE(segments.size(), 24U);
  }
  EXPECT_LT(static_cast<double>(copied), kSegments * (2 + std::log2(kSegments)));
}

WeighedSegment Weighed(Position base, std::uint64_t live) {
  return {{.base = base, .length = 1000}, {.live = live, .dead = 1000 - live, .empty = live == 0}};
}

TEST(ChooseWork, InTheBackgroundRewritesOnlyWhatIsHalfDead) {
  const std::vector segments = {Weighed(0, 0), Weighed(1000, 500), Weighed(2000, 900)};
  const CleanWork thrifty = ChooseWork(segments, Effort::kThrifty, 1000);
  EXPECT_THAT(thrifty.dropped, ElementsAre(0));
  EXPECT_THAT(thrifty.merges, ElementsAre(Pair(1000, 1000)));
  EXPECT_EQ(thrifty.end, 2000U);
  const CleanWork pressed = ChooseWork(segments, Effort::kPressed, 1000);
  EXPECT_THAT(pressed.merges, ElementsAre(Pair(1000, 1000), Pair(2000, 2000)));
  EXPECT_EQ(pressed.end, 3000U);
}

TEST(CompactionPace, AfterAPoorSurveyWaitsForTwiceAsMuch) {
  CompactionPace pace({});
  std::vector segments = {Weighed(0, 1000)};
  const auto wants_keys = [&](std::uint64_t uncompacted) {
    segments[0].weight.uncompacted = uncompacted;
    return pace.WantsKeys(segments, Effort::kThrifty, 1000);
  };
  EXPECT_FALSE(wants_keys(500));
  EXPECT_TRUE(wants_keys(600));
  EXPECT_FALSE(pace.Accept({.dead_bytes = {{0, 100}}}, true, segments, Effort::kThrifty, {}));
  EXPECT_FALSE(wants_keys(1200));
  EXPECT_TRUE(wants_keys(1201));
  EXPECT_TRUE(pace.Accept({.dead_bytes = {{0, 500}}}, true, segments, Effort::kThrifty, {}));
  EXPECT_TRUE(wants_keys(600));
}

TEST(CleanPlan, TombstoneGoesOnlyWhenOldAndPastEveryOlderValue) {
  using enum CleanPlan::Fate;
  CleanPlan plan = {.keys = KeyMap(1, 1)};
  const StreamPlan stream = {.tombstones_before = 5, .tombstones_until = Timestamp(Duration(100))};
  const format::BatchHead old = {.stream = 1, .append_time = Timestamp(Duration(100))};
  const format::BatchHead young = {.stream = 1, .append_time = Timestamp(Duration(101))};
  EXPECT_EQ(plan.FateOf(stream, old, {.offset = 4, .key = "k"}), kExpiredTombstone);
  EXPECT_EQ(plan.FateOf(stream, old, {.offset = 5, .key = "k"}), kKept);
  EXPECT_EQ(plan.FateOf(stream, young, {.offset = 4, .key = "k"}), kKept);
  EXPECT_EQ(plan.FateOf(stream, old, {.offset = 4, .key = "k", .value = ""}), kKept);

  ASSERT_TRUE(plan.keys.Note(1, "k", 8) && plan.keys.Note(1, "k", 9));
  EXPECT_FALSE(plan.keys.Note(1, "one too many", 10));
  EXPECT_EQ(plan.FateOf(stream, young, {.offset = 8, .key = "k"}), kSuperseded);
  EXPECT_EQ(plan.FateOf(stream, young, {.offset = 9, .key = "k"}), kKept);
  EXPECT_EQ(plan.FateOf(stream, {.stream = 2}, {.offset = 8, .key = "k"}), kKept);
}

}  // namespace
}  // namespace oncelog::storage
