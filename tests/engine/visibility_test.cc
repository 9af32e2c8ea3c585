#include "engine/visibility.h"

#include <vector>

#include "gtest/gtest.h"

namespace oncelog::engine {
namespace {

void AppendOne(Visibility& visibility, state::Partition& partition) {
  visibility.BeforeChange(partition);
  ++partition.end;
}

// A poll that waits for any of some subjects.
struct WaitingPoll {
  WaitingPoll(Visibility& visibility, const std::vector<Subject>& subjects) {
    visibility.watches().Reset(list, subjects.size());
    for (const std::size_t index : list.due) {
      visibility.watches().Set(list, index, subjects[index]);
      list.due.Erase(index);
    }
  }
  bool woken() const { return !watcher.is_waiting; }

  Watcher watcher = {.is_waiting = true};
  Watchlist list{&watcher};
};

TEST(Visibility, ChangeShowsAndWakesAtOnceIfNoSyncIsAwaited) {
  Visibility visibility(/*awaits_sync=*/false);
  state::Partition partition = {.stream = 1};
  WaitingPoll watcher(visibility, {Subject::Visible(1)});
  AppendOne(visibility, partition);
  EXPECT_EQ(visibility.Of(partition).end, 1);
  EXPECT_TRUE(watcher.woken());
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
  WaitingPoll eager(visibility, {visibility.WrittenOf(1)});
  WaitingPoll patient(visibility, {Subject::Visible(2), Subject::Visible(1)});
  WaitingPoll elsewhere(visibility, {visibility.WrittenOf(2)});
  WaitingPoll gone(visibility, {visibility.WrittenOf(1)});
  visibility.watches().Drop(gone.list);

  AppendOne(visibility, partition);
  visibility.BeginFlush();
  EXPECT_TRUE(eager.woken());
  EXPECT_FALSE(patient.woken());
  visibility.EndFlush();
  EXPECT_TRUE(patient.woken());
  EXPECT_EQ(patient.list.due.From(0), 1);
  EXPECT_FALSE(elsewhere.woken());
  visibility.WakeAll();
  EXPECT_TRUE(elsewhere.woken());
  EXPECT_FALSE(gone.woken());
}

TEST(Visibility, EventWakesOnlyThoseWhoWatchItsTopicOrTransaction) {
  Visibility visibility(/*awaits_sync=*/true);
  const state::State state;
  WaitingPoll of_t(visibility, {Subject::Topic("t"), Subject::EndOf(TransactionId{1})});
  WaitingPoll of_u(visibility, {Subject::Topic("u")});
  visibility.BeforeEvent(format::PutTopic{.name = "v"}, state);
  visibility.BeforeEvent(format::DeleteTopic{"v"}, state);
  visibility.BeforeEvent(format::End{.transaction = TransactionId{2}}, state);
  EXPECT_FALSE(of_t.woken() || of_u.woken());
  visibility.BeforeEvent(format::End{.transaction = TransactionId{1}}, state);
  EXPECT_TRUE(of_t.woken());
  EXPECT_FALSE(of_u.woken());
  visibility.BeforeEvent(format::DeleteTopic{"u"}, state);
  EXPECT_TRUE(of_u.woken());
}

}  // namespace
}  // namespace oncelog::engine
