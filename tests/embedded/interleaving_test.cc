// Who waits for whom: one thread is held at a gate inside the log, or sleeps there, while another
// goes on. The scheduler knows when a call is blocked, and time is simulated.
#include <utility>

#include "embedded/fixture.h"
#include "support/scheduled_test.h"

namespace oncelog::test {
namespace {

// The scheduler's clock and no faults, with places for a gate. Each holds only the first thread
// that comes to it.
class Surroundings final : public os::Clock, public engine::Interceptor {
 public:
  explicit Surroundings(os::Clock& clock) : clock_(clock) {}

  Timestamp WallTime() override { return clock_.WallTime(); }
  os::Instant Now() override { return clock_.Now(); }
  void Wait(os::Signal& signal, os::Instant deadline) override {
    ++waits;
    clock_.Wait(signal, deadline);
  }
  std::uint64_t Random() override {
    if (before_new_file != nullptr) std::exchange(before_new_file, nullptr)->Pass();
    return clock_.Random();
  }
  absl::Status Around(const Request& request, absl::FunctionRef<absl::Status()> perform) override {
    if (before_append != nullptr && request.kind == Request::Kind::kAppend) {
      std::exchange(before_append, nullptr)->Pass();
    }
    return perform();
  }

  Gate* before_new_file = nullptr;  // Each draws a salt.
  Gate* before_append = nullptr;
  int waits = 0;

 private:
  os::Clock& clock_;
};

class Interleaving {
 public:
  static constexpr int kSchedules = 300;

 protected:
  void Open(LogOptions options = {}, bool intercept = false) {
    options.segment_bytes = 64 << 10;
    log_.reset();
    log_ = Must(LogAccess::Open({disk_, around_, intercept ? around_ : nullptr}, "log", options));
    ASSERT_OK(log_->CreateTopic("t", {.partitions = 2}));
  }
  TransactionManager& txns() { return log_->transactions(); }

  void AwaitArrivalAtGate() {
    EXPECT_TRUE(Within(minutes(1), [&] { return gate_.waiting() > 0; })) << "no thread came";
  }
  // Whether `call` blocks, and stays blocked as time passes, until the gate is opened.
  bool WaitsForGate(const std::function<void()>& call) {
    AwaitArrivalAtGate();
    const Client caller("caller", call);
    SleepFor(seconds(1));
    const bool waited = !caller.done();
    gate_.Open();
    return waited;
  }

  Gate gate_;
  harness::ScheduledClock clock_{Scheduler().seed()};
  std::shared_ptr<harness::SimDisk> disk_ = std::make_shared<harness::SimDisk>(Scheduler().seed());
  std::shared_ptr<Surroundings> around_ = std::make_shared<Surroundings>(clock_);
  std::unique_ptr<Log> log_;
};

SCHEDULED_TEST(Interleaving, CloseWaitsForABatchWhoseLingerHasJustEnded) {
  Open({}, /*intercept=*/true);
  around_->before_append = &gate_;
  const auto producer = Must(log_->NewProducer({.linger = Duration(1)}));
  ASSERT_OK(producer->Send("t", 0, {.value = "kept"}));
  EXPECT_TRUE(WaitsForGate([&] { EXPECT_OK(log_->Close()); }));
  Open();
  EXPECT_EQ(Contents(*log_, kT0), "kept");
}

SCHEDULED_TEST(Interleaving, CloseWaitsForASendThatDoesNotLinger) {
  Open({}, /*intercept=*/true);
  around_->before_append = &gate_;
  const auto producer = Must(log_->NewProducer({.linger = Duration(0)}));
  Client sender("sender", [&] { EXPECT_OK(producer->Send("t", 0, {.value = "kept"})); });
  EXPECT_TRUE(WaitsForGate([&] { EXPECT_OK(log_->Close()); }));
  sender.Join();
  Open();
  EXPECT_EQ(Contents(*log_, kT0), "kept");
}

// Otherwise it would write its manifest over that of the next opening.
SCHEDULED_TEST(Interleaving, LockIsKeptUntilTheHostsMaintainHasStoppedWriting) {
  Open({.background_threads = false});
  for (int i = 0; i < 3; ++i) ASSERT_OK(log_->Append(kT0, Batch(std::string(40'000, 'v'))));
  around_->before_new_file = &gate_;
  const Client host("host", [&] { log_->Maintain().IgnoreError(); });
  EXPECT_TRUE(WaitsForGate([&] { LogAccess::Kill(*log_); }));
}

SCHEDULED_TEST(Interleaving, CallbacksOnTwoThreadsMayEachAskForTheOthers) {
  Open();
  int finished = 0;
  const auto producer = Must(log_->NewProducer({.on_delivery = [&](const auto&, const auto&) {
    gate_.Open();
    EXPECT_OK(log_->Sync());
    ++finished;
  }}));
  log_->AppendAsync(Must(log_->InitProducer()), kT0, 0, Batch("a"), [&](const auto&) {
    gate_.Pass();
    EXPECT_OK(producer->Flush());
    ++finished;
  });
  AwaitArrivalAtGate();
  ASSERT_OK(producer->Send("t", {}));
  ASSERT_OK(producer->Flush());
  ASSERT_OK(log_->Sync());
  EXPECT_EQ(finished, 2);
}

SCHEDULED_TEST(Interleaving, CleaningHoldsUpNeitherAppendsNorTimeouts) {
  Open({.logger = [this](Severity, std::string_view text) {
    if (text.starts_with("cleaned") && gate_.waiting() == 0) gate_.Pass();
  }});
  for (int i = 0; i < 5; ++i) ASSERT_OK(log_->Append(kT1, Batch(std::string(40'000, 'v'))));
  ASSERT_OK(log_->DeleteBefore(kT1, 5));
  AwaitArrivalAtGate();  // Nobody asked for it.

  const TransactionId id = Must(txns().Begin(Must(txns().Init("p", {.timeout = seconds(1)}))));
  EXPECT_OK(txns().Append(id, kT0, 0, Batch("abandoned")));
  for (int i = 0; i < 5; ++i) EXPECT_OK(log_->Append(kT1, Batch(std::string(40'000, 'v'))));
  EXPECT_OK(log_->Append(kT0, Batch("freed")));
  const auto consumer = Must(log_->NewConsumer());
  EXPECT_OK(consumer->Assign({kT0}));
  Records records;
  EXPECT_OK(consumer->Poll(seconds(2), records));
  EXPECT_EQ(Notation(records), "freed");
  gate_.Open();
}

SCHEDULED_TEST(Interleaving, SlowDeliveryCallbackDelaysNoTimeout) {
  Open({.durability = Durability::kProcessKill});
  const auto producer = Must(log_->NewProducer(
      {.linger = Duration(1), .on_delivery = [&](const auto&, const auto&) { gate_.Pass(); }}));
  ASSERT_OK(producer->Send("t", {.value = "lingers"}));
  AwaitArrivalAtGate();

  EXPECT_OK(txns().Begin(Must(txns().Init("hangs", {.timeout = Duration(1)}))));
  EXPECT_TRUE(Within(Duration(10), [&] { return txns().ListOpen().empty(); }));
  gate_.Open();
}

SCHEDULED_TEST(Interleaving, PollSleepsUntilItsOwnPartitionHasACommit) {
  Open({.background_threads = false});
  const TransactionId id = Must(txns().Begin(Must(txns().Init("p", {.timeout = hours(1)}))));
  const auto consumer = Must(log_->NewConsumer());
  ASSERT_OK(consumer->Assign({kT0}));
  Records records;
  const Client poller("poller", [&] { EXPECT_OK(consumer->Poll(hours(1), records)); });
  RunUntilBlocked();
  const int waits = around_->waits;
  for (int i = 0; i < 10; ++i) {
    EXPECT_OK(log_->Append(kT1, Batch("elsewhere")));
    RunUntilBlocked();
  }
  EXPECT_EQ(around_->waits, waits) << "the poll was woken for another partition";

  EXPECT_OK(txns().Append(id, kT0, 0, Batch("a")));
  RunUntilBlocked();
  EXPECT_FALSE(poller.done());
  EXPECT_OK(txns().Commit(id));
  RunUntilBlocked();
  EXPECT_TRUE(poller.done());
  EXPECT_EQ(Notation(records), "a");
}

// Each poll must be woken when its record can be read, and not find it by a later timer.
SCHEDULED_TEST(Interleaving, BackgroundWorkWakesAPollUnaided) {
  const Mode& mode = kModes[Scheduler().seed() % std::size(kModes)];
  Open({.durability = mode.durability, .use_mmap = mode.use_mmap});
  const auto consumer = Must(log_->NewConsumer());
  ASSERT_OK(consumer->Assign({kT0}));
  const auto expect = [&](const char* text, Duration after) {
    const os::Instant start = os::Now();
    Records records;
    EXPECT_OK(consumer->Poll(hours(1), records));
    EXPECT_EQ(Notation(records), text);
    EXPECT_LE(os::Now() - start, after + Duration(10)) << text;
  };
  const auto producer = Must(log_->NewProducer({.linger = Duration(20)}));
  ASSERT_OK(producer->Send("t", 0, {.value = "lingered"}));
  expect("lingered", Duration(20));

  const TransactionId id = Must(txns().Begin(Must(txns().Init("p"))));
  ASSERT_OK(txns().Append(id, kT0, 0, Batch("committed")));
  Client committer("committer", [&] {
    txns().CommitAsync(id, [](const absl::Status& status) { EXPECT_OK(status); });
  });
  expect("committed", Duration(0));
  committer.Join();

  const TransactionId abandoned = Must(txns().Begin(Must(txns().Init("p", {Duration(50)}))));
  ASSERT_OK(txns().Append(abandoned, kT0, 0, Batch("abandoned")));
  ASSERT_OK(log_->Append(kT0, Batch("freed")));
  expect("freed", Duration(50));
}

SCHEDULED_TEST(Interleaving, SlowDeliveriesDoNotStopTheSyncOfEachSecond) {
  os::Instant tick = os::Now();
  Open({.durability = Durability::kProcessKill});
  const void* const self = os::ThisThread();
  bool taken_over = false;
  const auto deliver = [&](const auto&, const auto&) {
    taken_over |= os::ThisThread() != self;
    if (taken_over) SleepFor(Duration(200));
  };
  const auto producer = Must(log_->NewProducer({.linger = Duration(0), .on_delivery = deliver}));
  for (int second = 0; second < 10 && !taken_over; ++second) {
    os::SleepUntil(tick += seconds(1));  // When the sync job runs.
    for (int i = 0; i < 5; ++i) ASSERT_OK(producer->Send("t", 0, {.value = "v"}));
  }
  const std::int64_t before = Must(log_->Stats()).syncs.count;
  while (os::Now() < tick + seconds(6)) {
    ASSERT_OK(producer->Send("t", 0, {.value = "v"}));
    SleepFor(Duration(50));
  }
  EXPECT_GE(Must(log_->Stats()).syncs.count - before, 4);
}

SCHEDULED_TEST(Interleaving, SyncReturnsOnlyAfterTheDeliveriesThatWaitedForIt) {
  Open();
  int delivered = 0;
  const void* const self = os::ThisThread();
  const auto producer =
      Must(log_->NewProducer({.linger = Duration(0), .on_delivery = [&](const auto&, const auto&) {
                                if (os::ThisThread() != self) SleepFor(Duration(1));
                                ++delivered;
                              }}));
  ASSERT_OK(producer->Send("t", 0, {.value = "v"}));
  ASSERT_OK(log_->Sync());
  EXPECT_EQ(delivered, 1);
}

SCHEDULED_TEST(Interleaving, LostCommitOfAnotherGroupDoesNotStopAConsumer) {
  Open({.background_threads = false});
  ASSERT_OK(log_->Append(kT0, Batch("a b")));
  ASSERT_OK(log_->ResetOffsets("mine", {{kT0, 1}}));
  disk_->FailNext(harness::DiskOperation::kSync);
  ASSERT_FALSE(log_->ResetOffsets("other", {{kT0, 2}}).ok());
  const auto consumer = Must(log_->NewConsumer({.group = "mine"}));
  ASSERT_OK(consumer->Assign({kT0}));
  Records records;
  EXPECT_OK(consumer->Poll(Duration(0), records));
  EXPECT_EQ(Notation(records), "b");
}

SCHEDULED_TEST(Interleaving, LostTrimOfAnotherPartitionDoesNotHideWatermarks) {
  Open({.background_threads = false});
  ASSERT_OK(log_->Append(kT0, Batch("a b")));
  ASSERT_OK(log_->Append(kT1, Batch("a b")));
  ASSERT_OK(log_->DeleteBefore(kT0, 1));
  disk_->FailNext(harness::DiskOperation::kSync);
  ASSERT_FALSE(log_->DeleteBefore(kT1, 1).ok());
  EXPECT_OK(log_->WatermarksOf(kT0));
}

SCHEDULED_TEST(Interleaving, IdThatListOpenShowedIsNotIssuedAgain) {
  Open({.background_threads = false});
  const ProducerIdentity owner = Must(txns().Init("owner"));
  Open({.background_threads = false});
  disk_->SetDelay([this](harness::DiskOperation operation, const std::string& /*path*/) {
    if (operation == harness::DiskOperation::kSync) gate_.Pass();
  });
  Client beginner("beginner", [&] { txns().Begin(owner).IgnoreError(); });
  AwaitArrivalAtGate();
  std::vector<TransactionInfo> shown;
  Client lister("lister", [&] { shown = txns().ListOpen(); });
  RunUntilBlocked();
  disk_->PowerCutLosingAll();
  gate_.Open();
  beginner.Join();
  lister.Join();
  log_.reset();
  disk_->Revive();
  Open({.background_threads = false});
  const TransactionId next = Must(txns().Begin(owner));
  EXPECT_THAT(shown, testing::Each(testing::Field(&TransactionInfo::id, testing::Ne(next))));
}

}  // namespace
}  // namespace oncelog::test
