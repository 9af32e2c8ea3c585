// Reads that cleaning or Close() overtakes half-way. One thread plays both parts.
#include "embedded/fixture.h"
#include "embedded/hooked_files.h"

namespace oncelog::test {
namespace {

class OvertakenFixture : public LogFixture {
 protected:
  void SetUp() override {
    LogFixture::SetUp();
    files_ = hooked_;
    Reopen();
    ASSERT_OK(log_->CreateTopic("t", {.partitions = 2}));
  }
  void AddAborted() { EXPECT_OK(txns().Abort(BeginWith(kT0, std::string(1000, 'x')))); }

  // The next read loses its file to cleaning, and then the log closes.
  void CleanAndCloseUnderTheNextRead() {
    Put(kT0, "a");
    AddAborted();
    hooked_->Before(".segment", [&] {
      EXPECT_OK(log_->Clean());
      return log_->Close();
    });
  }

  std::shared_ptr<HookedFiles> hooked_ = std::make_shared<HookedFiles>(os::NewMemoryFileSystem());
  Records records_;
};
constexpr Mode kUnmapped[] = {{"InMemoryUnmapped", Durability::kProcessKill, false, false}};
ONCELOG_SUITE(Overtaken, OvertakenFixture, kUnmapped);

TEST_P(Overtaken, ReadBlamesCloseAndNotTheDisk) {
  CleanAndCloseUnderTheNextRead();
  EXPECT_ERROR(log_->Read(kT0, 0, records_), kClosed);
}

TEST_P(Overtaken, PollBlamesCloseAndNotTheDisk) {
  CleanAndCloseUnderTheNextRead();
  EXPECT_ERROR(Assigned({kT0})->Poll(Duration(0), records_), kClosed);
}

TEST_P(Overtaken, OffsetForTimeBlamesCloseAndNotTheDisk) {
  CleanAndCloseUnderTheNextRead();
  EXPECT_ERROR(log_->OffsetForTime(kT0, Timestamp()), kClosed);
}

TEST_P(Overtaken, PollThatHasLongFoundOnlyAbortsStillOutlivesCleaning) {
  AddAborted();
  int reads = 0;
  std::function<absl::Status()> meddle = [&] {
    AddAborted();
    if (++reads < 100) {
      hooked_->Before(".segment", meddle);
      return absl::OkStatus();
    }
    Put(kT0, "a");
    return log_->Clean();
  };
  hooked_->Before(".segment", meddle);
  ASSERT_OK(Assigned({kT0})->Poll(hours(1), records_));
  EXPECT_EQ(Notation(records_), "a");
}

}  // namespace
}  // namespace oncelog::test
