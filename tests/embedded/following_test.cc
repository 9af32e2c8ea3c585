// A read-only log whose view of its writer is out of date.
#include "embedded/fixture.h"
#include "embedded/hooked_files.h"

namespace oncelog::test {
namespace {

constexpr Mode kBothDurabilities[] = {{"PowerLoss", Durability::kPowerLoss, false, false},
                                      {"ProcessKill", Durability::kProcessKill, false, false}};

class FollowerFixture : public LogFixture {
 protected:
  void SetUp() override {
    LogFixture::SetUp();
    hooked_ = std::make_shared<HookedFiles>(files_);
    follower_ = Must(
        LogAccess::Open({hooked_, clock_}, PathOf("log"), {.read_only = true, .use_mmap = false}));
  }
  void Damage(std::string_view text) {
    for (const std::string& name : Must(files_->List(PathOf("log")))) {
      if (!name.ends_with(".segment")) continue;
      const auto file = Must(files_->Open(PathOf("log") + '/' + name, os::OpenMode::kWrite));
      std::string bytes(Must(file->Size()), '\0');
      ASSERT_OK(file->Read(0, absl::MakeSpan(bytes)));
      if (const std::size_t at = bytes.find(text); at != std::string::npos) {
        ASSERT_OK(file->Write(at, "?"));
        return;
      }
    }
    FAIL() << "no segment holds " << text;
  }
  // A consumer that has read "a b", on a follower whose next look will load the log anew from a
  // checkpoint that lies between the two.
  std::unique_ptr<Consumer> ReadPastACheckpoint() {
    auto consumer = Must(follower_->NewConsumer());
    EXPECT_OK(consumer->Assign({kT0}));
    Put(kT0, "a");
    hooked_->Before("witness", [&] {
      EXPECT_OK(LogAccess::Checkpoint(*log_));
      return log_->Append(kT0, Batch("b")).status();
    });
    EXPECT_EQ(PollOnce(*consumer), "a b");
    return consumer;
  }

  std::shared_ptr<HookedFiles> hooked_;
  std::unique_ptr<Log> follower_;
  Records records_;
};
ONCELOG_SUITE(Following, FollowerFixture, kBothDurabilities);

TEST_P(Following, SeekToWhatTheWriterHasJustAddedIsKept) {
  Put(kT0, "paid1");
  const auto consumer = Must(follower_->NewConsumer());
  ASSERT_OK(consumer->Assign({kT0}));
  Put(kT0, "paid2 new");
  ASSERT_OK(consumer->Seek(kT0, 2));
  EXPECT_EQ(Drain(*consumer), "new");
}

TEST_P(Following, CleaningDuringALookHidesNoAcknowledgedRecord) {
  Fill(kT1, 200);
  Put(kT0, "payment");
  ASSERT_OK(log_->DeleteBefore(kT1, 200));
  hooked_->Before("witness", [&] { return log_->Clean(); });
  ASSERT_OK(follower_->Read(kT0, 0, records_));
  ASSERT_TRUE(hooked_->has_run());
  EXPECT_EQ(Notation(records_), "payment");
}

TEST_P(Following, CleaningDuringEveryLookNeitherStopsItNorIsCalledDamage) {
  Fill(kT1, 3000);
  Put(kT0, "payment");
  ASSERT_OK(LogAccess::Checkpoint(*log_));
  ASSERT_OK(log_->Clean());
  ASSERT_OK(LogAccess::Checkpoint(*log_));
  Offset start = 0;
  std::function<absl::Status()> clean = [&] {
    hooked_->Before(".checkpoint", clean);
    RETURN_IF_ERROR(log_->DeleteBefore(kT1, start += 130));
    Advance(seconds(1));
    return absl::OkStatus();
  };
  ASSERT_OK(clean());
  ASSERT_OK(follower_->Read(kT0, 0, records_));
  EXPECT_GT(start, 130);
  EXPECT_EQ(Notation(records_), "payment");
}

TEST_P(Following, SegmentThatGoesAfterTheManifestWasReadIsNotMissed) {
  Fill(kT1, 3000);
  Put(kT0, "payment");
  ASSERT_OK(log_->Clean());
  ASSERT_OK(LogAccess::Checkpoint(*log_));
  ASSERT_OK(LogAccess::Checkpoint(*log_));
  Offset start = 0;
  hooked_->BeforeEachMeasure([&](const std::string& path) {
    if (!path.ends_with(".segment") || start >= 2800) return;
    EXPECT_OK(log_->DeleteBefore(kT1, start += 130));
    Advance(seconds(1));
  });
  EXPECT_OK(follower_->WatermarksOf(kT0));
  EXPECT_GT(start, 130);
  EXPECT_EQ(Contents(*follower_, kT0), "payment");
}

TEST_P(Following, WriterThatAlwaysOvertakesItIsNotCalledDamage) {
  Put(kT0, "payment");
  std::function<absl::Status()> replace_checkpoints = [&] {
    hooked_->Before(".checkpoint", replace_checkpoints);
    RETURN_IF_ERROR(LogAccess::Checkpoint(*log_));
    return LogAccess::Checkpoint(*log_);
  };
  ASSERT_OK(replace_checkpoints());
  EXPECT_ERROR(follower_->Read(kT0, 0, records_), kUnavailable, "try again");
  hooked_->Before("", nullptr);
  EXPECT_EQ(Contents(*follower_, kT0), "payment");
}

TEST_P(Following, DamageAheadIsNotTakenForTheEnd) {
  Put(kT0, "payment");
  Put(kT0, "later");
  ASSERT_OK(log_->Sync());
  Damage("payment");
  EXPECT_ERROR(Open({.read_only = true}), kCorrupt);
  EXPECT_ERROR(follower_->Read(kT0, 0, records_), kCorrupt);
}

TEST_P(Following, FailedLookAfterCleaningIsNotCalledDamage) {
  Put(kT0, "a");
  ASSERT_OK(txns().Abort(BeginWith(kT0, std::string(1000, 'x'))));
  ASSERT_OK(follower_->WatermarksOf(kT0));
  ASSERT_OK(log_->Clean());
  hooked_->Before("manifest", [] { return MakeError(Error::kIo, "too many open files"); });
  EXPECT_ERROR(follower_->Read(kT0, 0, records_), kIo);
  EXPECT_EQ(Contents(*follower_, kT0), "a");
}

TEST_P(Following, EndStaysWhileAKilledWriterReopensForPowerLoss) {
  BeginWith(kU0, "open");  // Its abort starts a segment before the next opening has synced.
  const auto consumer = ReadPastACheckpoint();
  LogAccess::Kill(*log_);
  bool looked = false;
  const auto files = std::make_shared<HookedFiles>(files_);
  files->BeforeEachSync([&] {
    if (std::exchange(looked, true)) return;
    EXPECT_EQ(Drain(*consumer), "");
    EXPECT_EQ(Contents(*Must(Open({.read_only = true})), kT0), "a b");
  });
  options_.durability = Durability::kPowerLoss;
  const auto reopened = Must(LogAccess::Open({files, clock_}, PathOf("log"), options_));
  EXPECT_TRUE(looked);
  EXPECT_EQ(Drain(*consumer), "");
}

// A read that overlaps a write may see part of each.
TEST_P(Following, EndStaysIfTheWitnessIsReadHalfWritten) {
  const auto consumer = ReadPastACheckpoint();
  ASSERT_OK(Must(files_->Open(PathOf("log/witness"), os::OpenMode::kWrite))->Write(8, "torn"));
  EXPECT_EQ(Drain(*consumer), "");
  Put(kT0, "c");
  EXPECT_EQ(Drain(*consumer), "c");
}

}  // namespace
}  // namespace oncelog::test
