// Upkeep looks only at what has changed, and still misses nothing.
#include <algorithm>
#include <chrono>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "crash/scenario.h"
#include "engine/slices.h"
#include "storage/cleaning/scratch.h"

namespace oncelog::crash {
namespace {

using std::chrono::days;
using std::chrono::seconds;

bool IsScratch(const std::string& path) { return path.ends_with("9223372036854775807.index"); }

// Each has a segment to itself.
void PutLarge(const Scenario& rig, int count, const TopicPartition& partition = kPlain) {
  for (int i = 0; i < count; ++i) ASSERT_OK(rig.Put(Numbered(i, 40'000), partition));
}

TEST(Upkeep, PassReadsNothingWhenIdleAndLittleAfterAnAppend) {
  constexpr int kSegments = 300;
  Scenario rig(1, Durability::kProcessKill);
  ASSERT_OK(rig.log->AlterTopic(kPlain.topic,
                                {.retention = days(1), .retention_bytes = kSegments * 40'000}));
  PutLarge(rig, kSegments);
  rig.Pass(seconds(3), 3);
  int reads = 0;
  rig.disk->SetSaboteur([&](DiskOperation operation, const std::string& /*path*/) {
    reads += operation == DiskOperation::kRead ? 1 : 0;
    return DiskFault::kNone;
  });
  rig.Pass(seconds(3), 3);
  EXPECT_EQ(reads, 0);
  PutLarge(rig, 1);
  rig.Pass(seconds(1));
  EXPECT_EQ(Must(rig.log->WatermarksOf(kPlain)).start, 1);
  EXPECT_LT(reads, 60);
  rig.disk->SetSaboteur(nullptr);
  rig.Pass(days(2));
  EXPECT_EQ(Must(rig.log->WatermarksOf(kPlain)).start, kSegments + 1);
}

TEST(Upkeep, RetentionBySizeStaysExactWhileSegmentsAreReplaced) {
  const TopicPartition bulk = {"bulk", 0};
  Scenario rig;
  ASSERT_OK(rig.log->AlterTopic(kPlain.topic, {.retention_bytes = 200'000}));
  ASSERT_OK(rig.log->CreateTopic(bulk.topic, {.retention = seconds(5)}));
  Offset start = 0;
  for (Offset end = 1; end <= 120; ++end) {
    ASSERT_OK(rig.Put(Numbered(end, 10'000)));
    PutLarge(rig, end % 7 == 0 ? 3 : static_cast<int>(end % 2), bulk);
    if (end % 50 == 0) ASSERT_OK(rig.log->DeleteBefore(kPlain, start = end - 3));
    rig.Pass(seconds(1));
    ASSERT_EQ(Must(rig.log->WatermarksOf(kPlain)).start, std::max(start, end - 20)) << end;
  }
  EXPECT_GT(Must(rig.log->Stats()).bytes_rewritten, 0);
}

TEST(Upkeep, SegmentsThatWereWeighedAreFreedByALaterAbortOrDeletion) {
  Scenario rig;
  const TransactionId id = rig.Begin(Strings(10, Numbered(0, 40'000)));
  ASSERT_OK(rig.log->CreateTopic("wide", {.partitions = 3 * engine::kSlice}));
  for (int i = 0; i < 3 * int{engine::kSlice}; ++i) ASSERT_OK(rig.Put("v", {"wide", i}));
  PutLarge(rig, 10, {"wide", 0});
  rig.Pass(seconds(2), 2);
  const auto freed_by = [&](const auto& change) {
    const std::int64_t before = Must(rig.log->Stats()).journal_bytes;
    EXPECT_OK(change());
    rig.Pass(seconds(4), 4);
    return before - Must(rig.log->Stats()).journal_bytes;
  };
  EXPECT_GT(freed_by([&] { return rig.manager().Abort(id); }), 350'000);
  EXPECT_GT(freed_by([&] { return rig.log->DeleteBefore({"wide", 0}, 11); }), 350'000);
  EXPECT_GT(freed_by([&] { return rig.log->DeleteTopic("wide"); }), 50'000);
}

TEST(Upkeep, DropsManySegmentsWithOneManifest) {
  Scenario rig;
  ASSERT_OK(rig.log->CreateTopic("kept"));
  for (int i = 0; i < 20; ++i) {
    PutLarge(rig, 2);
    ASSERT_OK(rig.Put(Numbered(i, 60'000), {"kept", 0}));
  }
  ASSERT_OK(rig.log->DeleteTopic(kPlain.topic));
  rig.disk->FailAfter(8, DiskFault::kIoError, DiskOperation::kRename);
  ASSERT_OK(rig.log->Clean());
  EXPECT_EQ(rig.disk->faults(), 0);
  EXPECT_EQ(Must(rig.log->Stats()).segments, 20);
}

TEST(Upkeep, TimeoutsAndExpiryReachPastOneSlice) {
  Scenario rig(1, Durability::kProcessKill);
  for (std::size_t i = 0; i < engine::kSlice + 10; ++i) {
    rig.Begin({"v"}, kPlain, std::to_string(i));
    ASSERT_OK(rig.log->InitProducer());
    ASSERT_OK(rig.log->ResetOffsets(std::to_string(i), {{kPlain, 0}}));
  }
  rig.Pass(days(1));
  EXPECT_EQ(Must(rig.log->Stats()).open_transactions, 0);
  rig.Pass(days(401));
  const LogStats stats = Must(rig.log->Stats());
  EXPECT_EQ(stats.producers + stats.transactional_ids + std::ssize(stats.lag), 0);
}

// Two partitions with the same keys, ten times as many as fit in memory.
class ManyKeys : public testing::Test {
 protected:
  void SetUp() override {
    rig_.compaction_keys = 150;
    ASSERT_OK(rig_.Open());
    ASSERT_OK(rig_.log->AlterTopic(kTable.topic, {.partitions = 2, .compact = true}));
    for (int value = 0; value < 2; ++value) Write(750, value);
  }

  void Write(int keys, int value) {
    for (int first = 0; first < keys; first += 50) {
      for (const int partition : {0, 1}) {
        Strings texts;
        for (int i = first; i < first + 50; ++i) {
          const std::string key = std::to_string((i * 7 + value + partition) % keys);
          texts.push_back(newest_[partition][key] = key + "=" + std::to_string(value));
        }
        std::vector<Record> batch;
        for (const std::string& text : texts) batch.push_back(RecordFrom(text));
        ASSERT_OK(rig_.log->Append({kTable.topic, partition}, batch));
      }
    }
  }

  void ExpectCompacted() {
    for (const int partition : {0, 1}) {
      Strings expected;
      for (const auto& [key, text] : newest_[partition]) expected.push_back(text);
      Strings values = rig_.Values({kTable.topic, partition});
      std::ranges::sort(expected);
      std::ranges::sort(values);
      EXPECT_EQ(values, expected);
    }
    for (const auto& [name, bytes] : rig_.Files()) EXPECT_FALSE(IsScratch(name));
  }

  void Sabotage(DiskOperation kind, DiskFault fault) {
    rig_.disk->SetSaboteur([=](DiskOperation operation, const std::string& path) {
      return operation == kind && IsScratch(path) ? fault : DiskFault::kNone;
    });
  }

  Scenario rig_;
  std::map<int, std::map<std::string, std::string>> newest_;
};

TEST_F(ManyKeys, AreCompactedByOneRewrite) {
  ASSERT_OK(rig_.log->Clean());
  ExpectCompacted();
  const LogStats stats = Must(rig_.log->Stats());
  EXPECT_LT(stats.bytes_rewritten, stats.bytes_written * 2 / 3);
  Write(300, 2);
  ASSERT_OK(rig_.log->Clean());
  ExpectCompacted();
}

TEST_F(ManyKeys, AreCompactedInSeveralPassesOnAFullDisk) {
  Sabotage(DiskOperation::kWrite, DiskFault::kNoSpace);
  ASSERT_OK(rig_.log->Clean());
  EXPECT_GT(rig_.disk->faults(), 0);
  ExpectCompacted();
}

TEST_F(ManyKeys, LeaveNoScratchFileAfterAKill) {
  Sabotage(DiskOperation::kRemove, DiskFault::kKill);
  EXPECT_FALSE(rig_.log->Clean().ok());
  rig_.disk->SetSaboteur(nullptr);
  ASSERT_OK(rig_.Open());
  for (const auto& [name, bytes] : rig_.Files()) EXPECT_FALSE(IsScratch(name));
  ASSERT_OK(rig_.log->Clean());
  ExpectCompacted();
}

TEST(ScratchList, LeavesAsMuchRoomAsItTakes) {
  constexpr std::uint64_t kCapacity = 4 << 20;
  const auto disk = std::make_shared<harness::SimDisk>();
  const storage::Directory directory(disk, kDirectory);
  ASSERT_OK(directory.Make());
  disk->SetCapacity(kCapacity);
  storage::ScratchList<std::uint64_t> list(directory);
  absl::Status status;
  while (status.ok()) status = list.Add(7);
  EXPECT_ERROR(status, kDiskFull, "no room to spare");
  EXPECT_GT(disk->UsedBytes(), kCapacity / 4);
  EXPECT_LE(disk->UsedBytes(), kCapacity / 2);
}

TEST(ScratchList, NoticesALostWrite) {
  const auto disk = std::make_shared<harness::SimDisk>();
  const storage::Directory directory(disk, kDirectory);
  ASSERT_OK(directory.Make());
  std::unique_ptr<os::File> file;
  disk->SetDelay([&](DiskOperation operation, const std::string& path) {
    if (operation == DiskOperation::kRemove) file = Must(disk->Open(path, os::OpenMode::kWrite));
  });
  storage::ScratchList<std::uint64_t> list(directory);
  ASSERT_OK(list.Add(7));
  ASSERT_OK(list.Finish());
  ASSERT_OK(file->Write(0, std::string(4096, '\0')));
  storage::ScratchList<std::uint64_t>::Cache cache;
  EXPECT_ERROR(list.From(0, cache), kIo, "lost what was written");
}

}  // namespace
}  // namespace oncelog::crash
