// Chosen interleavings: one thread is held at a gate inside the log while another goes on.
#include <future>
#include <thread>

#include "embedded/fixture.h"

namespace oncelog::test {
namespace {

// Long enough for a call that should be waiting to return instead. No test fails by being slow.
constexpr Duration kWhile(50);

// Holds the first thread that passes it, until it is opened.
class Gate {
 public:
  void Pass() {
    if (!taken_.exchange(true)) {
      arrived_.set_value();
      opened_.get_future().wait();
    }
  }
  void AwaitArrival() { arrived_.get_future().wait(); }
  void Open() { opened_.set_value(); }

 private:
  std::atomic<bool> taken_ = false;
  std::promise<void> arrived_;
  std::promise<void> opened_;
};

// The real clock and no faults, with places for a gate.
class Surroundings final : public os::Clock, public engine::Interceptor {
 public:
  Timestamp WallTime() override { return clock_->WallTime(); }
  os::Instant Now() override { return clock_->Now(); }
  void Wait(os::Signal& signal, os::Instant deadline) override {
    ++waits;
    clock_->Wait(signal, deadline);
  }
  std::uint64_t Random() override {
    if (Gate* gate = before_new_file) gate->Pass();
    return clock_->Random();
  }
  absl::Status Around(const Request& request, absl::FunctionRef<absl::Status()> perform) override {
    if (Gate* gate = before_append; gate && request.kind == Request::Kind::kAppend) gate->Pass();
    return perform();
  }

  std::atomic<Gate*> before_new_file = nullptr;  // Each draws a salt.
  std::atomic<Gate*> before_append = nullptr;
  std::atomic<int> waits = 0;

 private:
  const std::shared_ptr<os::Clock> clock_ = os::SystemClock();
};

class Interleaving : public testing::Test {
 protected:
  void Open(LogOptions options = {}, bool intercept = false) {
    options.segment_bytes = 64 << 10;
    log_.reset();
    log_ = Must(LogAccess::Open({files_, around_, intercept ? around_ : nullptr}, "log", options));
    ASSERT_OK(log_->CreateTopic("t", {.partitions = 2}));
  }
  // Starts `call`, and opens the gate a while later. Returns whether the call waited for that.
  bool WaitsForGate(const std::function<void()>& call) {
    gate_.AwaitArrival();
    const std::future<void> done = std::async(std::launch::async, call);
    const bool waited = done.wait_for(kWhile) == std::future_status::timeout;
    gate_.Open();
    return waited;
  }

  Gate gate_;
  std::shared_ptr<os::FileSystem> files_ = os::NewMemoryFileSystem();
  std::shared_ptr<Surroundings> around_ = std::make_shared<Surroundings>();
  std::unique_ptr<Log> log_;
};

TEST_F(Interleaving, CloseWaitsForABatchWhoseLingerHasJustEnded) {
  Open({}, /*intercept=*/true);
  around_->before_append = &gate_;
  const auto producer = Must(log_->NewProducer({.linger = Duration(1)}));
  ASSERT_OK(producer->Send("t", 0, {.value = "kept"}));
  EXPECT_TRUE(WaitsForGate([&] { EXPECT_OK(log_->Close()); }));
  Open();
  EXPECT_EQ(Contents(*log_, kT0), "kept");
}

TEST_F(Interleaving, CloseWaitsForASendThatDoesNotLinger) {
  Open({}, /*intercept=*/true);
  around_->before_append = &gate_;
  const auto producer = Must(log_->NewProducer({.linger = Duration(0)}));
  std::jthread sender([&] { EXPECT_OK(producer->Send("t", 0, {.value = "kept"})); });
  EXPECT_TRUE(WaitsForGate([&] { EXPECT_OK(log_->Close()); }));
  sender.join();
  Open();
  EXPECT_EQ(Contents(*log_, kT0), "kept");
}

// Otherwise it would write its manifest over that of the next opening.
TEST_F(Interleaving, LockIsKeptUntilTheHostsMaintainHasStoppedWriting) {
  Open({.background_threads = false});
  for (int i = 0; i < 3; ++i) ASSERT_OK(log_->Append(kT0, Batch(std::string(40'000, 'v'))));
  around_->before_new_file = &gate_;
  const std::jthread host([&] { log_->Maintain().IgnoreError(); });
  EXPECT_TRUE(WaitsForGate([&] { LogAccess::Kill(*log_); }));
}

TEST_F(Interleaving, CallbacksOnTwoThreadsMayEachAskForTheOthers) {
  Open();
  std::atomic<int> finished = 0;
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
  gate_.AwaitArrival();
  ASSERT_OK(producer->Send("t", {}));
  ASSERT_OK(producer->Flush());
  ASSERT_OK(log_->Sync());
  EXPECT_EQ(finished, 2);
}

TEST_F(Interleaving, CleaningHoldsUpNeitherAppendsNorTimeouts) {
  Open({.logger = [&](Severity, std::string_view text) {
    if (text.starts_with("cleaned")) gate_.Pass();
  }});
  for (int i = 0; i < 5; ++i) ASSERT_OK(log_->Append(kT1, Batch(std::string(40'000, 'v'))));
  ASSERT_OK(log_->DeleteBefore(kT1, 5));
  gate_.AwaitArrival();  // Nobody asked for it.

  TransactionManager& txns = log_->transactions();
  const TransactionId id = Must(txns.Begin(Must(txns.Init("p", {.timeout = kWhile}))));
  txns.Append(id, kT0, 0, Batch("abandoned")).IgnoreError();  // It may be too late already.
  for (int i = 0; i < 5; ++i) EXPECT_OK(log_->Append(kT1, Batch(std::string(40'000, 'v'))));
  EXPECT_OK(log_->Append(kT0, Batch("freed")));
  const auto consumer = Must(log_->NewConsumer());
  EXPECT_OK(consumer->Assign({kT0}));
  Records records;
  EXPECT_OK(consumer->Poll(hours(1), records));
  EXPECT_EQ(Notation(records), "freed");
  gate_.Open();
}

TEST_F(Interleaving, PollSleepsUntilItsOwnPartitionHasACommit) {
  Open({.background_threads = false});
  TransactionManager& txns = log_->transactions();
  const auto consumer = Must(log_->NewConsumer());
  ASSERT_OK(consumer->Assign({kT0}));
  Records records;
  const os::Instant start = around_->Now();
  std::jthread poller([&] { EXPECT_OK(consumer->Poll(hours(1), records)); });
  while (around_->waits == 0) std::this_thread::yield();
  const TransactionId id = Must(txns.Begin(Must(txns.Init("p", {.timeout = hours(1)}))));
  for (int i = 0; i < 100; ++i) EXPECT_OK(log_->Append(kT1, Batch("elsewhere")));
  std::this_thread::sleep_for(kWhile);
  const int waits = around_->waits;
  // It looks at the timers once a second at most.
  EXPECT_LT(waits, 10 + (around_->Now() - start) / seconds(1));
  EXPECT_OK(txns.Append(id, kT0, 0, Batch("a")));
  EXPECT_OK(txns.Commit(id));
  poller.join();
  EXPECT_EQ(Notation(records), "a");
}

// As a static one is at exit: after the thread's own variables.
TEST_F(Interleaving, ProducerCanFlushWhileItsThreadEnds) {
  Open();
  const std::string value(1000, 'v');
  std::jthread([&] {
    thread_local std::unique_ptr<Producer> producer;
    producer = Must(log_->NewProducer({.linger = hours(1), .compression = Compression::kZstd}));
    EXPECT_OK(producer->Send("t", 0, {.value = value}));
    EXPECT_OK(producer->Flush());
    EXPECT_OK(producer->Send("t", 0, {.value = value}));
  }).join();
  EXPECT_EQ(Contents(*log_, kT0), value + ' ' + value);
}

}  // namespace
}  // namespace oncelog::test
