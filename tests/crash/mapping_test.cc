// What the journal asks of the kernel when it writes through a mapping, and what it does where
// allocated space is no promise.
#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <chrono>
#include <cstdint>
#include <memory>
#include <set>
#include <string>

#include "crash/scenario.h"
#include "state/history.h"
#include "storage/journal/journal_file.h"
#include "support/eventually.h"
#include "support/scratch.h"

namespace oncelog::crash {
namespace {

constexpr std::uint64_t kLargestPage = 64 << 10;

std::string NewestSegment(os::FileSystem& files, const std::string& directory) {
  std::string newest;
  for (const std::string& name : Must(files.List(directory))) {
    if (name.ends_with(".segment")) newest = name;
  }
  return directory + "/" + newest;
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
      sizes.insert(Must(rig.disk->SizeOf(NewestSegment(*rig.disk, kDirectory))));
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

// A slow writer on a real disk. Its tests bite where the kernel caches files in huge pages, as ext4
// does from Linux 6.16.
class Trickle : public testing::Test {
 protected:
  void SetUp() override {
    const LogOptions options = {.durability = Durability::kProcessKill,
                                .background_threads = false};
    log_ = Must(LogAccess::Open({os::PosixFileSystem(), clock_}, scratch_ / "log", options));
    ASSERT_OK(log_->CreateTopic(kPlain.topic));
  }
  void TearDown() override { EXPECT_TRUE(Must(ValuesOf(*log_)) == written_); }

  // Lets a second of the log's time pass. True if the disk has little to write for it.
  bool IsCheapSecond(int records, std::size_t size) {
    const std::int64_t before = BytesDirtied();
    for (int i = 0; i < records; ++i) {
      written_.push_back(Numbered(std::ssize(written_), size));
      EXPECT_OK(log_->Append(kPlain, {RecordFrom(written_.back())}));
    }
    clock_->Advance(std::chrono::seconds(1));
    EXPECT_OK(log_->Maintain());
    return BytesDirtied() - before < (128 << 10);
  }

  // The kernel may hold on to a huge page for a moment, as while it reclaims memory, and the log
  // asks again each second. Its seconds take no real time here, so any number may pass meanwhile.
  bool GetsCheap() {
    return test::Eventually([&] { return IsCheapSecond(1, 10); }, std::chrono::seconds(20));
  }

  std::string SegmentPath() const {
    return NewestSegment(*os::PosixFileSystem(), scratch_ / "log");
  }

  const test::TempDir scratch_;
  const std::shared_ptr<harness::SimClock> clock_ = std::make_shared<harness::SimClock>();
  std::unique_ptr<Log> log_;
  Strings written_;
};

TEST_F(Trickle, AfterABurstItWritesAHugePageAtMostOnEnteringIt) {
  for (int burst = 0; burst < 2; ++burst) {
    IsCheapSecond(70, 100'000);
    ASSERT_TRUE(GetsCheap());
    int dear_seconds = 0;
    for (int second = 0; second < 75; ++second) {  // They go on into the next huge page.
      if (IsCheapSecond(5, 6000)) continue;
      ASSERT_LE(++dear_seconds, 1) << "second " << second;
      ASSERT_TRUE(GetsCheap());
    }
  }
}

TEST_F(Trickle, AsksAgainForSmallPagesUntilTheKernelLetsGo) {
  IsCheapSecond(70, 100'000);
  {
    const auto file = Must(os::PosixFileSystem()->Open(SegmentPath(), os::OpenMode::kRead));
    const std::size_t size = Must(file->Size());
    const auto holder = Must(file->Map(size, /*writable=*/false));
    ASSERT_OK(holder->Load(0, size));
    for (int second = 0; second < 5; ++second) IsCheapSecond(1, 10);
  }
  EXPECT_TRUE(GetsCheap());
}

TEST_F(Trickle, StaysCheapWhenTheKernelReclaimsThePagesAhead) {
  IsCheapSecond(42, 100'000);
  ASSERT_TRUE(GetsCheap());
  const int file = open(SegmentPath().c_str(), O_RDONLY | O_CLOEXEC);
  EXPECT_EQ(posix_fadvise(file, 0, 0, POSIX_FADV_DONTNEED), 0);
  close(file);
  for (int second = 0; second < 65; ++second) {  // They stay within one huge page.
    ASSERT_TRUE(IsCheapSecond(5, 6000)) << "second " << second;
  }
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
