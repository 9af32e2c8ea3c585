// No answer shows a change whose sync is still under way, or has failed.
#include <memory>
#include <optional>
#include <string>

#include "support/scheduled_test.h"

namespace oncelog::threads {
namespace {

using test::Must;

class UnsyncedAnswers {
 public:
  static constexpr int kSchedules = 50;

 protected:
  UnsyncedAnswers() {
    EXPECT_OK(rig_.Open());
    EXPECT_OK(log().CreateTopic(partition_.topic));
    EXPECT_OK(log().Append(partition_, {{.value = "a"}, {.value = "b"}, {.value = "c"}}));
    test::RunUntilBlocked();  // The manifest follows in the background, with syncs of its own.
  }

  Log& log() { return *rig_.log; }

  std::unique_ptr<Consumer> NewReader() {
    auto consumer = Must(log().NewConsumer({.group = "readers"}));
    EXPECT_OK(consumer->Assign({partition_}));
    return consumer;
  }

  const TopicPartition partition_ = {"t", 0};
  test::ScheduledLog rig_;
};

SCHEDULED_TEST(UnsyncedAnswers, WatermarksWaitForTheSyncOfADeletion) {
  rig_.HoldSyncs();
  const test::Client deleter("deleter", [&] { EXPECT_OK(log().DeleteBefore(partition_, 2)); });
  test::RunUntilBlocked();
  std::optional<Offset> start;
  test::Client asker("asker", [&] { start = Must(log().WatermarksOf(partition_)).start; });
  test::RunUntilBlocked();
  EXPECT_EQ(start, std::nullopt);
  rig_.ReleaseSyncs();
  asker.Join();
  EXPECT_EQ(start, 2);
}

SCHEDULED_TEST(UnsyncedAnswers, WatermarksDoNotShowADeletionWhoseSyncFailed) {
  rig_.disk->FailNext(harness::DiskOperation::kSync);
  EXPECT_ERROR(log().DeleteBefore(partition_, 2), kOutcomeUnknown);
  EXPECT_ERROR(log().WatermarksOf(partition_), kIo);
}

SCHEDULED_TEST(UnsyncedAnswers, ListsDoNotShowACommitWhoseSyncFailed) {
  TransactionManager& manager = log().transactions();
  const TransactionId id = Must(manager.Begin(Must(manager.Init("p"))));
  ASSERT_OK(manager.SetBookmark(id, "b", "1"));
  rig_.disk->FailNext(harness::DiskOperation::kSync);
  EXPECT_ERROR(manager.Commit(id), kOutcomeUnknown);
  EXPECT_ERROR(log().ListBookmarks(), kIo);
  EXPECT_ERROR(log().ListProducers(), kIo);
}

SCHEDULED_TEST(UnsyncedAnswers, ConsumerDoesNotStartFromAnOffsetWhoseSyncFailed) {
  const auto earlier = NewReader();
  ASSERT_OK(earlier->Seek(partition_, 2));
  rig_.disk->FailNext(harness::DiskOperation::kSync);
  EXPECT_ERROR(earlier->Commit(), kOutcomeUnknown);

  const auto later = NewReader();
  Records records;
  // The first refusal must not leave the offset in place for the next call.
  for (int attempt = 0; attempt < 2; ++attempt) {
    EXPECT_ERROR(later->Poll(Duration(0), records), kIo);
    EXPECT_TRUE(records.empty());
    EXPECT_ERROR(later->Positions(), kIo);
  }
}

// Its own sync succeeds, since it did not have the file open when the writer's failed.
SCHEDULED_TEST(UnsyncedAnswers, ReadOnlySyncDoesNotVouchForWhatTheWritersSyncLost) {
  rig_.options.durability = Durability::kProcessKill;
  rig_.options.background_threads = false;
  ASSERT_OK(rig_.Open());
  ASSERT_OK(log().Append(partition_, {{.value = "d"}}));
  ASSERT_OK(log().Sync());
  const std::string sectors(20'000, 'e');  // So many that some are lost.
  ASSERT_OK(log().Append(partition_, {{.value = sectors}}));
  rig_.disk->FailNext(harness::DiskOperation::kSync);
  EXPECT_ERROR(log().Sync(), kOutcomeUnknown);

  const auto reader = Must(rig_.OpenReadOnly());
  ASSERT_EQ(Must(reader->WatermarksOf(partition_)).end, 5);
  EXPECT_ERROR(reader->Sync(), kIo, "reopen the log's writer");
  ASSERT_OK(rig_.Open());
  ASSERT_OK(log().Sync());
  EXPECT_OK(reader->Sync());
  rig_.disk->PowerCutLosingAll();
  ASSERT_OK(rig_.Open());
  EXPECT_EQ(Must(log().WatermarksOf(partition_)).end, 5);
}

}  // namespace
}  // namespace oncelog::threads
