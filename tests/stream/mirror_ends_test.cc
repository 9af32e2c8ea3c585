// A mirror's progress against ends that were replaced or went back.
#include "stream/mirror_sites.h"

namespace oncelog::test {
namespace {

class MirrorEndsByCopy : public MirrorEnds, public testing::WithParamInterface<std::string> {
 protected:
  void TakeCopy() {
    if (GetParam() == "Backup") return from_.Backup();
    if (GetParam() == "Closed") from_.Reopen();
    from_.Copy();
  }
};
INSTANTIATE_TEST_SUITE_P(, MirrorEndsByCopy, testing::Values("Closed", "Snapshot", "Backup"),
                         [](const auto& how) { return how.param; });

TEST_P(MirrorEndsByCopy, ASourceThatWentBackLosesNothingAndDoublesNothing) {
  GoBack([&] { TakeCopy(); });
  from_.Give("x y z");
  EXPECT_ERROR(Copy(), kInvalidState, "(--realign=t), which goes on from the offsets 1.");
  EXPECT_EQ(from_.Has(), "a x y z");
  EXPECT_EQ(to_.Has(), "a b c");
  for (int again = 0; again < 2; ++again) {
    ASSERT_OK(Start()->Realign("t"));
    ASSERT_OK(Copy());
    EXPECT_EQ(to_.Has(), "a b c x y z");
    EXPECT_EQ(from_.Has(), "");
  }
}

TEST_P(MirrorEndsByCopy, ASourceThatWentBackIsRealignedBeforeItGrows) {
  GoBack([&] { TakeCopy(); });
  const auto mirror = Start();
  EXPECT_ERROR(mirror->RunUntilIdle(), kInvalidState, "source topic 't' was replaced or went back");
  ASSERT_OK(mirror->Realign("t"));
  from_.Give("x");
  ASSERT_OK(mirror->RunUntilIdle());
  EXPECT_EQ(to_.Has(), "a b c x");
}

TEST_F(MirrorEnds, ACopyThatHasAllThatWasCopiedJustGoesOn) {
  options_.delete_after_copy = false;
  from_.Give("a b");
  ASSERT_OK(Copy());
  from_.Copy();
  from_.Give("never copied");
  from_.PutBack();
  from_.Give("x");
  ASSERT_OK(Copy());
  EXPECT_EQ(to_.Has(), "a b x");
}

TEST_F(MirrorEnds, OneReplacedTopicRestartsAlone) {
  options_.delete_after_copy = false;
  from_.Give("a b");
  from_.Give("kept", "other");
  ASSERT_OK(Copy());
  ASSERT_OK(from_.log().DeleteTopic("t"));
  from_.Give("x y z");
  const auto mirror = Start();
  EXPECT_ERROR(mirror->RunUntilIdle(), kInvalidState, "Realign() for this topic");
  ASSERT_OK(mirror->Realign("other", {0}));  // It is not refused, so it does not go back.
  ASSERT_OK(mirror->Realign("t"));
  ASSERT_OK(mirror->RunUntilIdle());
  EXPECT_EQ(to_.Has(), "a b x y z");
  EXPECT_EQ(to_.Has("other"), "kept");
}

TEST_F(MirrorEnds, ASourceReplacedBetweenTheCheckAndTheDeleteKeepsItsRecords) {
  from_.Give("a b");
  Remote from(from_.log(), Remote::kWithHistory);
  from.before_delete = [&] {
    ASSERT_OK(from_.log().DeleteTopic("t"));
    from_.Give("x y z");
  };
  EXPECT_ERROR(Must(Mirror::Create(from, to_.log(), options_))->RunUntilIdle(), kInvalidState,
               "was replaced");
  EXPECT_EQ(from_.Has(), "x y z");
}

TEST_F(MirrorEnds, ADestinationTopicThatWasDeletedIsFilledAgainOnlyWhenAsked) {
  options_.delete_after_copy = false;
  from_.Give("a b");
  const auto running = Start();
  for (const bool created : {false, true}) {
    ASSERT_OK(running->RunUntilIdle());
    ASSERT_OK(to_.log().DeleteTopic("t"));
    if (created) ASSERT_OK(to_.log().CreateTopic("t"));
    if (created) from_.Give("c");
    EXPECT_ERROR(running->RunUntilIdle(), kInvalidState, "destination topic 't' was replaced");
    ASSERT_OK(running->Realign("t"));
    ASSERT_OK(running->RunUntilIdle());
    EXPECT_EQ(to_.Has(), created ? "a b c" : "a b");
  }
}

TEST_F(MirrorEnds, ADestinationTopicWithOtherRecordsNeedsOffsets) {
  options_.delete_after_copy = false;
  ASSERT_OK(from_.log().CreateTopic("t", {.partitions = 2}));
  ASSERT_OK(from_.log().Append({"t", 0}, {{.value = "a"}, {.value = "b"}}));
  ASSERT_OK(Copy());
  ASSERT_OK(to_.log().DeleteTopic("t"));
  to_.Give("a 1 2 3 4");
  const auto mirror = Start();
  EXPECT_ERROR(mirror->RunUntilIdle(), kInvalidState, "--realign=t=?,0");
  EXPECT_ERROR(mirror->Realign("t"), kInvalidState, "--realign=t=?,0");
  EXPECT_ERROR(mirror->Realign("t", {1}), kInvalidArgument, "has 2 partitions");
  EXPECT_ERROR(mirror->Realign("t", {3, 0}), kOffsetOutOfRange, "from 0 to 2");
  EXPECT_ERROR(mirror->Realign("none"), kUnknownTopic);
  ASSERT_OK(mirror->Realign("t", {1, 0}));
  ASSERT_OK(mirror->RunUntilIdle());
  EXPECT_EQ(to_.Has(), "a 1 2 3 4 b");
}

TEST_F(MirrorEnds, RetentionAtTheDestinationChangesNothing) {
  from_.Give("a b");
  ASSERT_OK(Copy());
  ASSERT_OK(to_.log().DeleteBefore({"t", 0}, Must(to_.log().WatermarksOf({"t", 0})).end));
  ASSERT_OK(to_.log().Clean());
  from_.Give("c");
  ASSERT_OK(Copy());
  EXPECT_EQ(to_.Has(), "c");
}

TEST_F(MirrorEnds, ADestinationThatWentBackGetsAllAgain) {
  options_.delete_after_copy = false;
  from_.Give("a");
  ASSERT_OK(Copy());
  to_.Backup();
  from_.Give("b c");
  ASSERT_OK(Copy());
  to_.PutBack();
  ASSERT_OK(Copy());
  EXPECT_EQ(to_.Has(), "a b c");
}

TEST_F(MirrorEnds, ASpoolSaysWhatADestinationThatWentBackOrIsNewHasLost) {
  for (const bool is_new : {false, true}) {
    options_.skip_gaps = false;
    from_.Give("a");
    ASSERT_OK(Copy());
    if (!is_new) to_.Copy();
    from_.Give("b");
    ASSERT_OK(Copy());
    to_.PutBack();
    from_.Give("c");
    EXPECT_ERROR(Copy(), kOffsetOutOfRange, "the destination was replaced or went back");
    EXPECT_EQ(from_.Has(), "c");
    options_.skip_gaps = true;
    ASSERT_OK(Copy());
    EXPECT_EQ(to_.Has(), is_new ? "c" : "a c");
  }
}

TEST_F(MirrorEnds, ASpoolKeepsWhatItCommittedToATopicThatIsGoneBeforeTheDelete) {
  from_.Give("a b");
  Remote to(to_.log(), Remote::kWithHistory);
  to.before_sync = [&] {
    if (to_.Has().empty()) return;
    ASSERT_OK(to_.log().DeleteTopic("t"));
    ASSERT_OK(to_.log().CreateTopic("t"));
  };
  EXPECT_ERROR(Must(Mirror::Create(from_.log(), to, options_))->RunUntilIdle(), kInvalidState);
  EXPECT_EQ(from_.Has(), "a b");
}

// As with Kafka under a librdkafka that gives no topic ids.
TEST_F(MirrorEnds, OffsetsAloneTellThatADestinationWentBackDuringARun) {
  Remote to(to_.log());
  const auto running = Must(Mirror::Create(from_.log(), to, options_));
  from_.Give("a");
  ASSERT_OK(running->RunUntilIdle());
  ASSERT_OK(to_.log().DeleteTopic("t"));
  ASSERT_OK(to_.log().CreateTopic("t"));
  from_.Give("b c d e");
  EXPECT_ERROR(running->RunUntilIdle(), kInvalidState, "destination topic 't'");
  EXPECT_ERROR(Must(Mirror::Create(from_.log(), to, options_))->RunUntilIdle(), kInvalidState);
  EXPECT_EQ(from_.Has(), "b c d e");
}

TEST_F(MirrorEnds, ASpoolThatTheFirstReleaseLeftGoesOnAndIsCheckedFromThen) {
  const std::string topic = "late.payments";
  options_.topics = {topic};
  const auto append = [&](std::string_view value) {
    ASSERT_OK(from_.log().Append({topic, 0}, {{"k", value}}));
  };
  from_.TakeFromRelease("log");
  to_.TakeFromRelease("mirror");
  const std::string copied = to_.Has(topic);
  ASSERT_EQ(from_.Has(topic), copied);
  append("a");
  from_.Copy();
  append("b");
  ASSERT_OK(Copy());
  EXPECT_EQ(to_.Has(topic), copied + " a b");
  EXPECT_EQ(from_.Has(topic), "");

  from_.PutBack();
  append("x");
  EXPECT_ERROR(Copy(), kInvalidState, "went back");
  ASSERT_OK(Start()->Realign(topic));
  ASSERT_OK(Copy());
  EXPECT_EQ(to_.Has(topic), copied + " a b x");
}

TEST_F(MirrorEnds, TheFirstReleasesProgressOverAbortedRecordsAloneGoesOn) {
  ASSERT_OK(from_.log().CreateTopic("t"));
  TransactionManager& transactions = from_.log().transactions();
  const TransactionId id = Must(transactions.Begin(Must(transactions.Init("aborter"))));
  ASSERT_OK(transactions.Append(id, {"t", 0}, 0, {{.value = "aborted"}}));
  ASSERT_OK(transactions.Abort(id));
  options_.delete_after_copy = false;
  ASSERT_OK(Copy());
  ASSERT_OK(to_.log().DeleteBookmark("mirror-ends/m/t/0"));  // That release wrote none.
  from_.Give("a");
  ASSERT_OK(Copy());
  EXPECT_EQ(to_.Has(), "a");
}

// On Kafka each takes requests, and with many topics they would outlast every transaction.
TEST_F(MirrorEnds, NothingIsLookedUpWhileATransactionIsOpen) {
  for (const char* topic : {"t", "u"}) from_.Give("a", topic);
  Remote from(from_.log(), Remote::kWithHistory);
  Remote to(to_.log(), Remote::kWithHistory);
  int look_ups = 0;
  from.before_look_up = to.before_look_up = [&] {
    ++look_ups;
    EXPECT_TRUE(to_.log().transactions().ListOpen().empty());
  };
  ASSERT_OK(Must(Mirror::Create(from, to, options_))->RunUntilIdle());
  EXPECT_GT(look_ups, 0);
  EXPECT_EQ(to_.Has("u"), "a");
}

TEST_F(MirrorEnds, EveryPartitionOfAWideTopicIsChecked) {
  ASSERT_OK(from_.log().CreateTopic("t", {.partitions = 300}));
  from_.Copy();
  ASSERT_OK(from_.log().Append({"t", 299}, {{.value = "a"}}));
  ASSERT_OK(Copy());
  from_.PutBack();
  ASSERT_OK(from_.log().Append({"t", 299}, {{.value = "x"}}));
  EXPECT_ERROR(Copy(), kInvalidState, "0,0,...");
  ASSERT_OK(Start()->Realign("t"));
  ASSERT_OK(Copy());
  EXPECT_EQ(to_.Has(), "a x");
}

TEST_F(MirrorEnds, APreparedTransactionThatCommitsOnlyInTheRestoredCopyIsNotDeletedUnsent) {
  ASSERT_OK(from_.log().CreateTopic("t"));
  std::vector<TransactionId> ids;
  for (const std::string value : {"a", "b"}) {
    TransactionManager& transactions = from_.log().transactions();
    ids.push_back(Must(transactions.Begin(Must(transactions.Init(value)))));
    ASSERT_OK(transactions.Append(ids.back(), {"t", 0}, 0, {{.value = value}}));
    ASSERT_OK(transactions.Prepare(ids.back()));
  }
  from_.Copy();
  ASSERT_OK(from_.log().transactions().Abort(ids[0]));
  ASSERT_OK(Copy());
  from_.PutBack();
  for (const TransactionId id : ids) ASSERT_OK(from_.log().transactions().Commit(id));
  EXPECT_ERROR(Copy(), kInvalidState, "--realign=t=?");
  EXPECT_EQ(from_.Has(), "a b");
}

TEST_F(MirrorEnds, ARealignThatIsCutShortLeavesTheFirstReleasesProgressRefused) {
  const std::string topic = "late.payments";
  options_.topics = {topic};
  from_.TakeFromRelease("log");
  to_.TakeFromRelease("mirror");
  const std::string all = from_.Has(topic);
  ASSERT_OK(to_.log().DeleteTopic(topic));
  Remote from(from_.log(), Remote::kWithHistory);
  const auto mirror = Must(Mirror::Create(from, to_.log(), options_));
  EXPECT_ERROR(mirror->RunUntilIdle(), kInvalidState);
  from.before_sync = [&] { from.down = true; };
  EXPECT_ERROR(mirror->Realign(topic), kUnavailable);
  ASSERT_OK(Start()->Realign(topic));
  ASSERT_OK(Copy());
  EXPECT_EQ(to_.Has(topic), all) << "left at the source: " << from_.Has(topic);
}

TEST_F(MirrorEnds, IdlePartitionsDoNotMakeAHistoryBeForgotten) {
  options_.delete_after_copy = false;
  options_.topics = {"t"};
  ASSERT_OK(from_.log().CreateTopic("wide", {.partitions = 1000}));
  ASSERT_OK(from_.log().CreateTopic("t", {.compact = true}));
  from_.Give("a");
  from_.Copy();
  from_.Give("b c");
  ASSERT_OK(Copy());
  from_.PutBack();
  from_.Give("x");
  from_.Give("y");
  for (int restart = 0; restart < 8; ++restart) {
    from_.Reopen();
    from_.Give("y");
  }
  ASSERT_OK(from_.log().Clean());
  EXPECT_ERROR(Copy(), kInvalidState, "from the offsets 1.");
}

}  // namespace
}  // namespace oncelog::test
