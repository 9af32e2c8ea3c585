// What a log keeps of segments that it is not reading.
#include "storage/segments/pin_cache.h"

#include "gtest/gtest.h"
#include "storage/segments/stream_filter.h"

namespace oncelog::storage {
namespace {

std::weak_ptr<int> KeepNew(PinCache::Slot& slot, std::uint64_t cost) {
  const auto kept = std::make_shared<int>();
  slot.Keep(kept, cost);
  return kept;
}

TEST(PinCache, LetsGoOfTheOldestPastItsBudgetAndOfWhatASlotHeld) {
  PinCache cache(10);
  PinCache::Slot a(cache);
  PinCache::Slot b(cache);
  const auto replaced = KeepNew(a, 6);
  const auto oldest = KeepNew(a, 6);
  const auto second = KeepNew(b, 6);
  EXPECT_TRUE(replaced.expired() && !oldest.expired());
  std::weak_ptr<int> huge;
  {
    PinCache::Slot c(cache);
    huge = KeepNew(c, 100);
    EXPECT_TRUE(oldest.expired() && !second.expired() && !huge.expired());
  }
  EXPECT_TRUE(huge.expired());
}

TEST(StreamFilter, NeverDeniesAStreamAndIsExactForFew) {
  const StreamFilter few({3, 4, 4000});
  for (StreamId stream = 0; stream < 9000; ++stream) {
    EXPECT_EQ(few.MayHold(stream), stream == 3 || stream == 4 || stream == 4000) << stream;
  }
  const std::vector<StreamId> far_apart = {1, 5000, 1'000'000, UINT64_MAX};
  for (const StreamId stream : far_apart) EXPECT_TRUE(StreamFilter(far_apart).MayHold(stream));
  EXPECT_FALSE(StreamFilter({}).MayHold(1));
}

}  // namespace
}  // namespace oncelog::storage
