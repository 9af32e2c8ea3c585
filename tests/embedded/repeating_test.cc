// Following an error's remedy never turns a loss into a success.
#include "embedded/fixture.h"
#include "embedded/hooked_files.h"
#include "harness/sim_disk.h"

namespace oncelog::test {
namespace {

class FailingDiskFixture : public LogFixture {
 protected:
  void SetUp() override {
    LogFixture::SetUp();
    files_ = disk_;
    options_.max_bytes = 64 << 10;
    Reopen();
    ASSERT_OK(log_->CreateTopic("t"));
    ASSERT_OK(log_->CreateTopic("u"));
    ASSERT_OK(log_->Sync());
  }
  void FailTheNextSync() { disk_->FailNext(harness::DiskOperation::kSync); }
  void CutPowerAndReopen() {
    LogAccess::Kill(*log_);
    disk_->PowerCutLosingAll();
    disk_->Revive();
    Reopen();
  }
  void UseUpMaxBytes() { Put(kT0, std::string(64 << 10, 'v')); }

  // Follows the remedy that error.h gives, a few times.
  static absl::Status Repeated(const std::function<absl::Status()>& call) {
    absl::Status status = call();
    for (int i = 0; i < 3 && RemedyFor(status) == Remedy::kRetry; ++i) status = call();
    return status;
  }

  std::shared_ptr<harness::SimDisk> disk_ = std::make_shared<harness::SimDisk>();
};
ONCELOG_SUITE(Repeating, FailingDiskFixture, kSyncedMode);
ONCELOG_SUITE(RepeatingUnsynced, FailingDiskFixture, kFastestMode);

TEST_P(RepeatingUnsynced, CloseDoesNotSucceedAfterItsSyncFailed) {
  Put(kU0, "payment");
  FailTheNextSync();
  const absl::Status closed = Repeated([&] { return log_->Close(); });
  CutPowerAndReopen();
  ASSERT_EQ(Read(kU0), "");
  EXPECT_FALSE(closed.ok());
}

TEST_P(Repeating, FlushDoesNotSucceedAfterItsSyncFailed) {
  const auto producer = Must(log_->NewProducer());
  ASSERT_OK(producer->Send("u", {.value = "first"}));
  ASSERT_OK(producer->Flush());
  ASSERT_OK(producer->Send("u", {.value = "payment"}));
  FailTheNextSync();
  const absl::Status flushed = Repeated([&] { return producer->Flush(); });
  CutPowerAndReopen();
  ASSERT_EQ(Read(kU0), "first");
  EXPECT_FALSE(flushed.ok());
}

TEST_P(Repeating, FlushDoesNotSucceedAfterTheCommitsSyncFailed) {
  const auto producer = Transactional();
  ASSERT_OK(producer->Send("u", {.value = "payment"}));
  FailTheNextSync();
  EXPECT_ERROR(producer->CommitTransaction(), kOutcomeUnknown);
  const absl::Status flushed = Repeated([&] { return producer->Flush(); });
  CutPowerAndReopen();
  ASSERT_EQ(Read(kU0), "");
  EXPECT_ERROR(flushed, kIo);
}

TEST_P(Repeating, FlushDoesNotSucceedAfterAFullDiskDroppedItsRecord) {
  const auto producer = Must(log_->NewProducer());
  UseUpMaxBytes();
  ASSERT_OK(producer->Send("u", {.value = "payment"}));
  const absl::Status flushed = Repeated([&] { return producer->Flush(); });
  ASSERT_EQ(Read(kU0), "");
  EXPECT_ERROR(flushed, kDiskFull, "send them again");
  EXPECT_EQ(RemedyFor(flushed), Remedy::kResend);
}

TEST_P(Repeating, FlushInADoomedTransactionAsksForTheAbort) {
  const auto producer = Transactional();
  UseUpMaxBytes();
  ASSERT_OK(producer->Send("u", {.value = "payment"}));
  EXPECT_ERROR(producer->Flush(), kDiskFull);
  ASSERT_OK(log_->DeleteTopic("t"));
  ASSERT_OK(log_->Clean());
  Put(kU0, "there is room again");
  EXPECT_ERROR(producer->Flush(), kTransactionAborted);
}

TEST_P(Repeating, FlushDoesNotHideAnUnknownOutcomeBehindALaterRefusal) {
  const auto producer = Must(log_->NewProducer({.linger = Duration(0)}));
  ASSERT_OK(producer->Send("u", {.value = "payment"}));
  FailTheNextSync();
  EXPECT_ERROR(log_->Sync(), kOutcomeUnknown);
  producer->Send("u", {.value = "refused"}).IgnoreError();
  EXPECT_ERROR(producer->Flush(), kOutcomeUnknown);
  KillAndReopen();
  EXPECT_EQ(Read(kU0), "payment");
}

TEST_P(Repeating, CloseTellsOfABatchThatItCouldNotStore) {
  const auto producer = Must(log_->NewProducer());
  UseUpMaxBytes();
  ASSERT_OK(producer->Send("u", {.value = "payment"}));
  const absl::Status closed = log_->Close();
  Reopen();
  ASSERT_EQ(Read(kU0), "");
  EXPECT_FALSE(closed.ok());
}

TEST(FullDisk, CommitGivesUpWhenTheReserveCannotBeRemoved) {
  const auto disk = std::make_shared<harness::SimDisk>();
  const auto files = std::make_shared<HookedFiles>(disk);
  bool full = false;
  int refusals = 0;
  files->BeforeEachWrite([&] {
    return full && ++refusals < 1000 ? MakeError(Error::kDiskFull, "full") : absl::OkStatus();
  });
  const auto log = Must(LogAccess::Open(
      {files, os::SystemClock()}, "log",
      {.durability = Durability::kProcessKill, .background_threads = false, .use_mmap = false}));
  ASSERT_OK(log->CreateTopic("t"));
  TransactionManager& txns = log->transactions();
  const TransactionId id = Must(txns.Begin(Must(txns.Init("owner"))));
  ASSERT_OK(txns.Append(id, kT0, 0, Batch("a")));
  full = true;
  disk->SetSaboteur([](harness::DiskOperation operation, const std::string& /*path*/) {
    return operation == harness::DiskOperation::kRemove ? harness::DiskFault::kNoSpace
                                                        : harness::DiskFault::kNone;
  });
  EXPECT_ERROR(txns.Commit(id), kDiskFull);
  EXPECT_LT(refusals, 5);
  disk->SetSaboteur(nullptr);
}

}  // namespace
}  // namespace oncelog::test
