// What the journal asks of the kernel when it writes through a mapping, and what it does where
// allocated space is no promise.
#include <sys/resource.h>

#include <cstdint>
#include <memory>
#include <set>
#include <string>

#include "crash/scenario.h"
#include "state/history.h"
#include "storage/journal_file.h"
#include "support/scratch.h"

namespace oncelog::crash {
namespace {

constexpr std::uint64_t kLargestPage = 64 << 10;

std::string NewestSegment(os::FileSystem& files) {
  std::string newest;
  for (const std::string& name : Must(files.List(kDirectory))) {
    if (name.ends_with(".segment")) newest = name;
  }
  return std::string(kDirectory) + "/" + newest;
}

TEST(MappedFiles, GrowByWholePagesOfAnySizeOnAFullDiskToo) {
  harness::Dice dice(test::Seed());
  for (const std::int64_t segment_bytes : {64 << 10, 100'001, 3'000'001}) {
    Scenario rig(1, Durability::kProcessKill);
    rig.options.segment_bytes = segment_bytes;
    ASSERT_OK(rig.Open());
    rig.disk->SetCapacity(2'500'000);
    std::set<std::uint64_t> sizes;
    absl::Status status;
    // Every so often, one is larger than a small segment.
    for (int i = 0; (status = rig.Put(Numbered(i, i % 90 == 9 ? 140'000 : dice.Below(3000U)))).ok();
         ++i) {
      sizes.insert(Must(rig.disk->SizeOf(NewestSegment(*rig.disk))));
    }
    EXPECT_ERROR(status, kDiskFull);
    EXPECT_GT(sizes.size(), 1U);
    for (const std::uint64_t size : sizes) EXPECT_EQ(size % kLargestPage, 0U) << size;
  }
}

TEST(MappedFiles, ArePreparedByWholePagesAndNeverWrittenPastTheirCapacity) {
  storage::Directory directory(os::NewMemoryFileSystem(), kDirectory);
  ASSERT_OK(directory.Make());
  const auto file = Must(storage::JournalFile::Create(directory, {}, 100, 200'000, /*map=*/true));
  EXPECT_EQ(Must(file->file().Size()), kLargestPage);
  file->Prefault(100, 70'000);
  EXPECT_EQ(Must(file->file().Size()), 2 * kLargestPage);
  file->Prefault(100, 200'000);
  EXPECT_EQ(Must(file->file().Size()), 4 * kLargestPage);
  EXPECT_EQ(file->allocated(), 200'000U);
}

// How much of the page cache this process has made dirty, all of which the disk must write.
std::int64_t BytesDirtied() {
  rusage usage = {};
  getrusage(RUSAGE_SELF, &usage);
  return usage.ru_oublock * 512;
}

// It bites where the kernel caches files in huge pages, as ext4 does from Linux 6.16.
TEST(MappedFiles, TrickleAfterABurstDoesNotWriteAHugePageEachSecond) {
  const test::TempDir scratch;
  const auto clock = std::make_shared<harness::SimClock>();
  const LogOptions options = {.durability = Durability::kProcessKill, .background_threads = false};
  const auto log = Must(LogAccess::Open({os::PosixFileSystem(), clock}, scratch / "log", options));
  ASSERT_OK(log->CreateTopic(kPlain.topic));
  Strings written;
  const auto second_with = [&](int records, std::size_t size) {
    for (int i = 0; i < records; ++i) {
      written.push_back(Numbered(std::ssize(written), size));
      ASSERT_OK(log->Append(kPlain, {RecordFrom(written.back())}));
    }
    clock->Advance(std::chrono::seconds(1));
    ASSERT_OK(log->Maintain());
  };
  for (int burst = 0; burst < 2; ++burst) {
    second_with(60, 100'000);
    for (int idle = 0; idle < 3; ++idle) second_with(0, 0);
    // They take the journal into its next huge page.
    constexpr int kSeconds = 75;
    const std::int64_t before = BytesDirtied();
    for (int second = 0; second < kSeconds; ++second) second_with(5, 6000);
    EXPECT_LT((BytesDirtied() - before) / kSeconds, 128 << 10);
  }
  EXPECT_TRUE(Must(ValuesOf(*log)) == written);
}

// A log on a disk that refuses writes into space that it has allocated, as one does whose blocks
// are shared with a copy. Each such write leaves none, some or all of its bytes.
struct SharedBlocks : Scenario {
  explicit SharedBlocks(std::uint64_t seed) : Scenario(seed, Durability::kProcessKill) {
    disk->AllowWritableMappings(false);
    EXPECT_OK(Open());
    EXPECT_OK(log->Sync());
    disk->SetSaboteur([this](DiskOperation operation, const std::string& path) {
      const bool refused = full && operation == DiskOperation::kWrite && path.ends_with(".segment");
      return refused && spared-- <= 0 ? DiskFault::kNoSpace : DiskFault::kNone;
    });
  }

  void RefuseAfter(int writes) {
    full = true;
    spared = writes;
  }

  bool full = false;
  int spared = 0;
};

TEST(UnmappedFiles, WriteThatFindsNoRoomStoresNothingAndStopsNothing) {
  const std::uint64_t first = test::Seed();
  int refusals = 0;
  for (std::uint64_t seed = first; seed < first + 100 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    SharedBlocks rig(seed);
    Strings stored;
    for (int i = 0; i < 6; ++i) {
      // They differ only at the start, and end as unwritten space does.
      const std::string value = Numbered(i, 1500) + std::string(500, '\0');
      rig.full = i % 3 == 1;
      const absl::Status status = rig.Put(value);
      if (status.ok()) stored.push_back(value);
      if (!status.ok()) EXPECT_ERROR(status, kDiskFull, "No space left");
      refusals += status.ok() ? 0 : 1;
      EXPECT_TRUE(status.ok() || rig.full);
      EXPECT_EQ(Must(ValuesOf(*Must(rig.OpenReadOnly()))), stored);
    }
    EXPECT_GT(Must(rig.log->Stats()).reserve_bytes, 0) << "batches must leave the reserve alone";
    if (seed % 2 == 0) rig.PowerCut();
    ASSERT_OK(rig.Open());
    const Strings found = rig.Values();
    if (seed % 2 == 0) stored.resize(std::min(stored.size(), found.size()));
    EXPECT_EQ(found, stored);
  }
  EXPECT_GT(refusals, 20);
}

TEST(UnmappedFiles, CommitThatFindsNoRoomCanBeRepeated) {
  int refusals = 0;
  for (std::uint64_t seed = 1; seed <= 20; ++seed) {
    SharedBlocks rig(seed);
    const TransactionId id = rig.Begin({"a"});
    rig.full = true;
    if (const absl::Status status = rig.manager().Commit(id); !status.ok()) {
      ++refusals;
      EXPECT_ERROR(status, kDiskFull);
      EXPECT_THAT(rig.Values(), testing::IsEmpty());
    }
    rig.full = false;
    ASSERT_OK(rig.manager().Commit(id));
    ASSERT_OK(rig.Open());
    EXPECT_THAT(rig.Values(), ElementsAre("a"));
  }
  EXPECT_GT(refusals, 0);
}

TEST(UnmappedFiles, OpeningWhoseFirstWriteFindsNoRoomStillLeavesItsMark) {
  int refusals = 0;
  for (std::uint64_t seed = 1; seed <= 20; ++seed) {
    SharedBlocks rig(seed);
    ASSERT_OK(rig.Open());
    rig.RefuseAfter(1);  // The new segment's header.
    refusals += ErrorOf(rig.Put("a")) == Error::kDiskFull ? 1 : 0;
    rig.full = false;
    ASSERT_OK(rig.Put("b"));
    const state::Spans spans = state::ParseToken(Must(rig.log->HistoryAt(kPlain, 1)))->spans;
    EXPECT_EQ(spans.size(), 2U) << "one opening made the topic, and another wrote to it";
  }
  EXPECT_GT(refusals, 0);
}

TEST(UnmappedFiles, ProducerWhoseTransactionWasFencedStaysFencedThoughItsHeirFoundNoRoom) {
  int refusals = 0;
  for (std::uint64_t seed = 1; seed <= 20; ++seed) {
    SharedBlocks rig(seed);
    const ProducerIdentity old = Must(rig.manager().Init("owner"));
    const TransactionId id = Must(rig.manager().Begin(old));
    rig.RefuseAfter(1);
    refusals += rig.manager().Init("owner").ok() ? 0 : 1;
    rig.full = false;
    EXPECT_ERROR(rig.manager().Commit(id), kFenced);
    EXPECT_ERROR(rig.manager().Begin(old), kFenced);
    EXPECT_OK(rig.manager().Begin(Must(rig.manager().Init("owner"))));
  }
  EXPECT_GT(refusals, 0);
}

}  // namespace
}  // namespace oncelog::crash
