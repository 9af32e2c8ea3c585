// Following a refusal's advice doubles nothing, whatever came before.
#include "stream/mirror_sites.h"

namespace oncelog::test {
namespace {

class MirrorAdvice : public MirrorEnds {
 protected:
  MirrorAdvice() { options_.delete_after_copy = false; }

  // Runs a mirror, and realigns it if it is refused and no offsets are asked for.
  void Follow(Site& from, Site& to) {
    const auto mirror = Between(from, to);
    const absl::Status status = mirror->RunUntilIdle();
    if (status.ok()) return;
    EXPECT_ERROR(status, kInvalidState);
    if (mirror->Realign("t").ok()) ASSERT_OK(mirror->RunUntilIdle());
  }
};

TEST_F(MirrorAdvice, ARelayThatWentBackAndWasFilledAgain) {
  Site third;
  from_.Give("a");
  ASSERT_OK(Copy());
  to_.Backup();
  from_.Give("b c");
  ASSERT_OK(Copy());
  Follow(to_, third);
  to_.PutBack();
  ASSERT_OK(Copy());
  Follow(to_, third);
  EXPECT_EQ(third.Has(), "a b c");
}

TEST_F(MirrorAdvice, ARelayThatLostAllAndIsNotYetFilledAgain) {
  Site third;
  from_.Give("a b");
  ASSERT_OK(Copy());
  Follow(to_, third);
  ASSERT_OK(to_.log().DeleteTopic("t"));
  ASSERT_OK(Start()->Realign("t"));
  EXPECT_ERROR(Between(to_, third)->Realign("t"), kInvalidState, "--realign=t=?");
  ASSERT_OK(Copy());
  Follow(to_, third);
  EXPECT_EQ(third.Has(), "a b");
}

TEST_F(MirrorAdvice, PartitionsThatTheSourceLostAndGetsBack) {
  constexpr int kLast = 200;  // In another bookmark than partition 0.
  ASSERT_OK(from_.log().CreateTopic("t"));
  from_.Copy("narrow");
  ASSERT_OK(from_.log().AlterTopic("t", {.partitions = kLast + 1}));
  from_.GiveTo(1, "a");
  from_.GiveTo(kLast, "b");
  ASSERT_OK(Copy());
  from_.Copy("wide");
  from_.PutBack("narrow");
  Follow(from_, to_);
  from_.PutBack("wide");
  from_.GiveTo(kLast, "c");
  Follow(from_, to_);
  EXPECT_EQ(to_.Has(), "a b c");
}

TEST_F(MirrorAdvice, APastThatTheDestinationHasLostSince) {
  for (const int partition : {0, 1}) {  // The second is one that the source lacks meanwhile.
    ASSERT_OK(from_.log().CreateTopic("t", {.partitions = 2}));
    from_.GiveTo(partition, "a");
    ASSERT_OK(Copy());
    from_.Backup();
    ASSERT_OK(from_.log().DeleteTopic("t"));
    ASSERT_OK(from_.log().CreateTopic("t"));
    Follow(from_, to_);
    ASSERT_OK(to_.log().DeleteTopic("t"));
    Follow(from_, to_);
    from_.PutBack();
    from_.GiveTo(partition, "b");
    Follow(from_, to_);
    EXPECT_EQ(to_.Has(), "a b");
    for (Site* site : {&from_, &to_}) site->PutBack();
  }
}

TEST_F(MirrorAdvice, ABackupOfASourceThatWasEmptyWhenTheMirrorBegan) {
  from_.Give("a b");
  ASSERT_OK(from_.log().DeleteBefore({"t", 0}, 2));
  ASSERT_OK(Copy());
  from_.Backup();
  from_.PutBack();
  from_.Give("x");
  Follow(from_, to_);
  EXPECT_EQ(to_.Has(), "x");
}

TEST_F(MirrorAdvice, ASpoolRestoredToRecoverWhatTheDestinationLost) {
  options_.delete_after_copy = true;
  from_.Give("a b");
  for (const char* copy : {"first", "second"}) from_.Copy(copy);
  ASSERT_OK(Copy());
  ASSERT_OK(to_.log().DeleteTopic("t"));
  Follow(from_, to_);
  from_.PutBack("first");
  Follow(from_, to_);
  EXPECT_EQ(to_.Has(), "a b");

  // Once it has copied records from after those, only a person can tell what is missing.
  to_.PutBack();
  from_.Give("c");
  options_.skip_gaps = true;
  ASSERT_OK(Copy());
  from_.PutBack("second");
  EXPECT_ERROR(Copy(), kInvalidState, "--realign=t=?");
  ASSERT_OK(Start()->Realign("t", {0}));
  ASSERT_OK(Copy());
  EXPECT_EQ(to_.Has(), "c a b");
}

TEST_F(MirrorAdvice, ASpoolRestoredAfterTheDestinationLostAPart) {
  options_.delete_after_copy = true;
  from_.Give("a b c");
  from_.Copy();
  ASSERT_OK(Copy());
  ASSERT_OK(to_.log().DeleteTopic("t"));
  to_.Give("a");
  ASSERT_OK(Start()->Realign("t", {3}));
  from_.PutBack();
  EXPECT_ERROR(Copy(), kInvalidState, "--realign=t=?");
  ASSERT_OK(Start()->Realign("t", {1}));
  ASSERT_OK(Copy());
  EXPECT_EQ(to_.Has(), "a b c");
}

TEST_F(MirrorAdvice, ACopyWithSomeOfWhatWentBeforeTheMirrorBegan) {
  from_.Give("a b c");
  ASSERT_OK(from_.log().DeleteBefore({"t", 0}, 1));
  from_.Copy();
  ASSERT_OK(from_.log().DeleteBefore({"t", 0}, 3));
  ASSERT_OK(Copy());
  ASSERT_OK(to_.log().DeleteBookmark("mirror-ends/m/t/0"));  // As if release 1.0 had begun.
  ASSERT_OK(Copy());
  from_.PutBack();
  Follow(from_, to_);
  EXPECT_EQ(to_.Has(), "b c");
}

TEST_F(MirrorAdvice, RealigningTakesNoCopiedRecordForSkipped) {
  options_.delete_after_copy = true;
  from_.Give("a b c");
  ASSERT_OK(from_.log().DeleteBefore({"t", 0}, 1));
  from_.Backup("older");
  ASSERT_OK(Copy());
  from_.Backup("newer");
  for (const char* backup : {"newer", "older"}) {
    from_.PutBack(backup);
    ASSERT_OK(Start()->Realign("t"));
    ASSERT_OK(Copy());
  }
  EXPECT_EQ(to_.Has(), "b c");
}

TEST_F(MirrorAdvice, APastThatReturnsJustWhereAnEmptyTopicStood) {
  options_.skip_gaps = true;
  from_.Give("a b");
  ASSERT_OK(Copy());
  for (const char* backup : {"first", "second"}) from_.Backup(backup);
  ASSERT_OK(from_.log().DeleteTopic("t"));
  from_.Give("x y");
  ASSERT_OK(from_.log().DeleteBefore({"t", 0}, 2));
  Follow(from_, to_);
  for (const char* backup : {"first", "second"}) {
    from_.PutBack(backup);
    Follow(from_, to_);
  }
  EXPECT_EQ(to_.Has(), "a b");
}

TEST_F(MirrorAdvice, AStandbyThatTakesTheSourcesPlace) {
  Site standby;
  from_.Give("a b");
  ASSERT_OK(Copy());
  Follow(from_, standby);
  Follow(standby, to_);
  EXPECT_EQ(to_.Has(), "a b");
}

TEST_F(MirrorAdvice, TwoSourcesUnderOneName) {
  Site other;
  from_.Give("a b");
  other.Give("x");
  Follow(from_, to_);
  Follow(other, to_);
  Follow(from_, to_);
  EXPECT_EQ(to_.Has(), "a b x");
}

TEST_F(MirrorAdvice, ADeletedTopicThatIsThenRestored) {
  from_.Give("a b");
  ASSERT_OK(Copy());
  from_.Backup();
  ASSERT_OK(from_.log().DeleteTopic("t"));
  from_.Give("x");
  Follow(from_, to_);
  from_.PutBack();
  Follow(from_, to_);
  EXPECT_EQ(to_.Has(), "a b x");
}

TEST_F(MirrorAdvice, RealigningToTheStartSkipsNoGapUnasked) {
  ASSERT_OK(from_.log().CreateTopic("t"));
  from_.Copy();
  from_.Give("a");
  ASSERT_OK(Copy());
  from_.PutBack();
  from_.Give("x y z");
  ASSERT_OK(from_.log().DeleteBefore({"t", 0}, 2));  // As retention does.
  const auto mirror = Start();
  absl::Status status = mirror->Realign("t");
  status.Update(mirror->RunUntilIdle());
  EXPECT_ERROR(status, kOffsetOutOfRange) << to_.Has();
}

TEST_F(MirrorAdvice, TheOriginalThatReturnsAfterAWrongRestore) {
  from_.Give("a");
  from_.Copy();
  from_.Give("b c");
  ASSERT_OK(Copy());
  from_.Copy("original");
  from_.PutBack();
  Follow(from_, to_);
  from_.PutBack("original");
  from_.Give("d");
  Follow(from_, to_);
  EXPECT_EQ(to_.Has(), "a b c d");
}

}  // namespace
}  // namespace oncelog::test
