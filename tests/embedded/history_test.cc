// Tokens that tell whether an offset which was kept elsewhere still means what it did.
#include <filesystem>
#include <optional>
#include <random>

#include "embedded/fixture.h"

namespace oncelog::test {
namespace {

constexpr Mode kDiskModes[] = {kModes[2], kModes[3]};

class HistoryFixture : public LogFixture {
 protected:
  struct Kept {
    Offset offset;
    std::string token;
  };
  Kept Keep(Offset offset) { return {offset, Must(log_->HistoryAt(kT0, offset))}; }
  Kept KeepEnd() { return Keep(Marks(kT0).end); }
  Continuity Check(const Kept& kept) {
    return Must(log_->CheckHistory(kT0, kept.offset, kept.token));
  }
  std::optional<Offset> ForkFrom(const Kept& kept) {
    return Must(log_->DivergedAt(kT0, kept.offset, kept.token));
  }

  // As a file system's snapshot: the log may be open.
  void Copy(const std::string& name = "copy") {
    std::filesystem::copy(PathOf("log"), PathOf(name));
  }
  void PutBack(const std::string& name = "copy") {
    log_.reset();
    std::filesystem::remove_all(PathOf("log"));
    std::filesystem::copy(PathOf(name), PathOf("log"));
    Reopen();
  }
  void ReplaceTopic() {
    ASSERT_OK(log_->DeleteTopic("t"));
    ASSERT_OK(log_->CreateTopic("t"));
  }
};

ONCELOG_SUITE(HistoryTest, HistoryFixture, kModes);
ONCELOG_SUITE(HistoryInMemory, HistoryFixture, kFastestMode);
ONCELOG_SUITE(HistoryOnDisk, HistoryFixture, kDiskModes);

TEST_P(HistoryTest, HoldsAcrossRestartsAppendsDeletesAndCleaning) {
  std::vector<Kept> kept = {Keep(0)};
  for (int round = 0; round < 3; ++round) {
    Put(kT0, "a b");
    kept.push_back(Keep(Marks(kT0).end - 1));
    ASSERT_OK(txns().Abort(BeginWith(kT0, "c")));
    kept.push_back(KeepEnd());
    Fill(kT0, 100);
    if (round == 1) ASSERT_OK(log_->DeleteBefore(kT0, Marks(kT0).end - 50));
    ASSERT_OK(log_->Clean());
    AcrossRestarts([&] {
      for (const Kept& one : kept) EXPECT_EQ(Check(one), Continuity::kSame) << one.offset;
    });
  }
  EXPECT_EQ(ForkFrom(kept.back()), kept.back().offset);
  EXPECT_THAT(kept.back().token, testing::MatchesRegex("[!-~]+"));
}

TEST_P(HistoryTest, HoldsAcrossCompaction) {
  ASSERT_OK(log_->DeleteTopic("t"));
  ASSERT_OK(log_->CreateTopic("t", {.compact = true}));
  Put(kT0, "gone=1");
  const Kept of_removed_batch = KeepEnd();
  Put(kT0, "stays=1 thinned=1");
  const Kept of_thinned_batch = KeepEnd();
  Put(kT0, "gone=2 thinned=2");
  ASSERT_OK(log_->Clean());
  ASSERT_EQ(Read(kT0), "stays=1 gone=2 thinned=2");
  EXPECT_EQ(Check(of_removed_batch), Continuity::kSame);
  EXPECT_EQ(Check(of_thinned_batch), Continuity::kSame);
}

TEST_P(HistoryTest, DiffersInATopicThatWasReplacedByOneWithTheSameRecords) {
  Put(kT0, "a b");
  const Kept kept[] = {Keep(0), KeepEnd()};
  ReplaceTopic();
  Put(kT0, "a b");
  for (const Kept& one : kept) {
    EXPECT_EQ(Check(one), Continuity::kDiffers);
    EXPECT_EQ(ForkFrom(one), 0);
  }
}

TEST_P(HistoryTest, ConditionalDeleteSparesAReplacement) {
  Put(kT0, "a b c");
  const Kept first = Keep(1);
  const Kept second = Keep(2);
  ASSERT_OK(log_->DeleteBeforeIfSame(kT0, first.offset, first.token));
  EXPECT_EQ(Read(kT0), "b c");
  ReplaceTopic();
  Put(kT0, "x y z");
  EXPECT_ERROR(log_->DeleteBeforeIfSame(kT0, second.offset, second.token), kInvalidState,
               "nothing was deleted");
  EXPECT_EQ(Read(kT0), "x y z");
}

TEST_P(HistoryTest, RefusesWhatItNeverGave) {
  Put(kT0, "a b");
  const Kept kept = KeepEnd();
  EXPECT_ERROR(log_->HistoryAt(kT0, 3), kOffsetOutOfRange, "its end, 2");
  EXPECT_ERROR(log_->HistoryAt(kT0, -1), kOffsetOutOfRange);
  EXPECT_ERROR(log_->HistoryAt({"none", 0}, 0), kUnknownTopic);
  EXPECT_ERROR(log_->CheckHistory(kT0, 1, kept.token), kInvalidArgument, "made for offset 2");
  for (std::size_t size = 1; size < kept.token.size(); ++size) {
    EXPECT_ERROR(log_->CheckHistory(kT0, 2, kept.token.substr(0, size)), kInvalidArgument);
  }
  EXPECT_EQ(Check({2, ""}), Continuity::kUnknown);
  EXPECT_EQ(Must(log_->CheckHistory(kT1, 2, kept.token)), Continuity::kDiffers);
}

TEST_P(HistoryInMemory, StaysSmallAndHoldsOverManyOpenings) {
  constexpr int kOpenings = 270;
  std::vector<Kept> kept;
  for (int opening = 0; opening < kOpenings; ++opening) {
    Put(kT0, "a");
    kept.push_back(KeepEnd());
    Reopen();
  }
  EXPECT_LT(kept.back().token.size(), 400U);
  for (const Kept& one : kept) EXPECT_EQ(Check(one), Continuity::kSame) << one.offset;
  ASSERT_OK(log_->DeleteBefore(kT0, kOpenings));
  EXPECT_EQ(Check(kept[3]), Continuity::kUnknown) << "neither its opening nor its record is left";
  EXPECT_EQ(Check(kept[20]), Continuity::kSame);
}

TEST_P(HistoryOnDisk, AnOpeningThatChangesNothingWritesNothing) {
  Put(kT0, "a");
  Reopen();
  EXPECT_EQ(Check(KeepEnd()), Continuity::kSame);
  EXPECT_EQ(Stats().bytes_written, 0);
}

TEST_P(HistoryOnDisk, DiffersOnceACopyIsPutBackHoweverFarItGrows) {
  Put(kT0, "a");
  const Kept before = KeepEnd();
  Copy();
  Put(kT0, "b");
  Reopen();
  Put(kT0, "c");
  const Kept after = KeepEnd();
  PutBack();
  for (const char* records : {"", "b", "c", "z"}) {  // The same records, at the same times.
    if (*records != '\0') Put(kT0, records);
    EXPECT_EQ(Check(before), Continuity::kSame);
    EXPECT_EQ(Check(after), Continuity::kDiffers);
    EXPECT_ERROR(log_->DeleteBeforeIfSame(kT0, after.offset, after.token), kInvalidState);
  }
}

TEST_P(HistoryOnDisk, ABackupHasTheHistoryThatItCopied) {
  Put(kT0, "a");
  const Kept before = KeepEnd();
  ASSERT_OK(log_->Backup(PathOf("copy")));
  Put(kT0, "b c");
  const Kept after = KeepEnd();
  PutBack();
  Put(kT0, "x y z");
  EXPECT_EQ(Check(before), Continuity::kSame);
  EXPECT_EQ(ForkFrom(after), 1);
}

TEST_P(HistoryOnDisk, AnOutsideSinkTakesEachRecordOnce) {
  Kept stored = {0, ""};
  std::string taken;
  const auto run_sink = [&] {
    // At each start.
    if (Must(log_->CheckHistory(kT0, stored.offset, stored.token)) == Continuity::kDiffers) {
      const std::optional<Offset> fork = Must(log_->DivergedAt(kT0, stored.offset, stored.token));
      ASSERT_TRUE(fork.has_value()) << "a person has to compare the records";
      stored.offset = *fork;
    }
    Records records;
    // After each read. The offset and the token go into the store with what was read.
    stored.offset = Must(log_->Read(kT0, stored.offset, records));
    stored.token = Must(log_->HistoryAt(kT0, stored.offset));
    taken += Notation(records) + " ";
  };
  Put(kT0, "a");
  Copy();
  Put(kT0, "b c");
  run_sink();
  PutBack();
  Put(kT0, "x y z");
  run_sink();
  EXPECT_EQ(taken, "a b c x y z ");
}

TEST_P(HistoryOnDisk, AReaderGivesTheWritersTokens) {
  Put(kT0, "a");
  const auto reader = Must(Open({.read_only = true}));
  Reopen();
  Put(kT0, "b");
  EXPECT_EQ(Must(reader->HistoryAt(kT0, 2)), Keep(2).token);
}

TEST_P(HistoryOnDisk, NamesNoForkThatAPreparedTransactionSpans) {
  const TransactionId id = BeginWith(kT0, "a");
  ASSERT_OK(txns().Prepare(id));
  Copy();
  ASSERT_OK(txns().Abort(id));
  const Kept kept = KeepEnd();
  PutBack();
  ASSERT_OK(txns().Commit(id));
  EXPECT_EQ(Check(kept), Continuity::kDiffers);
  EXPECT_EQ(ForkFrom(kept), std::nullopt) << "going on from 1 would skip the record at 0";
}

// Each record is unique, so the test knows where any two pasts part.
TEST_P(HistoryOnDisk, AgreesWithTheRecordsOverRandomCopiesAndRestores) {
  std::mt19937_64 dice(Seed());
  std::vector<int> past;
  std::vector<std::vector<int>> copies;
  std::vector<std::pair<Kept, std::vector<int>>> tokens;
  int forks = 0;
  for (int step = 0; step < 80; ++step) {
    const std::uint64_t choice = dice() % 8;
    if (choice == 0) {
      Copy(std::to_string(copies.size()));
      copies.push_back(past);
    } else if (choice == 1 && !copies.empty()) {
      const std::size_t copy = dice() % copies.size();
      PutBack(std::to_string(copy));
      past = copies[copy];
    } else if (choice == 2) {
      KillAndReopen();
    } else {
      Put(kT0, std::to_string(step));
      past.push_back(step);
      tokens.emplace_back(KeepEnd(), past);
    }
    for (const auto& [kept, then] : tokens) {
      const Offset shared = std::ranges::mismatch(then, past).in1 - then.begin();
      ASSERT_EQ(Check(kept), shared == kept.offset ? Continuity::kSame : Continuity::kDiffers);
      ASSERT_EQ(ForkFrom(kept), shared);
      forks += shared < kept.offset ? 1 : 0;
    }
  }
  EXPECT_GT(forks, 0);
}

}  // namespace
}  // namespace oncelog::test
