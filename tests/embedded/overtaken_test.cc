// Calls that Close() or cleaning overtakes half-way. One thread plays both parts.
#include <utility>

#include "embedded/fixture.h"

namespace oncelog::test {
namespace {

// Runs a hook when a segment is about to be read, which is without the log's lock.
class HookedFiles final : public os::FileSystem {
 public:
  absl::StatusOr<std::unique_ptr<os::File>> Open(const std::string& path,
                                                 os::OpenMode mode) override {
    if (before_read && mode == os::OpenMode::kRead && path.ends_with(".segment")) {
      std::function<bool()> hook = std::exchange(before_read, nullptr);
      if (hook()) before_read = std::move(hook);
    }
    return files_->Open(path, mode);
  }
  absl::StatusOr<std::uint64_t> SizeOf(const std::string& path) override {
    return files_->SizeOf(path);
  }
  absl::Status Remove(const std::string& path) override { return files_->Remove(path); }
  absl::Status Rename(const std::string& from, const std::string& to) override {
    return files_->Rename(from, to);
  }
  absl::StatusOr<std::vector<std::string>> List(const std::string& path) override {
    return files_->List(path);
  }
  absl::Status CreateDirectory(const std::string& path) override {
    return files_->CreateDirectory(path);
  }
  absl::Status SyncDirectory(const std::string& path) override {
    return files_->SyncDirectory(path);
  }
  absl::StatusOr<std::unique_ptr<os::FileLock>> Lock(const std::string& path) override {
    return files_->Lock(path);
  }

  std::function<bool()> before_read;  // Returns whether to run again.

 private:
  const std::shared_ptr<os::FileSystem> files_ = os::NewMemoryFileSystem();
};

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
    hooked_->before_read = [&] {
      EXPECT_OK(log_->Clean());
      EXPECT_OK(log_->Close());
      return false;
    };
  }

  std::shared_ptr<HookedFiles> hooked_ = std::make_shared<HookedFiles>();
  Records records_;
};
constexpr Mode kUnmapped[] = {{"InMemoryUnmapped", Durability::kProcessKill, false, false}};
ONCELOG_SUITE(Overtaken, OvertakenFixture, kUnmapped);

TEST_P(Overtaken, CommitFailsOnceCloseHasDroppedOneOfItsRecords) {
  std::unique_ptr<Producer> producer;
  absl::Status committed;
  const auto commit_if_dropped = [&](const auto&, const absl::StatusOr<Offset>& offset) {
    if (!offset.ok()) committed = producer->CommitTransaction();
  };
  producer = Transactional(
      {.transactional_id = "p", .linger = hours(1), .on_delivery = commit_if_dropped});
  ASSERT_OK(producer->Send("t", 0, {.value = "debit"}));
  ASSERT_OK(producer->Flush());
  ASSERT_OK(producer->Send("t", 1, {.value = "credit"}));
  Reopen();
  EXPECT_ERROR(committed, kClosed);
  EXPECT_EQ(Read(kT0), "");
}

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
  hooked_->before_read = [&] {
    AddAborted();
    if (++reads < 100) return true;
    Put(kT0, "a");
    EXPECT_OK(log_->Clean());
    return false;
  };
  ASSERT_OK(Assigned({kT0})->Poll(hours(1), records_));
  EXPECT_EQ(Notation(records_), "a");
}

}  // namespace
}  // namespace oncelog::test
