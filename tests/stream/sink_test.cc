// Sink, with a database that misbehaves and a log that changes under it.
#include "oncelog/sink.h"

#include <chrono>
#include <memory>
#include <stdexcept>
#include <string>
#include <utility>

#include "base/status.h"
#include "gmock/gmock.h"
#include "stream/mirror_sites.h"
#include "stream/sink/source.h"
#include "support/word_table.h"

namespace oncelog::test {
namespace {

class SinkTest : public testing::Test {
 protected:
  std::unique_ptr<Sink> Start(Backend& source) {
    return Must(Sink::Create(source, options_, [this](const Records& records, auto advance) {
      return write_(records, advance);
    }));
  }
  std::unique_ptr<Sink> Start() { return Start(from_.log()); }
  absl::Status Copy() { return Start()->RunUntilIdle(); }

  // Leaves "a b c" in the database, and "a" in the log.
  void GoBack(const std::function<void()>& take_copy) {
    from_.GoBack(take_copy, [&] { return Copy(); });
  }

  const TopicPartition first_ = {"t", 0};
  Site from_;
  WordTable table_;
  Sink::Write write_ = table_.Writer();
  SinkOptions options_ = {.topics = {"t"}, .max_records_per_transaction = 2};
};

TEST_F(SinkTest, GoesOnAcrossRestartsAndIntoNewPartitionsAndTopics) {
  from_.Give("a b c");
  const auto sink = Start();
  ASSERT_OK(sink->RunUntilIdle());
  ASSERT_OK(from_.log().AlterTopic("t", {.partitions = 2}));
  from_.GiveTo(1, "d");
  ASSERT_OK(sink->RunUntilIdle());
  EXPECT_EQ(table_.words, "a b c d");
  from_.GiveTo(0, "e");
  from_.Give("x", "u");
  options_.topics = {"u"};
  ASSERT_OK(Copy());
  options_.topics = {"t", "u"};
  ASSERT_OK(Copy());
  EXPECT_EQ(table_.words, "a b c d x e");
}

TEST_F(SinkTest, ACommitInDoubtIsLookedUpAndNotRepeated) {
  from_.Give("a b c d e");
  int writes = 0;
  int retries = 0;
  options_.on_retry = [&](const absl::Status&) { ++retries; };
  write_ = [&](const Records& records, Sink::Advance advance) {
    if (records.empty()) return table_.Write(records, advance);
    if (++writes % 2 == 0) table_.Write(records, advance).IgnoreError();
    return MakeError(Error::kUnavailable, "the connection broke");
  };
  ASSERT_OK(Copy());
  EXPECT_EQ(table_.words, "a b c d e");
  EXPECT_EQ(retries, 6);
}

TEST_F(SinkTest, AnotherErrorEndsTheRunAndTheNextGoesOn) {
  from_.Give("a b c");
  write_ = [&](const Records& records, Sink::Advance advance) {
    return records.size() == 1 ? absl::InternalError("no c") : table_.Write(records, advance);
  };
  const auto sink = Start();
  EXPECT_ERROR(sink->RunUntilIdle(), kOther, "no c");
  write_ = table_.Writer();
  ASSERT_OK(sink->RunUntilIdle());
  EXPECT_EQ(table_.words, "a b c");
}

TEST_F(SinkTest, ANewInstanceFencesTheOldForGood) {
  from_.Give("a");
  const auto old = Start();
  ASSERT_OK(old->RunUntilIdle());
  ASSERT_OK(Copy());
  from_.Give("b");
  for (int i = 0; i < 2; ++i) EXPECT_ERROR(old->RunUntilIdle(), kFenced, "newer sink");
  EXPECT_EQ(table_.words, "a");
}

TEST_F(SinkTest, AnInstanceWithTheWrongLogFencesNobody) {
  from_.Give("a");
  const auto right = Start();
  ASSERT_OK(right->RunUntilIdle());
  Site other;
  other.Give("x y");
  EXPECT_ERROR(Start(other.log())->RunUntilIdle(), kInvalidState, "replaced");
  from_.Give("b");
  ASSERT_OK(right->RunUntilIdle());
  EXPECT_EQ(table_.words, "a b");
}

TEST_F(SinkTest, ARestoredDatabaseGetsWhatItLacks) {
  from_.Give("a");
  const auto sink = Start();
  ASSERT_OK(sink->RunUntilIdle());
  const WordTable backup = table_;
  from_.Give("b");
  ASSERT_OK(sink->RunUntilIdle());
  table_ = backup;
  ASSERT_OK(sink->RunUntilIdle());
  EXPECT_EQ(table_.words, "a b");

  from_.Give("c");
  bool is_restored = false;
  write_ = [&](const Records& records, Sink::Advance advance) {
    if (!records.empty() && !std::exchange(is_restored, true)) table_ = backup;
    return table_.Write(records, advance);
  };
  ASSERT_OK(sink->RunUntilIdle());
  EXPECT_EQ(table_.words, "a b c");
}

TEST_F(SinkTest, StopsIfItsProgressVanishes) {
  from_.Give("a");
  const auto sink = Start();
  ASSERT_OK(sink->RunUntilIdle());
  table_.progress.clear();
  EXPECT_ERROR(sink->RunUntilIdle(), kInvalidState, "has no progress");
  EXPECT_EQ(table_.words, "a");
}

TEST_F(SinkTest, LosesNothingToAWriteThatThrowsAllTheSame) {
  from_.Give("a b c");
  write_ = [&](const Records& records, Sink::Advance advance) {
    if (!records.empty()) throw std::runtime_error("the driver's way");
    return table_.Write(records, advance);
  };
  const auto sink = Start();
  EXPECT_THROW(sink->RunUntilIdle().IgnoreError(), std::runtime_error);
  write_ = table_.Writer();
  ASSERT_OK(sink->RunUntilIdle());
  EXPECT_EQ(table_.words, "a b c");
}

TEST_F(SinkTest, RefusesARestoredBackupAlsoOnceItHasGrownAndSaysWhereToGoOn) {
  GoBack([&] { from_.Backup(); });
  EXPECT_ERROR(Copy(), kInvalidState, "went back");
  from_.Give("x y z");
  const auto sink = Start();
  EXPECT_ERROR(sink->RunUntilIdle(), kInvalidState, "(t/0: 1)");
  EXPECT_ERROR(sink->Realign({{first_, 5}}), kOffsetOutOfRange, "from 0 to 4");
  EXPECT_ERROR(sink->Realign({{{"u", 0}, 0}}), kInvalidArgument, "'u'");
  for (int repeat = 0; repeat < 2; ++repeat) {
    ASSERT_OK(sink->Realign({{first_, 1}}));
    ASSERT_OK(sink->RunUntilIdle());
  }
  EXPECT_EQ(table_.words, "a b c x y z");
}

TEST_F(SinkTest, RefusesAPlainCopyThatGrewBeforeTheSinkLooked) {
  GoBack([&] { from_.Copy(); });
  from_.Give("x y z");
  EXPECT_ERROR(Copy(), kInvalidState, "went back");
  EXPECT_EQ(table_.words, "a b c");
}

TEST_F(SinkTest, GoesOnWithARestoredBackupThatHasAllThatItCopied) {
  from_.Give("a");
  ASSERT_OK(Copy());
  from_.Give("b");
  from_.Backup();
  from_.Give("lost");
  from_.PutBack();
  from_.Give("c");
  ASSERT_OK(Copy());
  EXPECT_EQ(table_.words, "a b c");
}

TEST_F(SinkTest, RefusesATopicThatIsReplacedWhileItRuns) {
  from_.Give("a");
  const auto sink = Start();
  ASSERT_OK(sink->RunUntilIdle());
  ASSERT_OK(from_.log().DeleteTopic("t"));
  from_.Give("x y");
  EXPECT_ERROR(sink->RunUntilIdle(), kInvalidState, "replaced");
  ASSERT_OK(from_.log().DeleteTopic("t"));
  EXPECT_ERROR(sink->RunUntilIdle(), kUnknownTopic);
  EXPECT_EQ(table_.words, "a");
}

TEST_F(SinkTest, RemembersThatASourceWithoutHistoryFellShort) {
  from_.Give("a");
  from_.Copy();
  from_.Give("b c");
  const auto copy = [&] {
    Remote source(from_.log());
    return Start(source)->RunUntilIdle();
  };
  ASSERT_OK(copy());
  from_.PutBack();
  EXPECT_ERROR(copy(), kInvalidState, "went back");
  from_.Give("x y z");
  EXPECT_ERROR(copy(), kInvalidState, "went back");
}

TEST_F(SinkTest, ASourceWithoutHistoryMustStillHaveTheLastRecordThatWasCopied) {
  const auto copy = [&] {
    Remote source(from_.log());
    return Start(source)->RunUntilIdle();
  };
  from_.Give("a");
  from_.Copy();
  from_.Give("b");
  ASSERT_OK(copy());
  from_.Give("c");
  ASSERT_OK(copy());
  from_.PutBack();
  from_.Give("x y z");
  EXPECT_ERROR(copy(), kInvalidState, "went back");
  EXPECT_EQ(table_.words, "a b c");
}

TEST_F(SinkTest, NoLandmarkIsMissedThatRetentionOrCompactionTook) {
  ASSERT_OK(from_.log().CreateTopic("t", {.compact = true}));
  Remote source(from_.log());
  for (const char* value : {"a", "b", "c"}) {
    ASSERT_OK(from_.log().Append(first_, {{"k", value}}));
    ASSERT_OK(value == std::string("c") ? from_.log().DeleteBefore(first_, 2)
                                        : from_.log().Clean());
    ASSERT_OK(Start(source)->RunUntilIdle());
  }
  EXPECT_EQ(table_.words, "a b c");
}

// The poll's records are no longer covered by the consumer's positions.
TEST_F(SinkTest, WritesNoRecordOfATopicThatIsDeletedJustAfterItsPoll) {
  from_.Give("a");
  stream::SinkSource reader(from_.log(), options_.topics);
  stream::SinkProgress progress;
  ASSERT_OK(reader.Survey(progress));
  Records records;
  ASSERT_OK(from_.log().Read(first_, 0, records));
  EXPECT_ERROR(reader.Advance(records, {}, progress), kOffsetOutOfRange, "changed");
}

TEST_F(SinkTest, RecordsDeletedBeforeItBeganAreNoGapButLaterOnesAre) {
  from_.Give("gone a");
  ASSERT_OK(from_.log().DeleteBefore(first_, 1));
  const auto sink = Start();
  ASSERT_OK(sink->RunUntilIdle());
  from_.Give("missed b");
  ASSERT_OK(from_.log().DeleteBefore(first_, 3));
  EXPECT_ERROR(sink->RunUntilIdle(), kOffsetOutOfRange, "(t/0: 3)");
  ASSERT_OK(sink->Realign({{first_, 3}}));
  ASSERT_OK(sink->RunUntilIdle());
  EXPECT_EQ(table_.words, "a b");
}

TEST_F(SinkTest, RefusesToMissATombstone) {
  harness::Simulation source(1);
  ASSERT_OK(harness::Feed(source.log(), "t", {{"k", "a"}}, {.compact = true}));
  const auto paused = Start(source.log());
  ASSERT_OK(paused->RunUntilIdle());
  ASSERT_OK(harness::Feed(source.log(), "t", {{"k", std::nullopt}, {"other", "x"}}));
  for (int pass = 0; pass < 2; ++pass) {
    source.Advance(std::chrono::days(2));
    ASSERT_OK(source.log().Clean());
  }
  EXPECT_ERROR(paused->RunUntilIdle(), kOffsetOutOfRange, "tombstones");
  EXPECT_ERROR(Start(source.log())->RunUntilIdle(), kOffsetOutOfRange, "tombstones");
  table_ = {};
  EXPECT_OK(Start(source.log())->RunUntilIdle());
  EXPECT_EQ(table_.words, "x");
}

TEST_F(SinkTest, WritesNothingThatItsSourceHasNotSynced) {
  from_.Give("a");
  Remote source(from_.log(), Remote::kWithHistory);
  const auto sink = Start(source);
  ASSERT_OK(sink->RunUntilIdle());
  from_.Give("b");
  std::string at_sync;
  source.before_sync = [&] { at_sync += table_.words + ';'; };
  ASSERT_OK(sink->RunUntilIdle());
  EXPECT_EQ(at_sync + table_.words, "a;a;a b");  // As it starts, and before "b".
}

TEST_F(SinkTest, TellsOfAWriteFunctionThatBreaksItsContract) {
  from_.Give("a");
  write_ = [](const Records&, Sink::Advance) { return absl::OkStatus(); };
  EXPECT_ERROR(Copy(), kInvalidState, "without calling `advance`");
  write_ = [](const Records&, Sink::Advance advance) { return advance("").status(); };
  EXPECT_ERROR(Copy(), kInvalidState, "store it with the records");
  write_ = [](const Records&, Sink::Advance advance) {
    advance("garbled").IgnoreError();
    return absl::OkStatus();
  };
  EXPECT_ERROR(Copy(), kInvalidState, "although `advance` failed");
  EXPECT_ERROR(Sink::Create(from_.log(), {}, write_), kInvalidArgument, "needs a topic");
}

TEST_F(SinkTest, RefusesAProgressThatWasCutShort) {
  from_.Give("a");
  ASSERT_OK(Copy());
  for (table_.progress.pop_back(); !table_.progress.empty(); table_.progress.pop_back()) {
    EXPECT_ERROR(Copy(), kInvalidArgument, "text of any length");
  }
}

TEST_F(SinkTest, RunFollowsUntilItIsStopped) {
  from_.Give("a");
  std::unique_ptr<Sink> sink;
  write_ = [&](const Records& records, Sink::Advance advance) {
    absl::Status status = table_.Write(records, advance);
    if (table_.words == "a" && !records.empty()) from_.Give("b");
    if (table_.words == "a b") sink->Stop();
    return status;
  };
  sink = Start();
  EXPECT_OK(sink->Run());
  EXPECT_EQ(table_.words, "a b");
}

// The check that the SQLite example passes, on the sink that people write by themselves.
TEST(SinkCheck, FailsASinkThatKeepsItsOffsetsInTheLog) {
  std::string rows;
  harness::Scenario scenario;
  scenario.setup = [&](Log& log) {
    rows.clear();
    return harness::Feed(log, "t", Words("a b"));
  };
  scenario.app = [&](Log& log) -> absl::Status {
    ASSIGN_OR_RETURN(const auto consumer, log.NewConsumer({.group = "g"}));
    RETURN_IF_ERROR(consumer->Assign({{"t", 0}}));
    Records records;
    RETURN_IF_ERROR(consumer->Poll(Duration(0), records));
    for (const StoredRecord& record : records) rows += record.value.value_or("");
    return consumer->Commit();
  };
  scenario.verify = [&](Log&) {
    return rows == "ab" ? absl::OkStatus() : absl::DataLossError(rows);
  };
  EXPECT_THAT(CheckExactlyOnce(scenario).explanation, testing::HasSubstr("abab"));
}

}  // namespace
}  // namespace oncelog::test
