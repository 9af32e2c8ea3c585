// A mirror's progress against ends that were replaced or went back, and against other mirrors.
#include <filesystem>
#include <functional>

#include "oncelog/mirror.h"
#include "stream/remote.h"
#include "support/scratch.h"
#include "support/words.h"

namespace oncelog::test {
namespace {

using harness::Feed;

// A log on disk that can be copied and put back.
class Place {
 public:
  Log& log() { return *log_; }
  void Give(const std::string& words, const std::string& topic = "t") {
    ASSERT_OK(Feed(*log_, topic, Words(words)));
  }
  std::string Has(const std::string& topic = "t") { return WordsIn(*log_, topic); }

  void Reopen() {
    log_.reset();
    log_ = Open();
  }
  void Copy() { std::filesystem::copy(root_ / "log", root_ / "copy"); }
  void TakeFromRelease(const std::string& name) {
    std::filesystem::copy(std::filesystem::path(ONCELOG_FROZEN_V1) / name, root_ / "copy");
    PutBack();
  }
  void Backup() { ASSERT_OK(log_->Backup(root_ / "copy")); }
  // Without a copy, a new log takes its place.
  void PutBack() {
    log_.reset();
    std::filesystem::remove_all(root_ / "log");
    if (exists(root_ / "copy")) std::filesystem::rename(root_ / "copy", root_ / "log");
    log_ = Open();
  }

 private:
  std::unique_ptr<Log> Open() {
    return Must(Log::Open(root_ / "log", {.background_threads = false}));
  }

  TempDir root_;
  std::unique_ptr<Log> log_ = Open();
};

class MirrorEnds : public testing::Test {
 protected:
  std::unique_ptr<Mirror> Between(Place& from, Place& to) {
    return Must(Mirror::Create(from.log(), to.log(), options_));
  }
  std::unique_ptr<Mirror> Start() { return Between(from_, to_); }
  absl::Status Copy() { return Start()->RunUntilIdle(); }

  // Leaves "a b c" at the destination, and "a" at the source.
  void GoBack(const std::function<void()>& take_copy) {
    from_.Give("a");
    take_copy();
    from_.Give("b c");
    ASSERT_OK(Copy());
    from_.PutBack();
  }

  Place from_;
  Place to_;
  MirrorOptions options_ = {.name = "m", .delete_after_copy = true};
};

class MirrorEndsByCopy : public MirrorEnds, public testing::WithParamInterface<std::string> {
 protected:
  void TakeCopy() {
    if (GetParam() == "Backup") return from_.Backup();
    if (GetParam() == "Closed") from_.Reopen();
    from_.Copy();
  }
};
INSTANTIATE_TEST_SUITE_P(, MirrorEndsByCopy, testing::Values("Closed", "Snapshot", "Backup"),
                         [](const auto& info) { return info.param; });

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
  ASSERT_OK(mirror->Realign("other", {0}));  // It is not refused, so this does nothing.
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
  Place third;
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
  const auto end_of = [](Place& place) { return Must(place.log().WatermarksOf({"t", 0})).end; };
  from_.Give("a");
  ASSERT_OK(Copy());
  Place* source = &from_;
  Place* destination = &to_;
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

}  // namespace
}  // namespace oncelog::test
