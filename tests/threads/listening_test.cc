// How a writer wakes the polls of a read-only log. Simulated time passes only while every thread
// sleeps, so a poll that is done after RunUntilBlocked() was woken, and did not look by itself.
#include <deque>

#include "engine/open/listener.h"
#include "storage/journal/ringer.h"
#include "support/files.h"
#include "support/scheduled_test.h"

namespace oncelog::threads {
namespace {

using test::Must;

// One Poll() of one partition, on a thread of its own.
class WaitingPoll {
 public:
  WaitingPoll(Log& log, int partition) : consumer_(Must(log.NewConsumer())) {
    EXPECT_OK(consumer_->Assign({{"t", partition}}));
    thread_.emplace("poller", [this] { status_ = consumer_->Poll(Duration(5000), records_); });
  }

  bool has_record() const { return thread_->done() && status_.ok() && records_.size() == 1; }
  absl::Status Join() {
    thread_->Join();
    return status_;
  }

 private:
  const std::unique_ptr<Consumer> consumer_;
  Records records_;
  absl::Status status_;
  std::optional<test::Client> thread_;
};

// The seed picks the durability.
class Listening {
 public:
  static constexpr int kSchedules = 24;
  static constexpr int kWidth = 4;

 protected:
  Listening() {
    OpenWriter(test::Scheduler().seed() % 2 == 0);
    EXPECT_OK(rig_.log->CreateTopic("t", {.partitions = kWidth}));
    EXPECT_OK(rig_.log->Sync());
    reader_ = Must(rig_.OpenReadOnly());
  }

  void OpenWriter(bool durable) {
    rig_.options.durability = durable ? Durability::kPowerLoss : Durability::kProcessKill;
    EXPECT_OK(rig_.Open());
  }
  bool is_durable() const { return rig_.options.durability == Durability::kPowerLoss; }

  // Until the polls are asleep, the writer's pause is over and its clock has ticked.
  static void Settle() {
    test::SleepFor(Duration(1));
    test::RunUntilBlocked();
  }
  void Append(int partition, std::string_view value = "news") const {
    EXPECT_OK(rig_.log->Append({"t", partition}, {{.value = value}}));
    test::RunUntilBlocked();
  }

  void ExpectARecordAtTheNextLook() const {
    const WaitingPoll poll(*reader_, 0);
    Settle();
    Append(0);
    EXPECT_FALSE(poll.has_record());
    test::SleepFor(engine::Listener::kLookEvery);
    EXPECT_TRUE(poll.has_record());
  }

  test::ScheduledLog rig_;
  std::unique_ptr<Log> reader_;
};

SCHEDULED_TEST(Listening, AnAppendWakesAPoll) {
  const WaitingPoll poll(*reader_, 0);
  Settle();
  Append(0);
  EXPECT_TRUE(poll.has_record());
}

SCHEDULED_TEST(Listening, SoDoesTheFirstAppendToANewSegment) {
  const std::string large(40'000, 'x');
  Append(1, large);
  const WaitingPoll poll(*reader_, 0);
  Settle();
  Append(0, large);
  EXPECT_TRUE(poll.has_record());
}

SCHEDULED_TEST(Listening, SoDoesACommit) {
  TransactionManager& manager = rig_.log->transactions();
  const TransactionId id = Must(manager.Begin(Must(manager.Init("writer"))));
  ASSERT_OK(manager.Append(id, {"t", 0}, 0, {Record()}));
  const WaitingPoll poll(*reader_, 0);
  Settle();
  ASSERT_OK(manager.Commit(id));
  test::RunUntilBlocked();
  EXPECT_TRUE(poll.has_record());
}

SCHEDULED_TEST(Listening, AnAppendJustAfterAnotherWaitsOnlyForTheWritersPause) {
  const WaitingPoll poll(*reader_, 0);
  Settle();
  Append(1);
  Append(0);
  test::SleepFor(storage::Ringer::kPause);
  test::RunUntilBlocked();
  EXPECT_TRUE(poll.has_record());
}

SCHEDULED_TEST(Listening, ASyncIsNeverSleptThrough) {
  if (!is_durable()) return;
  const WaitingPoll poll(*reader_, 0);
  Append(0);
  EXPECT_TRUE(poll.has_record());
}

SCHEDULED_TEST(Listening, EachOfManyPollsIsWokenWhicheverHasTheBell) {
  std::deque<WaitingPoll> polls;
  for (int partition = 0; partition < kWidth; ++partition) {
    polls.emplace_back(*reader_, partition);
  }
  for (int partition = 0; partition < kWidth; ++partition) {
    Settle();
    Append(partition);
    EXPECT_TRUE(polls[partition].has_record());
  }
}

SCHEDULED_TEST(Listening, ANewWriterOfEitherDurabilityIsHeard) {
  const WaitingPoll poll(*reader_, 0);
  Append(1);
  internal::LogAccess::Kill(*rig_.log);
  OpenWriter(test::Scheduler().seed() % 4 < 2);
  ASSERT_OK(rig_.log->InitProducer());  // Its first sync.
  Settle();
  Append(0);
  EXPECT_TRUE(poll.has_record());
}

SCHEDULED_TEST(Listening, CloseEndsEveryWaitWheneverItComes) {
  WaitingPoll first(*reader_, 0);
  WaitingPoll second(*reader_, 1);
  if (test::Scheduler().seed() % 3 == 0) Settle();
  const os::Instant start = os::Now();
  ASSERT_OK(reader_->Close());
  EXPECT_ERROR(first.Join(), kClosed);
  EXPECT_ERROR(second.Join(), kClosed);
  EXPECT_LT(os::Now() - start, Duration(1));
}

// The writer goes on ringing the file that was removed, so it is as silent as release 1.0. A poll
// that spun on the new file's wrong word would keep time from passing.
SCHEDULED_TEST(Listening, WithoutARingAPollStillLooks) {
  if (is_durable()) return;
  ASSERT_OK(rig_.disk->Remove("log/witness"));
  ASSERT_OK(Must(rig_.disk->Open("log/witness", os::OpenMode::kCreate))
                ->Write(0, std::string(sizeof(format::WitnessBytes), '?')));
  ExpectARecordAtTheNextLook();
}

SCHEDULED_TEST(Listening, SoDoesOneThatMayMapNothing) {
  rig_.options.use_mmap = false;
  reader_ = Must(rig_.OpenReadOnly());
  ExpectARecordAtTheNextLook();
}

SCHEDULED_TEST(Listening, ALookFindsAWriterThatDroppedUnsyncedFramesInRecovery) {
  if (!is_durable()) return;
  Append(0);
  rig_.disk->FailNext(harness::DiskOperation::kSync);
  EXPECT_ERROR(rig_.log->Append({"t", 0}, {{.value = "doubtful"}}), kOutcomeUnknown);
  EXPECT_EQ(Must(reader_->WatermarksOf({"t", 0})).end, 1);
  for (const auto& [name, bytes] : test::ReadDirectory(*rig_.disk, "log")) {
    const std::size_t at = bytes.find("doubtful");
    if (at == std::string::npos) continue;
    ASSERT_OK(Must(rig_.disk->Open("log/" + name, os::OpenMode::kWrite))->Write(at, "?"));
  }
  OpenWriter(/*durable=*/true);
  Append(0);
  Append(0);
  EXPECT_EQ(Must(reader_->WatermarksOf({"t", 0})).end, 3);
}

SCHEDULED_TEST(Listening, ALookWithinOneSegmentListsNoDirectoryAndOpensNoSegment) {
  Append(0);
  ASSERT_OK(reader_->WatermarksOf({"t", 0}));
  Append(0);
  int costly = 0;
  rig_.disk->SetSaboteur([&](harness::DiskOperation operation, const std::string& path) {
    const bool opens = operation == harness::DiskOperation::kOpen && path.ends_with(".segment");
    costly += path == "log" || opens ? 1 : 0;
    return harness::DiskFault::kNone;
  });
  EXPECT_EQ(Must(reader_->WatermarksOf({"t", 0})).end, 2);
  rig_.disk->SetSaboteur(nullptr);
  EXPECT_EQ(costly, 0);
}

SCHEDULED_TEST(Listening, AWriterThatNobodyHearsRingsOnceInATickOfItsClock) {
  if (is_durable()) return;
  Settle();
  Append(0);
  const storage::Directory directory(rig_.disk, "log");
  const storage::WitnessBell witness(directory);
  const std::uint32_t word = storage::WitnessBell::WordFor(
      Must(storage::Witness::Read(directory, Must(storage::ReadManifest(directory)).log_id)));
  int wakes = 0;
  bool over = false;
  const test::Client eavesdropper("eavesdropper", [&] {
    while (!over && witness.bell().WaitWhile(word, os::kNever)) ++wakes;
  });
  test::SleepFor(3 * storage::Ringer::kPause);
  wakes = 0;
  Append(0);
  EXPECT_EQ(wakes, 0);
  Settle();
  over = true;
  Append(0);
  EXPECT_TRUE(eavesdropper.done());
}

}  // namespace
}  // namespace oncelog::threads
