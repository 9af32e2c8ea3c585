#include <chrono>
#include <cstdint>
#include <functional>
#include <set>
#include <string>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "os/invariant.h"
#include "support/scheduled.h"
#include "support/status.h"

namespace oncelog::threads {
namespace {

using harness::ScheduleResult;
using harness::SeededScheduler;
using os::LockRank;
using std::chrono::hours;
using std::chrono::seconds;
using test::Client;
using testing::AllOf;
using testing::HasSubstr;

ScheduleResult RunSeed(std::uint64_t seed, const std::function<void()>& body) {
  harness::ThreadPool pool;
  return SeededScheduler::Run(pool, {.seed = seed, .most_steps = 100'000}, body);
}

// The first failure within 200 seeds, which its seed must give again.
std::string FirstFailure(const std::function<void()>& body) {
  for (std::uint64_t seed = 1; seed <= 200; ++seed) {
    std::string failure = RunSeed(seed, body).failure;
    if (failure.empty()) continue;
    EXPECT_EQ(RunSeed(seed, body).failure, failure);
    return failure;
  }
  return "";
}

// Two threads add to a counter, and may be interrupted between the load and the store.
void CountInTwoThreads(bool locked) {
  os::Mutex shared;
  int count = 0;
  const auto add = [&] {
    os::Mutex own;
    const os::Lock lock(locked ? shared : own);
    const int seen = count;
    os::Interleave();
    count = seen + 1;
  };
  {
    const Client first("first", add);
    const Client second("second", add);
  }
  ONCELOG_INVARIANT(count == 2);
}

TEST(SchedulerTest, FindsARace) {
  EXPECT_THAT(FirstFailure([] { CountInTwoThreads(/*locked=*/false); }), HasSubstr("count == 2"));
  EXPECT_EQ(FirstFailure([] { CountInTwoThreads(/*locked=*/true); }), "");
}

TEST(SchedulerTest, FindsADeadlockAndSaysWhoWaitsForWhom) {
  const std::string failure = FirstFailure([] {
    os::Mutex mutex;
    Client worker("worker", [&] {
      test::Scheduler().SetActivity("its work");
      const os::Lock lock(mutex);
    });
    const os::Lock lock(mutex);
    worker.Join();
  });
  EXPECT_THAT(failure, AllOf(HasSubstr("deadlock"),
                             HasSubstr("main waits for the end of worker; it holds a leaf lock"),
                             HasSubstr("worker, in its work, waits for a leaf lock held by main")));
}

TEST(SchedulerTest, FindsALostWakeUpThoughATimerKeepsRunning) {
  const std::string failure = FirstFailure([] {
    bool ready = false;
    const auto ticker = test::Must(os::Thread::Start("ticker", [&] {
      while (!ready) test::SleepFor(seconds(1));
    }));
    bool sent = false;
    const os::Futex word;  // The fault: the sender does not change it.
    const Client sender("sender", [&] {
      sent = true;
      word.WakeAll();
    });
    while (!sent) word.WaitWhile(0);
    ready = true;
  });
  EXPECT_THAT(failure, AllOf(HasSubstr("lost wake-up"), HasSubstr("main waits for a wake-up\n")));
}

TEST(SchedulerTest, FindsALivelock) {
  const auto spin = [] {
    while (true) os::Yield();
  };
  EXPECT_THAT(RunSeed(1, spin).failure, HasSubstr("livelock"));
}

TEST(SchedulerTest, ChecksTheOrderOfLocks) {
  const auto nest = [](LockRank outer_rank, LockRank inner_rank) {
    const auto body = [&] {
      os::Mutex outer(outer_rank);
      os::Mutex inner(inner_rank);
      const os::Lock first(outer);
      const os::Lock second(inner);
    };
    return RunSeed(1, body).failure;
  };
  EXPECT_EQ(nest(LockRank::kStore, LockRank::kLeaf), "");
  EXPECT_THAT(nest(LockRank::kLeaf, LockRank::kStore),
              HasSubstr("main takes the store's lock under a leaf lock"));
  EXPECT_THAT(nest(LockRank::kLeaf, LockRank::kLeaf), HasSubstr("lock order"));
}

TEST(SchedulerTest, ForbidsTheDiskAndTheLoggerUnderTheStoresLock) {
  const auto under_lock = [](const std::function<void(test::ScheduledLog&, os::File&)>& action,
                             const char* name = "file") {
    const auto body = [&] {
      test::ScheduledLog rig;
      const auto file = test::Must(rig.disk->Open(name, os::OpenMode::kCreate));
      os::Mutex store(LockRank::kStore);
      const os::Lock lock(store);
      action(rig, *file);
    };
    return RunSeed(1, body).failure;
  };
  EXPECT_THAT(under_lock([](auto& /*rig*/, auto& file) { EXPECT_OK(file.Sync()); }),
              HasSubstr("holds the store's lock across this: sync file"));
  const auto write = [](auto& /*rig*/, auto& file) { EXPECT_OK(file.Write(0, "x")); };
  EXPECT_THAT(under_lock(write), HasSubstr("write file"));
  EXPECT_THAT(under_lock([](auto& rig, auto& /*file*/) { rig.options.logger({}, ""); }),
              HasSubstr("logger"));
  EXPECT_EQ(under_lock(write, "0.segment"), "");
}

TEST(SchedulerTest, TimeMovesOnlyWhenAllAreBlocked) {
  test::ForEachSchedule(20, [] {
    const os::Instant start = os::Now();
    const Client sleeper("sleeper", [] { test::SleepFor(hours(5)); });
    test::RunUntilBlocked();
    EXPECT_EQ(os::Now(), start);
    test::SleepFor(hours(5) - seconds(1));
    EXPECT_FALSE(sleeper.done());
    test::SleepFor(seconds(1));
    test::RunUntilBlocked();
    EXPECT_TRUE(sleeper.done());
    EXPECT_EQ(os::Now(), start + hours(5));
  });
}

TEST(SchedulerTest, AThreadThatSpinsStarvesNeitherOthersNorTheClock) {
  test::ForEachSchedule(20, [] {
    int stage = 0;
    const Client other("other", [&] {
      stage = 1;
      test::SleepFor(std::chrono::milliseconds(5));
      stage = 2;
    });
    while (stage < 1) os::Interleave();
    while (stage < 2) os::Yield();
    EXPECT_TRUE(other.done());
  });
}

TEST(SchedulerTest, ASeedReplaysALogsThreadsExactly) {
  const auto body = [] {
    test::ScheduledLog rig;
    ASSERT_OK(rig.Open());
    std::vector<Client> clients;
    for (const char* topic : {"a", "b", "c"}) {
      clients.emplace_back(topic, [&rig, topic] {
        EXPECT_OK(rig.log->CreateTopic(topic));
        test::SleepFor(seconds(2));
      });
    }
  };
  harness::ThreadPool pool;
  std::set<std::uint64_t> traces;
  for (std::uint64_t seed = 1; seed <= 10; ++seed) {
    const ScheduleResult result = SeededScheduler::Run(pool, {.seed = seed}, body);
    EXPECT_EQ(result.failure, "");
    harness::ThreadPool fresh;
    EXPECT_EQ(SeededScheduler::Run(fresh, {.seed = seed}, body).trace, result.trace);
    traces.insert(result.trace);
  }
  EXPECT_EQ(traces.size(), 10);
}

TEST(ScheduledDiskTest, ACallIsBlockedWhileItsSyncIsHeld) {
  test::ForEachSchedule(20, [] {
    test::ScheduledLog rig;
    ASSERT_OK(rig.Open());
    rig.HoldSyncs();
    const Client creator("creator", [&] { EXPECT_OK(rig.log->CreateTopic("orders")); });
    test::RunUntilBlocked();
    EXPECT_FALSE(creator.done());
    EXPECT_GT(rig.held_syncs(), 0);
    rig.ReleaseSyncs();
    test::RunUntilBlocked();
    EXPECT_TRUE(creator.done());
  });
}

TEST(ScheduledDiskTest, ASyncCoversOnlyWhatCameBeforeItsStart) {
  harness::SimDisk disk;
  ASSERT_OK(disk.CreateDirectory("d"));
  const auto file = test::Must(disk.Open("d/early", os::OpenMode::kCreate));
  ASSERT_OK(file->Write(0, "early"));
  disk.SetDelay([&](harness::DiskOperation operation, const std::string& /*path*/) {
    if (operation == harness::DiskOperation::kSync) EXPECT_OK(file->Write(5, " late"));
    if (operation == harness::DiskOperation::kSyncDirectory) {
      EXPECT_OK(disk.Open("d/late", os::OpenMode::kCreate));
    }
  });
  ASSERT_OK(file->Sync());
  ASSERT_OK(disk.SyncDirectory("d"));
  disk.PowerCutLosingAll();
  disk.Revive();
  EXPECT_THAT(test::Must(disk.List("d")), testing::ElementsAre("early"));
  EXPECT_EQ(test::Must(disk.SizeOf("d/early")), 5);
}

TEST(ScheduledDiskTest, AFailedSyncIsReportedOnceToEachOpenFile) {
  harness::SimDisk disk;
  const auto writer = test::Must(disk.Open("file", os::OpenMode::kCreate));
  const auto reader = test::Must(disk.Open("file", os::OpenMode::kRead));
  disk.FailNext(harness::DiskOperation::kSync);
  EXPECT_ERROR(reader->Sync(), kIo);
  EXPECT_OK(reader->Sync());
  EXPECT_ERROR(writer->Sync(), kIo);
  EXPECT_OK(writer->Sync());
  EXPECT_OK(test::Must(disk.Open("file", os::OpenMode::kRead))->Sync());
}

TEST(ScheduledDiskTest, APowerCutCanFallInTheMiddleOfASync) {
  test::ForEachSchedule(5, [] {
    test::ScheduledLog rig;
    ASSERT_OK(rig.disk->CreateDirectory("d"));
    const auto file = test::Must(rig.disk->Open("d/file", os::OpenMode::kCreate));
    ASSERT_OK(rig.disk->SyncDirectory("d"));
    ASSERT_OK(file->Write(0, "bytes"));
    rig.HoldSyncs();
    Client syncer("syncer", [&] { EXPECT_ERROR(file->Sync(), kIo); });
    test::RunUntilBlocked();
    rig.disk->PowerCutLosingAll();
    rig.ReleaseSyncs();
    syncer.Join();
    rig.disk->Revive();
    EXPECT_EQ(test::Must(rig.disk->SizeOf("d/file")), 0);
  });
}

}  // namespace
}  // namespace oncelog::threads
