// What needs a volume of its own: remounts, a full disk, copies that share blocks, a dead kernel.
// guest.sh mounts the volume, makes it TMPDIR, and describes it in the environment.
#include <fcntl.h>
#include <linux/fs.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <sstream>
#include <string>
#include <thread>

#include "absl/strings/str_cat.h"
#include "crash/scenario.h"
#include "crash/workloads.h"
#include "oncelog/inspect.h"
#include "support/scratch.h"

namespace oncelog::crash {
namespace {

namespace fs = std::filesystem;

std::string Setting(const char* name) {
  if (const char* value = std::getenv(name)) return value;
  std::cerr << name << " is not set; these tests fill their disk, so run them with ./dev vm\n";
  std::abort();
}

// As `cp -r` does it: the copy shares the blocks where the file system can.
void CopyDirectory(const fs::path& from, const fs::path& to) {
  fs::create_directory(to);
  for (const fs::path& file : fs::directory_iterator(from)) {
    const fs::path copy = to / file.filename();
    const int source = open(file.c_str(), O_RDONLY);
    const int target = open(copy.c_str(), O_WRONLY | O_CREAT, 0600);
    const bool shared = ioctl(target, FICLONE, source) == 0;
    close(source);
    close(target);
    ASSERT_EQ(shared, Setting("VOLUME_CLONES") == "yes") << file;
    if (!shared) fs::copy_file(file, copy, fs::copy_options::overwrite_existing);
  }
}

class VolumeTest : public testing::TestWithParam<Durability> {
 protected:
  void Open() { log_ = Must(Log::Open(path_, options_)); }

  absl::Status AppendNext() {
    const std::string value = Numbered(stored_, 100);
    absl::Status status = log_->Append(kPlain, {RecordFrom(value)}).status();
    if (status.ok()) ++stored_;
    return status;
  }

  void Start(int records) {
    Open();
    ASSERT_OK(log_->CreateTopic(kPlain.topic));
    while (stored_ < records) ASSERT_OK(AppendNext());
  }

  // The page cache goes with the mount, so what is read is what reached the disk.
  void ExpectAllAfterRemount() {
    ASSERT_OK(log_->Close());
    ASSERT_EQ(std::system(remount_.c_str()), 0);
    auto reopened = Log::Open(path_, options_);
    ASSERT_OK(reopened);
    log_ = *std::move(reopened);
    const absl::StatusOr<Strings> values = ValuesOf(*log_);
    ASSERT_OK(values);
    ASSERT_EQ(std::ssize(*values), stored_);
    for (std::int64_t i = 0; i < stored_; ++i) ASSERT_EQ((*values)[i], Numbered(i, 100));
  }

  const std::string remount_ = Setting("VOLUME_REMOUNT");
  test::TempDir scratch_;
  const fs::path path_ = scratch_ / "log";
  LogOptions options_ = {.durability = GetParam(), .background_threads = false};
  std::unique_ptr<Log> log_;
  std::int64_t stored_ = 0;
};

TEST_P(VolumeTest, RecordsSurviveARemount) {
  options_.segment_bytes = 300'001;
  options_.background_threads = true;
  Start(GetParam() == Durability::kProcessKill ? 5000 : 600);
  ExpectAllAfterRemount();
}

TEST_P(VolumeTest, SegmentIsMappedForWritingExactlyWhereNoCopyCanShareItsBlocks) {
  Start(1);
  bool mapped = false;
  std::ifstream maps("/proc/self/maps");
  for (std::string line; std::getline(maps, line);) {
    mapped |= line.ends_with(".segment") && line.find(" rw-s ") != std::string::npos;
  }
  EXPECT_EQ(mapped, GetParam() == Durability::kProcessKill && Setting("VOLUME_CLONES") == "no");
}

TEST_P(VolumeTest, FullVolumeGivesAnErrorNeverASignal) {
  Hog ballast(scratch_ / "ballast");
  ballast.TakeAllSpace();
  ballast.GiveBack(6 << 20);
  options_.segment_bytes = 1 << 20;
  // Where even allocated space can run out, a sync under kPowerLoss may have spent the reserve.
  const bool may_spend = GetParam() == Durability::kPowerLoss && Setting("VOLUME") == "btrfs";
  FillAndRecover(path_, options_, /*hogged=*/!may_spend);
}

TEST_P(VolumeTest, FullVolumeWithACopyOfTheLiveLogGivesAnErrorNeverASignal) {
  Start(50);
  CopyDirectory(path_, scratch_ / "copy");
  Hog(scratch_ / "hog").TakeAllSpace();
  absl::Status status;
  while (status.ok()) status = AppendNext();
  fs::remove(scratch_ / "hog");
  sync();
  // Under kPowerLoss a batch is written after it is taken, and a copy may hold the reserve too.
  if (GetParam() == Durability::kPowerLoss && ErrorOf(status) == Error::kOutcomeUnknown) {
    EXPECT_ERROR(status, kOutcomeUnknown, "No space left");
    log_ = nullptr;
    Open();
    if (Must(log_->WatermarksOf(kPlain)).end > stored_) ++stored_;
  } else {
    EXPECT_ERROR(status, kDiskFull);
  }
  ASSERT_OK(AppendNext());
  ExpectAllAfterRemount();
}

// What the workers of one log were told is durable. It leaves the guest as a line on the console,
// and comes back to the next one as a variable of the environment.
class KilledGuest : public testing::TestWithParam<Durability> {
 protected:
  KilledGuest() {
    const char* last = std::getenv(variable_.c_str());
    std::istringstream counts(last != nullptr ? last : "");
    for (auto& acknowledged : progress_.acknowledged) {
      std::string count;
      if (std::getline(counts, count, ',')) acknowledged = std::stoll(count);
    }
    progress_.last_step = 20'000;  // Or a fast log would fill its volume while a slow one starts.
    options_.create_if_missing = last == nullptr;
  }

  [[noreturn]] void ReportForEver(Log& log) {
    constexpr int kSteps = 100;  // The host kills the guest once every log has reported.
    for (;; std::this_thread::sleep_for(Duration(100))) {
      if (progress_.steps < kSteps) continue;
      std::string line = variable_ + "=";
      for (const auto& count : progress_.acknowledged) absl::StrAppend(&line, count.load(), ",");
      if (GetParam() == Durability::kProcessKill && !log.Sync().ok()) std::abort();
      std::cout << line + ";\n" << std::flush;
    }
  }

  const std::string mode_ = testing::PrintToString(GetParam());
  const std::string variable_ = absl::StrCat("DURABLE_", Setting("VOLUME"), "_", mode_);
  const fs::path path_ = fs::temp_directory_path() / mode_;
  LogOptions options_ = {.durability = GetParam(), .segment_bytes = 100'001};
  Progress progress_ = {};
};

TEST_P(KilledGuest, Works) {
  const auto log = Must(Log::Open(path_, options_));
  if (options_.create_if_missing) CreateTopicsForWorkers(*log);
  ASSERT_FALSE(HasFailure());
  std::thread([&] { ReportForEver(*log); }).detach();
  WorkUntilKilled(*log, progress_);
}

TEST_P(KilledGuest, LostAndDoubledNothing) {
  ASSERT_FALSE(options_.create_if_missing) << variable_ << " is not set";
  EXPECT_THAT(Must(VerifyLog(path_)).damage, testing::IsEmpty());
  Audit(*Must(Log::Open(path_, options_)), progress_);
}

const auto kDurabilities = testing::Values(Durability::kPowerLoss, Durability::kProcessKill);
INSTANTIATE_TEST_SUITE_P(, VolumeTest, kDurabilities, testing::PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(, KilledGuest, kDurabilities, testing::PrintToStringParamName());

}  // namespace
}  // namespace oncelog::crash
