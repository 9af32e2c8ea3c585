// What other threads may do while the journal grows, and while a replay reads it.
#include "storage/journal/journal.h"

#include <algorithm>
#include <memory>
#include <string_view>
#include <vector>

#include "format/hash.h"
#include "gmock/gmock.h"
#include "storage/recovery/replay.h"
#include "storage/segments/scanner.h"
#include "support/status.h"

namespace oncelog::storage {
namespace {

using test::Must;

constexpr StreamId kStream = 1;
constexpr std::size_t kSegmentBytes = 256 << 10;
constexpr std::size_t kBodyBytes = 1000;
constexpr std::size_t kFrameBytes = kBodyBytes + format::Frame::kMaxOverhead;

Offset BatchesIn(const View& view) {
  Scanner scanner(view, kStream, 0);
  Offset count = 0;
  while (scanner.Next()) EXPECT_EQ(scanner.first_offset(), count++);
  EXPECT_OK(scanner.status());
  return count;
}

enum class Path { kBuffered, kMapped, kWriteThrough };

class JournalTest : public testing::TestWithParam<Path> {
 protected:
  void SetUp() override {
    ASSERT_OK(files_.directory.Make());
    reserve_ = std::make_unique<Reserve>(files_.directory);
    manifest_ = std::make_unique<ManifestFile>(files_.directory, *reserve_, format::Manifest());
    const Durability durability =
        GetParam() == Path::kBuffered ? Durability::kPowerLoss : Durability::kProcessKill;
    journal_ =
        std::make_unique<Journal>(catalog_, *reserve_, *clock_,
                                  Journal::Options{durability, kSegmentBytes, 64}, RecoveredTail());
    Append();
  }

  void Append() {
    while (!journal_->FindRoom(kFrameBytes, Need::kBatch)) {
      Growth growth = journal_->BeginGrowth(kFrameBytes, Need::kBatch);
      growth.Run();
      ASSERT_OK(journal_->EndGrowth(growth));
    }
    const format::BatchHead head = {.stream = kStream,
                                    .first = appended_,
                                    .end = appended_ + 1,
                                    .count = 1,
                                    .stable = appended_};
    journal_->MakeRoomToIndex(head);
    const format::FrameBuilder frame = journal_->Start(format::FrameType::kBatch);
    char* const at = head.Put(frame.head());
    const std::string_view body(at, std::fill_n(at, kBodyBytes, 'b'));
    ASSERT_TRUE(journal_->Advance(frame.Finish(body, format::Hash(body)), &head));
    ++appended_;
  }

  void Sync() {
    const absl::Status status = journal_->BeginFlush().Run(*reserve_, *manifest_, witness_);
    journal_->EndFlush(status);
    ASSERT_OK(status);
  }

  // Replays the files as a follower would. At each frame, a snapshot must show just what the sink
  // has been given, though the replay reads ahead.
  void ExpectAllIsStored() {
    Sync();
    EXPECT_EQ(BatchesIn(journal_->Snapshot(journal_->readable())), appended_);
    LogFiles files = {{disk_, "log"}, true, /*read_only=*/true};
    Catalog catalog(files);
    std::vector<Position> ends;
    const auto on_batch = [&](const format::BatchHead& batch, Position end) {
      if (ends.size() % 29 == 0) EXPECT_EQ(BatchesIn(catalog.Snapshot(end)), batch.end);
      ends.push_back(end);
      return true;
    };
    ASSERT_OK(Replay(catalog, format::Manifest(), 0).Run({on_batch, nullptr}));
    ASSERT_EQ(std::ssize(ends), appended_);
    EXPECT_EQ(BatchesIn(catalog.Snapshot(ends.front())), 1);
    EXPECT_EQ(catalog.Snapshot(ends.front()).size(), 1U);
  }

  const std::shared_ptr<os::FileSystem> disk_ = os::NewMemoryFileSystem();
  const std::shared_ptr<os::Clock> clock_ = os::SystemClock();
  LogFiles files_ = {{disk_, "log"}, GetParam() != Path::kWriteThrough};
  Catalog catalog_{files_};
  Witness witness_{files_.directory, 0};
  std::unique_ptr<Reserve> reserve_;
  std::unique_ptr<ManifestFile> manifest_;
  std::unique_ptr<Journal> journal_;
  Offset appended_ = 0;
};

TEST_P(JournalTest, ZerosComeOnlyForSmallSyncsAndInPiecesThatFollowThem) {
  if (GetParam() != Path::kBuffered) return;
  const auto piece_after_syncs_of = [&](int frames) {
    for (int i = 1; i <= 40 * frames; ++i) {
      Append();
      if (i % frames == 0) Sync();
    }
    journal_->Seal();  // A segment that is allocated to its end has no room for zeros.
    Append();
    return journal_->NextPreparation().value_or(Preparation()).zeros_at_once;
  };
  EXPECT_EQ(piece_after_syncs_of(1), 256U << 10);
  EXPECT_GT(piece_after_syncs_of(50), 1U << 20);
  EXPECT_EQ(piece_after_syncs_of(300), 0U);
}

TEST_P(JournalTest, EachFrameIsInTheNextSnapshotAndInAReplay) {
  for (int round = 1; round < 40; ++round) {
    for (int i = 0; i < round * 3 % 100; ++i) Append();
    if (GetParam() == Path::kBuffered) Sync();
    ASSERT_EQ(BatchesIn(journal_->Snapshot(journal_->readable())), appended_);
  }
  EXPECT_GT(catalog_.segments().size(), 3U);
  ExpectAllIsStored();
}

TEST_P(JournalTest, FramesSealsAndFlushesMayComeWhileAFileGrows) {
  Growth growth = journal_->BeginGrowth(kSegmentBytes * 3 / 4, Need::kBatch);
  Append();
  journal_->Seal();
  Sync();
  growth.Run();
  ASSERT_OK(journal_->EndGrowth(growth));
  EXPECT_FALSE(journal_->FindRoom(1, Need::kEssential)) << "the file that grew is sealed";
  EXPECT_EQ(Must(files_.directory.SizeOf(SegmentName({}))), journal_->end());
  Append();
  ExpectAllIsStored();
}

TEST_P(JournalTest, NoFrameComesDuringARoll) {
  for (const bool seal : {false, true}) {
    const Position end = journal_->end();
    Growth growth = journal_->BeginGrowth(kSegmentBytes, Need::kBatch);
    EXPECT_FALSE(journal_->HasRoom(1));
    growth.Run();
    if (seal) journal_->Seal();
    Sync();
    EXPECT_FALSE(journal_->FindRoom(1, Need::kEssential));
    ASSERT_OK(journal_->EndGrowth(growth));
    EXPECT_EQ(journal_->sealed_end(), end);
    Append();
  }
  ExpectAllIsStored();
}

TEST_P(JournalTest, FailureDuringARollStartsNoSegment) {
  Growth growth = journal_->BeginGrowth(kSegmentBytes, Need::kBatch);
  growth.Run();
  journal_->Fail(MakeError(Error::kIo, "a sync failed"));
  EXPECT_ERROR(journal_->EndGrowth(growth), kIo, "a sync failed");
  EXPECT_FALSE(journal_->FindRoom(1, Need::kEssential));
  EXPECT_EQ(catalog_.segments().size(), 1U);
  EXPECT_NE(journal_->Abandon().successor, nullptr);
}

INSTANTIATE_TEST_SUITE_P(AllPaths, JournalTest,
                         testing::Values(Path::kBuffered, Path::kMapped, Path::kWriteThrough));

}  // namespace
}  // namespace oncelog::storage
