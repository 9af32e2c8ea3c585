// What os::Bell assumes of the kernel. A lost wake-up shows as a test that never ends.
#include <sys/wait.h>
#include <unistd.h>

#include <fstream>

#include "gtest/gtest.h"
#include "os/file_system.h"
#include "os/sync.h"
#include "support/eventually.h"
#include "support/scratch.h"
#include "support/status.h"

namespace oncelog::os {
namespace {

class Bells : public testing::Test {
 protected:
  Bells() { std::ofstream(path_) << std::string(8, '\0'); }

  // Each has a mapping of its own, through a descriptor that cannot write and is closed again.
  Bell NewBell() {
    const auto file = test::Must(PosixFileSystem()->Open(path_, OpenMode::kRead));
    return Bell(mappings_.emplace_back(test::Must(file->Map(8, /*writable=*/false)))->data());
  }

  const test::TempDir directory_;
  const std::filesystem::path path_ = directory_ / "bell";
  std::vector<std::shared_ptr<Mapping>> mappings_;
};

TEST_F(Bells, ARingReachesAnotherProcessAndCountsIt) {
  const Bell bell = NewBell();
  EXPECT_EQ(bell.Ring(), 0);
  const pid_t child = fork();
  ASSERT_GE(child, 0);
  if (child == 0) _exit(NewBell().WaitWhile(0, Now() + std::chrono::minutes(2)) ? 0 : 1);
  EXPECT_TRUE(test::Eventually([&] { return bell.Ring() == 1; }));
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

TEST_F(Bells, NobodySleepsOnAWordThatWasWritten) {
  const Bell bell = NewBell();
  EXPECT_TRUE(bell.WaitWhile(0, Now()));
  ASSERT_OK(test::Must(PosixFileSystem()->Open(path_, OpenMode::kWrite))->Write(0, "news"));
  EXPECT_FALSE(bell.WaitWhile(0, kNever));
}

TEST_F(Bells, AFileThatIsCutShortOrDeletedRaisesNoSignal) {
  const Bell bell = NewBell();
  EXPECT_TRUE(bell.WaitWhile(0, Now()));
  std::filesystem::resize_file(path_, 0);
  EXPECT_FALSE(bell.WaitWhile(0, kNever));
  EXPECT_EQ(bell.Ring(), 0);
  std::filesystem::remove(path_);
  EXPECT_FALSE(Signal().Listen(bell, 0, kNever));
}

TEST_F(Bells, AListenerMissesNoNotification) {
  constexpr std::uint32_t kRounds = 200;
  const Bell bell = NewBell();
  Signal signal;
  Futex asked;
  Futex answered;
  const auto listener = test::Must(Thread::Start("listener", [&] {
    while (answered < kRounds) {
      while (asked == answered) signal.Listen(bell, 0, kNever);
      ++answered;
      answered.WakeAll();
    }
  }));
  for (std::uint32_t round = 0; round < kRounds; ++round) {
    ++asked;
    signal.Notify();
    while (answered == round) answered.WaitWhile(round);
  }
}

}  // namespace
}  // namespace oncelog::os
