// What only the real system can show: signals, descriptors, fork() and threads.
#include "os/posix.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <filesystem>
#include <vector>

#include "gtest/gtest.h"
#include "os/clock.h"
#include "os/fork_detector.h"
#include "support/child.h"
#include "support/files.h"
#include "support/scratch.h"
#include "support/status.h"

namespace oncelog::os {
namespace {

using test::ExpectInChild;
using test::Must;

class PosixTest : public testing::Test {
 protected:
  std::unique_ptr<File> Create() { return Must(files_->Open(path_, OpenMode::kCreate)); }

  test::TempDir scratch_;
  const std::shared_ptr<FileSystem> files_ = PosixFileSystem();
  const std::string path_ = scratch_ / "file";
};

TEST_F(PosixTest, ALimitOnFileSizesIsAnErrorNotASignal) {
  ExpectInChild([&] {
    const rlimit limit = {1 << 24, 1 << 24};
    ASSERT_EQ(setrlimit(RLIMIT_FSIZE, &limit), 0);
    const auto file = Create();
    EXPECT_ERROR(file->Allocate(limit.rlim_cur + 1), kDiskFull, "ulimit -f");
    EXPECT_ERROR(file->Write(limit.rlim_cur - 1, "ab"), kDiskFull);
    EXPECT_EQ(Must(file->Size()), 0U);
    EXPECT_OK(file->Write(limit.rlim_cur - 1, "a"));
  });
}

TEST_F(PosixTest, AShortenedFileIsAnErrorNotASignal) {
  const auto file = Create();
  ASSERT_OK(file->Allocate(1 << 18));
  const auto mapping = Must(file->Map(1 << 20, /*writable=*/false));
  EXPECT_OK(mapping->Load(5, (1 << 18) - 5));
  EXPECT_TRUE(ProbePages(mapping->data(), 1 << 18));
  ASSERT_OK(file->Truncate(1 << 16));
  EXPECT_ERROR(mapping->Load(5, 1 << 16), kIo, "position 5");
  EXPECT_OK(mapping->LoadOnly({{5, 10}, {60'000, 1 << 16}}));
  EXPECT_ERROR(mapping->LoadOnly({{5, 10}, {60'000, (1 << 16) + 1}}), kIo, "shortened");
  EXPECT_TRUE(ProbePages(mapping->data(), 1 << 16));
  EXPECT_FALSE(ProbePages(mapping->data(), (1 << 16) + 1));
}

TEST_F(PosixTest, LoadOnlyBringsInThePagesOfItsRangesAndNoOthers) {
  constexpr std::size_t kPages = 3000;
  const auto page = static_cast<std::uint64_t>(sysconf(_SC_PAGESIZE));
  const auto file = Create();
  ASSERT_OK(file->Allocate(kPages * page));
  const auto mapping = Must(file->Map(kPages * page, /*writable=*/false));
  std::vector<ByteRange> ranges;
  std::vector<unsigned char> expected(kPages);
  for (std::size_t at = 7; at < kPages; at += at < 2500 ? 5 : 400) {
    ranges.push_back({at * page - 1, at * page + 1});
    expected[at - 1] = expected[at] = 1;
  }
  ASSERT_OK(mapping->LoadOnly(ranges));
  std::vector<unsigned char> cached(kPages);
  ASSERT_EQ(mincore(mapping->data(), kPages * page, cached.data()), 0);
  EXPECT_EQ(cached, expected);
}

TEST_F(PosixTest, DescriptorsAvoidTheStandardStreamsCloseOnExecAndAreNotHeldByMappings) {
  ExpectInChild([&] {
    close(STDIN_FILENO);
    const int next = fcntl(STDERR_FILENO, F_DUPFD, 3);
    close(next);
    auto file = Create();
    EXPECT_EQ(fcntl(STDIN_FILENO, F_GETFD), -1);
    EXPECT_EQ(fcntl(next, F_GETFD), FD_CLOEXEC);
    const auto mapping = Must(file->Map(4096, /*writable=*/false));
    file = nullptr;
    EXPECT_EQ(fcntl(next, F_GETFD), -1);
  });
}

TEST_F(PosixTest, OtherKindsOfFileAreErrors) {
  ASSERT_EQ(mkfifo(path_.c_str(), 0600), 0);
  std::array<char, 1> byte = {};
  EXPECT_ERROR(Must(files_->Open(path_, OpenMode::kRead))->Read(0, absl::MakeSpan(byte)), kIo);
  EXPECT_ERROR(files_->CreateDirectory(path_), kIo, "Not a directory");
  EXPECT_ERROR(files_->CreateDirectory(path_ + "/below"), kIo, "Not a directory");
}

TEST_F(PosixTest, AChildNeitherReleasesTheLockNorKeepsItAfterItsParentDies) {
  auto lock = Must(files_->Lock(scratch_.path()));
  const ForkDetector detector;
  ExpectInChild([&] {
    EXPECT_TRUE(detector.forked());
    EXPECT_FALSE(ForkDetector().forked());
    lock = nullptr;
  });
  EXPECT_FALSE(detector.forked());
  EXPECT_ERROR(files_->Lock(scratch_.path()), kLocked);
  lock = nullptr;

  std::array<int, 2> born = {};
  std::array<int, 2> hold = {};
  ASSERT_EQ(pipe(born.data()) | pipe(hold.data()), 0);
  char byte = 0;
  ExpectInChild([&] {
    lock = Must(files_->Lock(scratch_.path()));
    if (fork() == 0) {
      close(hold[1]);
      _exit(write(born[1], "!", 1) == 1 && read(hold[0], &byte, 1) == 0 ? 0 : 1);
    }
  });
  ASSERT_EQ(read(born[0], &byte, 1), 1);
  EXPECT_OK(files_->Lock(scratch_.path()));
  for (const int end : {born[0], born[1], hold[0], hold[1]}) close(end);
}

TEST(ThreadTest, RunsWithSignalsBlockedAndWakesAWaiter) {
  Futex word;
  sigset_t theirs;
  auto thread = Must(Thread::Start("test", [&] {
    pthread_sigmask(SIG_SETMASK, nullptr, &theirs);
    word.store(1);
    word.WakeAll();
  }));
  while (word == 0) word.WaitWhile(0);
  thread = nullptr;
  sigset_t ours;
  pthread_sigmask(SIG_SETMASK, nullptr, &ours);
  EXPECT_EQ(sigismember(&theirs, SIGTERM), 1);
  EXPECT_EQ(sigismember(&theirs, SIGSEGV), 0);
  EXPECT_EQ(sigismember(&ours, SIGTERM), 0);
}

TEST(SystemClockTest, TellsTheTimeWaitsAndDoesNotRepeat) {
  const auto clock = SystemClock();
  const auto before = std::chrono::system_clock::now();
  const Timestamp told = clock->WallTime();
  EXPECT_GT(told, before - std::chrono::minutes(1));
  EXPECT_LT(told, std::chrono::system_clock::now() + std::chrono::minutes(1));
  EXPECT_NE(clock->Random(), clock->Random());
  os::Signal signal;
  const Instant deadline = After(clock->Now(), Duration(3));
  int wakes = 0;
  for (; clock->Now() < deadline; ++wakes) clock->Wait(signal, deadline);
  EXPECT_LT(wakes, 10);
  EXPECT_EQ(After(deadline, Duration::max()), kNever);
}

}  // namespace
}  // namespace oncelog::os
