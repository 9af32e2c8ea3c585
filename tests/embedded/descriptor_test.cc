// What a Log's ReadyDescriptor() does besides that which the conformance suite asks of all.
#include <filesystem>
#include <iterator>
#include <memory>
#include <thread>

#include "embedded/fixture.h"
#include "support/child.h"
#include "support/eventually.h"
#include "support/readable.h"

namespace oncelog::test {
namespace {

class Descriptor : public testing::Test {
 protected:
  static std::unique_ptr<Consumer> ReaderOf(Log& log) {
    auto consumer = Must(log.NewConsumer());
    EXPECT_OK(consumer->Assign({kU0}));
    EXPECT_EQ(PollOnce(*consumer), "");
    return consumer;
  }
  std::unique_ptr<Log> Follow(bool background_threads) const {
    return Must(Log::Open(directory_.path(),
                          {.read_only = true, .background_threads = background_threads}));
  }
  static std::ptrdiff_t EntriesIn(const char* path) {
    return std::distance(std::filesystem::directory_iterator(path), {});
  }

  void SetUp() override { ASSERT_OK(log_->CreateTopic(kU0.topic)); }

  const TempDir directory_;
  const std::unique_ptr<Log> log_ =
      Must(Log::Open(directory_.path(), {.background_threads = false}));
};

TEST_F(Descriptor, TellsThatTheLogIsClosed) {
  const auto follower = Follow(true);
  for (Log* log : {follower.get(), log_.get()}) {
    const auto consumer = ReaderOf(*log);
    const int descriptor = Must(consumer->ReadyDescriptor());
    ASSERT_OK(log->Close());
    EXPECT_TRUE(IsReadable(descriptor));
    Records records;
    EXPECT_ERROR(consumer->Poll(Duration(0), records), kClosed);
    consumer->Wakeup();
  }
}

TEST_F(Descriptor, OfAReadOnlyLogWithoutThreadsCallsForPollsByItself) {
  const auto follower = Follow(false);
  const auto consumer = ReaderOf(*follower);
  const auto threads = EntriesIn("/proc/self/task");
  const int descriptor = Must(consumer->ReadyDescriptor());
  EXPECT_LE(EntriesIn("/proc/self/task"), threads);
  ASSERT_OK(log_->Append(kU0, Batch("a")));
  ASSERT_TRUE(IsReadable(descriptor, minutes(2)));
  EXPECT_EQ(PollOnce(*consumer), "a");
}

TEST_F(Descriptor, GoesWithItsConsumerAndSoDoesTheThread) {
  const auto follower = Follow(true);
  std::thread([] {}).join();  // A sanitizer starts a thread of its own with the first.
  const auto threads = EntriesIn("/proc/self/task");
  const auto descriptors = EntriesIn("/proc/self/fd");
  {
    const auto one = ReaderOf(*follower);
    const auto other = ReaderOf(*follower);
    ASSERT_OK(one->ReadyDescriptor());
    ASSERT_OK(other->ReadyDescriptor());
    EXPECT_LE(EntriesIn("/proc/self/task"), threads + 1);
  }
  EXPECT_TRUE(Eventually([&] { return EntriesIn("/proc/self/task") <= threads; }));
  EXPECT_EQ(EntriesIn("/proc/self/fd"), descriptors);
}

TEST_F(Descriptor, IsLeftAloneByAChildOfFork) {
  auto consumer = ReaderOf(*log_);
  const int descriptor = Must(consumer->ReadyDescriptor());
  ExpectInChild([&] { consumer->Wakeup(); });
  EXPECT_FALSE(IsReadable(descriptor));
  ASSERT_OK(log_->Append(kU0, Batch("a")));
  ExpectInChild([&] {
    Records records;
    EXPECT_FALSE(consumer->Poll(Duration(0), records).ok());
    consumer.reset();
  });
  EXPECT_TRUE(IsReadable(descriptor));
}

}  // namespace
}  // namespace oncelog::test
