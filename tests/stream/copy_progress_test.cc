#include "stream/mirror/copy_progress.h"

#include <optional>

#include "gtest/gtest.h"
#include "stream/mirror/origins.h"

namespace oncelog::test {
namespace {

// Destinations keep these, so later releases must read them.
TEST(MirrorBookmark, HasAFixedFormAndRefusesAnyOther) {
  const stream::CopyProgress progress = {"id", {{12, 3, false}, {0, 0, true}}};
  EXPECT_EQ(stream::ToBookmark(progress), "v1 'aWQ' 12:3:0 0:0:1");
  EXPECT_EQ(stream::FromBookmark("v1 'aWQ' 12:3:0 0:0:1"), progress);
  for (const char* other : {"", "v1", "v1 '", "v2 'aWQ' 1:0:0", "v1 '' -1:0:0", "v1 '' 1:0"}) {
    EXPECT_EQ(stream::FromBookmark(other), std::nullopt) << other;
  }
}

TEST(MirrorBookmark, AnchorsAndOriginsHaveFixedForms) {
  stream::Anchors anchors = {"id", std::vector<stream::Anchor>(stream::Anchors::kInShard + 1)};
  anchors.partitions.back() = {{12, "id", 3}, 40, {{5, "id", 1}}};
  EXPECT_EQ(anchors.ToBookmark(1), "v1 'aWQ' 12:'aWQ':3:40:'djEgJycgNTonYVdRJzox'");
  stream::Anchors read = {"", std::vector<stream::Anchor>(anchors.partitions.size())};
  for (const int shard : {0, 1}) ASSERT_TRUE(read.TakeBookmark(shard, anchors.ToBookmark(shard)));
  EXPECT_EQ(read.destination, "id");
  EXPECT_EQ(read.partitions, anchors.partitions);
  EXPECT_FALSE(read.TakeBookmark(1, "v1 'aWQ' 12:x:3:40:''"));

  const stream::Origins origins = {"id", {{"id", 2}}};
  EXPECT_EQ(origins.ToBookmark(), "v1 'aWQ' 'aWQ':2");
  EXPECT_EQ(stream::Origins::FromBookmark("v1 'aWQ' 'aWQ':2").TurnOf({"id"}), 2);
}

TEST(MirrorBookmark, OriginsStayFewAndKeepTurns) {
  stream::Origins origins;
  EXPECT_TRUE(origins.Add("turned", 1));
  for (int spool = 0; spool < 1000; ++spool) EXPECT_TRUE(origins.Add(std::to_string(spool)));
  EXPECT_FALSE(origins.Add("999"));
  EXPECT_FALSE(origins.Add("turned"));
  EXPECT_EQ(origins.TurnOf({"turned"}), 1);
  EXPECT_LE(origins.upstream.size(), 512U);
}

}  // namespace
}  // namespace oncelog::test
