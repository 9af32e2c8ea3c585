// A log is the directory that it opened, whatever its path comes to mean.
#include <filesystem>
#include <fstream>
#include <future>
#include <string>

#include "embedded/fixture.h"
#include "oncelog/inspect.h"
#include "support/child.h"
#include "support/files.h"

namespace oncelog::test {
namespace {

namespace fs = std::filesystem;

class DirectoryFixture : public LogFixture {
 protected:
  Snapshot FilesIn(const std::string& name) { return ReadDirectory(*files_, PathOf(name)); }

  // Of a closed log, which must be sound.
  Offset RecordsIn(const std::string& name) {
    EXPECT_THAT(Must(VerifyLog(PathOf(name))).damage, IsEmpty());
    return Must(Must(Open(options_, name))->WatermarksOf(kT0)).end;
  }

  // mv log log.old; mv other log
  void ReplaceLogWith(const std::string& other) {
    fs::rename(PathOf("log"), PathOf("log.old"));
    fs::rename(PathOf(other), PathOf("log"));
  }

  // Leaves a closed log of 200 records in several segments, and in "short" one with the first.
  void WriteLongAndShortLogs() {
    Fill(kT0, 1);
    ASSERT_OK(log_->Backup(PathOf("short")));
    Fill(kT0, 199);
    ASSERT_OK(log_->Close());
  }

  // Runs `action` once, when the inspection has begun.
  static InspectOptions Meanwhile(std::function<void()> action) {
    return {.on_progress = [once = std::move(action)](std::int64_t, std::int64_t) mutable {
      if (once) std::exchange(once, nullptr)();
    }};
  }

  // Under kProcessKill it is the next sync that finds out.
  void ExpectWritesToStop(const std::string& cause) {
    absl::Status status = log_->Append(kT0, Batch("late")).status();
    if (options_.durability == Durability::kProcessKill) status.Update(log_->Sync());
    EXPECT_ERROR(status, kOutcomeUnknown, cause);
    EXPECT_ERROR(log_->Append(kT0, Batch("later")), kIo, cause);
    EXPECT_ERROR(log_->Close(), kIo, cause);
  }
};

constexpr Mode kModesOnDisk[] = {kModes[2], kModes[3]};
ONCELOG_SUITE(OwnDirectory, DirectoryFixture, kModesOnDisk);

TEST_P(OwnDirectory, LinkThatIsPointedElsewhereTakesNoWrites) {
  fs::create_directory(PathOf("first"));
  ASSERT_OK(log_->Backup(PathOf("second/log")));
  const Snapshot second = FilesIn("second/log");
  fs::create_directory_symlink("first", PathOf("current"));
  log_ = Must(Open(options_, "current/log"));
  ASSERT_OK(log_->CreateTopic("t"));
  fs::remove(PathOf("current"));
  fs::create_directory_symlink("second", PathOf("current"));
  Fill(kT0, 400);
  ASSERT_OK(log_->DeleteBefore(kT0, 200));
  ASSERT_OK(log_->Clean());
  ASSERT_OK(log_->Close());
  EXPECT_TRUE(FilesIn("second/log") == second);
  EXPECT_EQ(RecordsIn("first/log"), 400);
}

TEST_P(OwnDirectory, HostThatWasMovedAsideLeavesTheRestoredLogAlone) {
  Put(kT0, "a");
  ASSERT_OK(log_->Backup(PathOf("backup")));
  Reopen();
  ReplaceLogWith("backup");
  EXPECT_ERROR(Open(options_, "log.old"), kLocked);
  const auto old = std::exchange(log_, Must(Open(options_)));
  Fill(kT0, 100);
  ASSERT_OK(log_->Close());
  ASSERT_OK(old->Append(kT0, Batch("late")));
  ASSERT_OK(old->Backup(PathOf("later")));
  ASSERT_OK(old->Close());
  EXPECT_EQ(RecordsIn("log"), 101);
  for (const char* name : {"log.old", "later"}) {
    EXPECT_EQ(Contents(*Must(Open(options_, name)), kT0), "a late");
  }
}

TEST_P(OwnDirectory, ReadOnlyOpenerFollowsTheLogThatItOpened) {
  Put(kT0, "a");
  ASSERT_OK(log_->Backup(PathOf("backup")));
  const auto reader = Must(Open({.read_only = true}));
  ReplaceLogWith("backup");
  Put(kT0, "b");
  EXPECT_EQ(Contents(*reader, kT0), "a b");
}

TEST_P(OwnDirectory, InspectionsFinishTheLogThatTheyBegan) {
  WriteLongAndShortLogs();
  const auto replace = [&] { ReplaceLogWith("short"); };
  const auto check_and_put_back = [&](const Inspection& found) {
    EXPECT_THAT(found.damage, IsEmpty());
    EXPECT_EQ(found.records, 200);
    fs::rename(PathOf("log"), PathOf("short"));
    fs::rename(PathOf("log.old"), PathOf("log"));
  };
  check_and_put_back(Must(VerifyLog(PathOf("log"), Meanwhile(replace))));
  int dumped = 0;
  const auto count = [&](const JournalEntry& entry) {
    dumped += entry.records;
    return absl::OkStatus();
  };
  check_and_put_back(Must(DumpLog(PathOf("log"), count, Meanwhile(replace))));
  EXPECT_EQ(dumped, 200);
  check_and_put_back(Must(SalvageLog(PathOf("log"), PathOf("copy"), Meanwhile(replace))));
  EXPECT_EQ(RecordsIn("copy"), 200);
}

TEST_P(OwnDirectory, CopyGoesOnInTheDirectoryThatItLocked) {
  WriteLongAndShortLogs();
  const Snapshot other = FilesIn("short");
  ASSERT_OK(SalvageLog(PathOf("log"), PathOf("copy"), Meanwhile([&] {
                         fs::rename(PathOf("copy"), PathOf("moved"));
                         fs::rename(PathOf("short"), PathOf("copy"));
                       })));
  EXPECT_TRUE(FilesIn("copy") == other);
  EXPECT_EQ(RecordsIn("moved"), 200);
}

TEST_P(OwnDirectory, RelativePathsOutliveAChangeOfWorkingDirectory) {
  WriteLongAndShortLogs();
  ExpectInChild([&] {
    const auto leave = [&] { fs::current_path(PathOf("short")); };
    fs::current_path(directory_.path());
    EXPECT_EQ(Must(SalvageLog("log", "copy/", Meanwhile(leave))).records, 200);
    log_ = Must(Log::Open("../copy/", options_));
    fs::current_path("/");
    Fill(kT0, 100);
    ASSERT_OK(log_->Close());
  });
  EXPECT_EQ(RecordsIn("copy"), 300);
}

TEST_P(OwnDirectory, DeletedDirectoryStopsWritesAndSparesItsSuccessor) {
  Put(kT0, "a");
  ASSERT_OK(log_->Backup(PathOf("backup")));
  const auto reader = Must(Open({.read_only = true}));
  fs::remove_all(PathOf("log"));
  fs::rename(PathOf("backup"), PathOf("log"));
  const Snapshot successor = FilesIn("log");
  ExpectWritesToStop("log' was deleted while it was in use");
  EXPECT_ERROR(reader->WatermarksOf(kT0), kIo, "was deleted");
  EXPECT_TRUE(FilesIn("log") == successor);
}

TEST_P(OwnDirectory, DeletedDirectoryIsNotMadeAgain) {
  Reopen();
  fs::remove_all(PathOf("log"));
  EXPECT_ERROR(log_->Append(kT0, Batch("a")), kIo, "was deleted");
  log_ = nullptr;
  EXPECT_FALSE(fs::exists(PathOf("log")));
}

TEST_P(OwnDirectory, EmptiedDirectoryStopsWrites) {
  Put(kT0, "a");
  for (const auto& [name, bytes] : FilesIn("log")) fs::remove(PathOf("log/" + name));
  ExpectWritesToStop(".segment' was deleted, moved or replaced");
}

TEST_P(OwnDirectory, FilesRestoredOverItsOwnStopWrites) {
  Put(kT0, "a");
  ASSERT_OK(log_->Backup(PathOf("backup")));
  for (const auto& [name, bytes] : FilesIn("backup")) {
    fs::rename(PathOf("backup/" + name), PathOf("log/" + name));
  }
  ExpectWritesToStop(".segment' was deleted, moved or replaced");
  EXPECT_EQ(Contents(*Must(Open(options_)), kT0), "a");
}

TEST_P(OwnDirectory, ClosedLogHoldsNothingThatKeepsItsVolumeMounted) {
  Put(kT0, "a");
  const auto reader = Must(Open({.read_only = true}));
  ASSERT_OK(reader->Close());
  ASSERT_OK(log_->Close());
  for (const auto& descriptor : fs::directory_iterator("/proc/self/fd")) {
    EXPECT_THAT(fs::read_symlink(descriptor).string(), testing::Not(HasSubstr(PathOf("log"))));
  }
}

TEST_P(OwnDirectory, NewVolumeIsEmptyEnoughForACopy) {
  WriteLongAndShortLogs();
  for (const std::string name : {"backup", "salvaged", "used"}) {
    fs::create_directories(PathOf(name + "/lost+found"));
  }
  std::ofstream(PathOf("used/notes.txt")) << "mine";
  ASSERT_OK(SalvageLog(PathOf("log"), PathOf("salvaged")));
  const auto reader = Must(Open({.read_only = true}));
  ASSERT_OK(reader->Backup(PathOf("backup")));
  EXPECT_ERROR(reader->Backup(PathOf("used")), kInvalidArgument, "it holds 'notes.txt'");
  for (const std::string name : {"backup", "salvaged"}) {
    EXPECT_EQ(RecordsIn(name), 200);
    EXPECT_TRUE(fs::is_directory(PathOf(name + "/lost+found")));
  }
}

TEST_P(OwnDirectory, OpenerThatWaitsForTheLockTakesWhatIsAtThePathByThen) {
  Fill(kT0, 1);
  ASSERT_OK(log_->Backup(PathOf("backup")));
  Fill(kT0, 2);
  auto opened = std::async(std::launch::async, [&] {
    return Must(Log::Open(PathOf("log"), {.wait_for_lock = minutes(2)}));
  });
  EXPECT_EQ(opened.wait_for(Duration(50)), std::future_status::timeout);
  fs::rename(PathOf("log"), PathOf("log.old"));
  EXPECT_EQ(opened.wait_for(Duration(50)), std::future_status::timeout);  // It creates none.
  fs::rename(PathOf("backup"), PathOf("log"));
  EXPECT_EQ(Must(opened.get()->WatermarksOf(kT0)).end, 1);
}

}  // namespace
}  // namespace oncelog::test
