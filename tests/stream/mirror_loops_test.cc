// Mirrors that would copy records back to where they came from.
#include "stream/mirror_sites.h"

namespace oncelog::test {
namespace {

class MirrorLoops : public MirrorEnds {
 protected:
  MirrorLoops() { options_.delete_after_copy = false; }
};

TEST_F(MirrorLoops, TheWayBackIsRefused) {
  from_.Give("a");
  for (int round = 0; round < 5; ++round) {
    ASSERT_OK(Copy());
    EXPECT_ERROR(Between(to_, from_)->RunUntilIdle(), kInvalidArgument, "one direction only");
  }
  EXPECT_EQ(from_.Has(), "a");
  EXPECT_EQ(to_.Has(), "a");
}

TEST_F(MirrorLoops, ARingIsRefusedWhereItCloses) {
  Site third;
  from_.Give("a");
  ASSERT_OK(Copy());
  ASSERT_OK(Between(to_, third)->RunUntilIdle());
  EXPECT_ERROR(Between(third, from_)->RunUntilIdle(), kInvalidArgument, "copy them back");
  EXPECT_EQ(from_.Has(), "a");
}

TEST_F(MirrorLoops, OtherTopicsMayGoTheOtherWay) {
  from_.Give("a", "orders");
  to_.Give("b", "replies");
  for (int round = 0; round < 2; ++round) {
    options_.topics = {"orders"};
    ASSERT_OK(Copy());
    options_.topics = {"replies"};
    ASSERT_OK(Between(to_, from_)->RunUntilIdle());
  }
  EXPECT_EQ(to_.Has("orders"), "a");
  EXPECT_EQ(from_.Has("replies"), "b");
}

TEST_F(MirrorLoops, ATopicCanBeTurnedRoundAndBack) {
  const auto end_of = [](Site& place) { return Must(place.log().WatermarksOf({"t", 0})).end; };
  from_.Give("a");
  ASSERT_OK(Copy());
  Site* source = &from_;
  Site* destination = &to_;
  for (const char* word : {"b", "c", "d"}) {
    std::swap(source, destination);
    const Offset its_own = end_of(*source);
    source->Give(word);
    const auto mirror = Between(*source, *destination);
    EXPECT_ERROR(mirror->RunUntilIdle(), kInvalidArgument, "turn it round");
    EXPECT_ERROR(mirror->Realign("t"), kInvalidArgument, "turn it round");
    ASSERT_OK(mirror->Realign("t", {its_own}));
    ASSERT_OK(mirror->RunUntilIdle());
  }
  EXPECT_EQ(from_.Has(), "a b c d");
  EXPECT_EQ(to_.Has(), "a b c d");
}

// A cluster's identity outlives its topics.
TEST_F(MirrorLoops, ALostTopicMayBeFilledFromItsCopy) {
  Remote cluster(from_.log());
  cluster.identity = "cluster";
  from_.Give("a");
  ASSERT_OK(Must(Mirror::Create(cluster, to_.log(), options_))->RunUntilIdle());
  const auto back = Must(Mirror::Create(to_.log(), cluster, options_));
  EXPECT_ERROR(back->RunUntilIdle(), kInvalidArgument, "copy them back");
  ASSERT_OK(from_.log().DeleteTopic("t"));
  ASSERT_OK(back->RunUntilIdle());
  to_.Give("b");
  ASSERT_OK(back->RunUntilIdle());
  EXPECT_EQ(from_.Has(), "a b");
}

// Each looks before the other has committed.
TEST_F(MirrorLoops, TwoThatStartAtOnceCopyNothingBack) {
  from_.Give("a");
  to_.Give("b");
  Remote from(from_.log(), Remote::kWithHistory);
  from.before_sync = [&] {
    from.before_sync = [] {};
    EXPECT_OK(Between(to_, from_)->RunUntilIdle());
  };
  const auto mirror = Must(Mirror::Create(from, to_.log(), options_));
  EXPECT_ERROR(mirror->RunUntilIdle(), kInvalidArgument, "copy them back");
  EXPECT_ERROR(Between(to_, from_)->RunUntilIdle(), kInvalidArgument, "copy them back");
  EXPECT_EQ(from_.Has(), "a b");
  EXPECT_EQ(to_.Has(), "b a");
}

TEST_F(MirrorLoops, ASourceRestoredFromABackupIsTurnedRoundAtTheGivenOffset) {
  from_.Give("a b");
  ASSERT_OK(Copy());
  from_.Backup();
  const Offset its_own = Must(to_.log().WatermarksOf({"t", 0})).end;
  to_.Give("c");
  from_.PutBack();
  const auto back = Between(to_, from_);
  ASSERT_OK(back->Realign("t", {its_own}));
  ASSERT_OK(back->RunUntilIdle());
  EXPECT_EQ(from_.Has(), "a b c");
}

TEST_F(MirrorLoops, TheWayBackStaysRefusedAfterARestore) {
  from_.Give("a");
  ASSERT_OK(Copy());
  from_.Backup();
  from_.PutBack();
  EXPECT_ERROR(Between(to_, from_)->RunUntilIdle(), kInvalidArgument, "copy them back");
  EXPECT_EQ(from_.Has(), "a");
}

TEST_F(MirrorLoops, WhatTheFirstReleaseCopiedIsTurnedRoundAtTheGivenOffset) {
  const std::string topic = "late.payments";
  options_.topics = {topic};
  from_.TakeFromRelease("log");
  to_.TakeFromRelease("mirror");
  const std::string before = from_.Has(topic);
  std::vector<Offset> its_own;
  for (int i = 0; i < Must(to_.log().OptionsOf(topic)).partitions; ++i) {
    its_own.push_back(Must(to_.log().WatermarksOf({topic, i})).end);
  }
  const auto back = Between(to_, from_);
  ASSERT_OK(back->Realign(topic, its_own));
  ASSERT_OK(back->RunUntilIdle());
  EXPECT_EQ(from_.Has(topic), before);
}

TEST_F(MirrorLoops, TwoThatFeedOneTopicAreBothRemembered) {
  Site other;
  from_.Give("a");
  other.Give("x");
  Remote from(from_.log(), Remote::kWithHistory);
  from.before_sync = [&] {
    from.before_sync = [] {};
    EXPECT_OK(Must(Mirror::Create(other.log(), to_.log(), {.name = "other"}))->RunUntilIdle());
  };
  ASSERT_OK(Must(Mirror::Create(from, to_.log(), options_))->RunUntilIdle());
  EXPECT_ERROR(Between(to_, other)->RunUntilIdle(), kInvalidArgument, "copy them back");
  EXPECT_EQ(other.Has(), "x");
}

TEST_F(MirrorLoops, FillingALostTopicOutlivesAnAbort) {
  harness::Simulation simulation(1);
  Remote cluster(simulation.log());
  cluster.identity = "cluster";
  ASSERT_OK(harness::Feed(simulation.log(), "t", Words("a")));
  ASSERT_OK(Must(Mirror::Create(cluster, to_.log(), options_))->RunUntilIdle());
  ASSERT_OK(simulation.log().DeleteTopic("t"));
  simulation.FailNext(harness::Call::kCommitTransaction, harness::Fault::kTimeOut);
  EXPECT_OK(Must(Mirror::Create(to_.log(), cluster, options_))->RunUntilIdle());
  EXPECT_EQ(WordsIn(simulation.log(), "t"), "a");
}

}  // namespace
}  // namespace oncelog::test
