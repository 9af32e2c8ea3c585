#include "stream/copy_progress.h"

#include <optional>

#include "gtest/gtest.h"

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

}  // namespace
}  // namespace oncelog::test
