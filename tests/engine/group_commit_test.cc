// A follower that is never woken hangs these tests.
#include "engine/group_commit.h"

#include <mutex>
#include <thread>
#include <utility>
#include <vector>

#include "gtest/gtest.h"

namespace oncelog::engine {
namespace {

class GroupCommitTest : public testing::Test {
 protected:
  // Begins a flush, and returns with the lock once `count` followers wait, as in Core::Sync().
  Lock FlushWithFollowers(int count, bool covered) {
    Lock lock(mutex_);
    group_.Lead(lock);
    group_.Covers(covered ? count : 0);
    for (int i = 0; i < count; ++i) followers_.emplace_back([this] { WriteAndSync(); });
    while (std::cmp_less(written_, count)) {
      lock.unlock();
      std::this_thread::yield();
      lock.lock();
    }
    return lock;
  }

  void WriteAndSync() {
    Lock lock(mutex_);
    for (const format::Position position = ++written_; durable_ < position; lock.lock()) {
      if (group_.busy()) {
        group_.Follow(lock, position);
        continue;
      }
      group_.Lead(lock);
      group_.Covers(written_);
      durable_ = written_;
      ++later_flushes_;
      group_.Finish(lock, /*everyone=*/false);
    }
  }

  os::BusyMutex mutex_;
  GroupCommit group_;
  format::Position written_ = 0;
  format::Position durable_ = 0;
  int later_flushes_ = 0;
  std::vector<std::jthread> followers_;
};

TEST_F(GroupCommitTest, FlushWakesAllWhomItCovers) {
  Lock lock = FlushWithFollowers(5, /*covered=*/true);
  durable_ = written_;
  group_.Finish(lock, /*everyone=*/false);
  followers_.clear();
  EXPECT_EQ(later_flushes_, 0);
  EXPECT_FALSE(group_.busy());
}

TEST_F(GroupCommitTest, ThoseWhoCameTooLateShareTheNextFlush) {
  Lock lock = FlushWithFollowers(5, /*covered=*/false);
  group_.Finish(lock, /*everyone=*/false);
  followers_.clear();
  EXPECT_EQ(later_flushes_, 1);
}

// As after a failed flush, when nobody will lead another.
TEST_F(GroupCommitTest, LastFlushWakesEveryone) {
  Lock lock = FlushWithFollowers(5, /*covered=*/false);
  durable_ = written_;
  group_.Finish(lock, /*everyone=*/true);
  followers_.clear();
  EXPECT_EQ(later_flushes_, 0);
}

}  // namespace
}  // namespace oncelog::engine
