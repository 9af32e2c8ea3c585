// Checkpoints and backups of a state that is too large to serialise under the store's lock.
#include "embedded/fixture.h"
#include "embedded/hooked_files.h"
#include "storage/segments/manifest_file.h"

namespace oncelog::test {
namespace {

class LargeStateFixture : public LogFixture {
 protected:
  void SetUp() override {
    LogFixture::SetUp();
    log_.reset();
    files_ = hooked_ = std::make_shared<HookedFiles>(files_);
    OpenWithSmallStateOf(0);
  }
  void OpenWithSmallStateOf(std::size_t fields) {
    log_.reset();
    log_ = Must(LogAccess::Open({.files = files_, .clock = clock_, .small_state = fields},
                                PathOf("log"), options_));
  }

  // Adds to each part of the state, over more than one segment.
  void Change(const std::string& name) {
    ASSERT_OK(log_->CreateTopic(name));
    const ProducerIdentity producer = Must(log_->InitProducer(name));
    ASSERT_OK(log_->Append(producer, {name, 0}, 0, Batch("a")));
    ASSERT_OK(log_->Append(producer, kT0, 0, Batch("a")));
    Fill(kU0, 70);
    for (const bool commit : {true, false}) {
      const TransactionId id = BeginWith(kT1, "b");
      ASSERT_OK(txns().AddOffsets(id, name, {{kT0, 1}}));
      ASSERT_OK(txns().SetBookmark(id, name, "value"));
      ASSERT_OK(commit ? txns().Commit(id) : txns().Prepare(id));
    }
    ASSERT_OK(log_->DeleteTopic(name));
  }

  static format::CheckpointInfo NewestIn(const storage::Directory& directory) {
    return Must(storage::ReadManifest(directory)).checkpoints.back();
  }
  std::string Saved(const std::string& name = "log") {
    const storage::Directory directory(files_, PathOf(name));
    return Must(directory.ReadCheckpoint(NewestIn(directory)));
  }
  void AppendDuringTheNextRead() {
    hooked_->Before(".segment", [&] { return log_->Append(kT0, Batch("late")).status(); });
  }

  std::shared_ptr<HookedFiles> hooked_;
};
ONCELOG_SUITE(LargeState, LargeStateFixture, kModes);

TEST_P(LargeState, CheckpointHoldsTheStateOfItsInstantWhileAppendsGoOn) {
  for (const char* name : {"first", "second"}) {
    Change(name);
    const std::string state = LogAccess::StateBytes(*log_);
    AppendDuringTheNextRead();
    ASSERT_OK(LogAccess::Checkpoint(*log_));
    EXPECT_TRUE(hooked_->has_run());
    EXPECT_EQ(Saved(), state);
  }
}

TEST_P(LargeState, BackupHoldsTheStateOfItsInstantWhileAppendsGoOn) {
  Change("first");
  const std::string state = LogAccess::StateBytes(*log_);
  hooked_->Before(".checkpoint", [&] { return log_->Append(kT0, Batch("late")).status(); });
  ASSERT_OK(log_->Backup(PathOf("copy")));
  EXPECT_TRUE(hooked_->has_run());
  EXPECT_EQ(Saved("copy"), state);
}

TEST_P(LargeState, IsStillSavedIfItCannotBeRebuilt) {
  for (const char* suffix : {".checkpoint", ".segment"}) {
    Change(suffix);
    hooked_->Before(suffix, [] { return MakeError(Error::kIo, "a bad sector"); });
    ASSERT_OK(LogAccess::Checkpoint(*log_));
    EXPECT_TRUE(hooked_->has_run());
    EXPECT_EQ(Saved(), LogAccess::StateBytes(*log_));
  }
}

TEST_P(LargeState, OnlyALargeStateCostsAReplay) {
  OpenWithSmallStateOf(10'000);
  Change("first");
  AppendDuringTheNextRead();
  ASSERT_OK(LogAccess::Checkpoint(*log_));
  EXPECT_FALSE(hooked_->has_run());
  ASSERT_OK(txns().SetBookmark(Begin("id"), "long", std::string(100'000, 'x')));
  ASSERT_OK(LogAccess::Checkpoint(*log_));
  EXPECT_TRUE(hooked_->has_run());
}

}  // namespace
}  // namespace oncelog::test
