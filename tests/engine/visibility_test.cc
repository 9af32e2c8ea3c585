#include "engine/visibility.h"

#include "gtest/gtest.h"

namespace oncelog::engine {
namespace {

void AppendOne(Visibility& visibility, state::Partition& partition) {
  visibility.BeforeChange(partition);
  ++partition.end;
}

TEST(Visibility, ChangeShowsAndWakesAtOnceIfNoSyncIsAwaited) {
  Visibility visibility(/*awaits_sync=*/false);
  state::Partition partition = {.stream = 1};
  Watcher watcher = {.streams = {1}};
  visibility.Watch(watcher);
  AppendOne(visibility, partition);
  EXPECT_EQ(visibility.Of(partition).end, 1);
  EXPECT_TRUE(watcher.woken);
}

TEST(Visibility, FlushShowsOnlyTheChangesFromBeforeItBegan) {
  Visibility visibility(/*awaits_sync=*/true);
  state::Partition partition = {.stream = 1};
  AppendOne(visibility, partition);
  for (Offset durable = 0; durable < 5; ++durable) {
    visibility.BeginFlush();
    AppendOne(visibility, partition);
    EXPECT_EQ(visibility.Of(partition).end, durable);
    visibility.EndFlush();
    EXPECT_EQ(visibility.Of(partition).end, durable + 1);
  }
}

TEST(Visibility, TransactionHoldsTheStableOffsetUntilItsEndIsFlushed) {
  Visibility visibility(/*awaits_sync=*/true);
  state::Partition partition = {.stream = 1, .end = 5, .open = {2}};
  AppendOne(visibility, partition);  // Its marker.
  partition.open.clear();
  visibility.BeginFlush();
  EXPECT_EQ(visibility.Of(partition).stable, 2);
  visibility.EndFlush();
  EXPECT_EQ(visibility.Of(partition).stable, 6);
}

TEST(Visibility, WakesEagerWatchersAtTheChangeAndOthersAfterItsFlush) {
  Visibility visibility(/*awaits_sync=*/true);
  state::Partition partition = {.stream = 1};
  Watcher eager = {.streams = {1}, .eager = true};
  Watcher patient = {.streams = {2, 1}};
  Watcher elsewhere = {.streams = {2}, .eager = true};
  Watcher gone = {.streams = {1}, .eager = true};
  for (Watcher* watcher : {&eager, &patient, &elsewhere, &gone}) visibility.Watch(*watcher);
  visibility.Unwatch(gone);

  AppendOne(visibility, partition);
  visibility.BeginFlush();
  EXPECT_TRUE(eager.woken);
  EXPECT_FALSE(patient.woken);
  visibility.EndFlush();
  EXPECT_TRUE(patient.woken);
  EXPECT_FALSE(elsewhere.woken);
  visibility.WakeAll();
  EXPECT_TRUE(elsewhere.woken);
  EXPECT_FALSE(gone.woken);
}

}  // namespace
}  // namespace oncelog::engine
