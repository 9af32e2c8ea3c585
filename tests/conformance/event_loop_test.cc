// A consumer in a host's event loop: Pause(), Resume(), Wakeup() and ReadyDescriptor().
#include <sys/epoll.h>
#include <unistd.h>

#include <thread>

#include "conformance/fixture.h"
#include "oncelog/log.h"
#include "support/readable.h"

namespace oncelog::test {
namespace {

// Writes go to `backend_`. For the kind "ReadOnly", consumers are a second opener's.
class EventLoop : public Conformance {
 protected:
  Backend& reader() { return read_only_ != nullptr ? *read_only_ : *backend_; }

  std::unique_ptr<Consumer> Subscribed(ConsumerOptions options = {}) {
    options.group = group_;
    auto consumer = Must(reader().NewConsumer(std::move(options)));
    EXPECT_OK(consumer->Subscribe({topic_}));
    return consumer;
  }

  // Polls only when a descriptor is readable, until `done`. Returns the values.
  static std::string Serve(const std::vector<Consumer*>& consumers,
                           const std::function<bool(const std::string&)>& done) {
    std::string words;
    Records records;
    EXPECT_TRUE(Eventually([&] {
      for (Consumer* consumer : consumers) {
        if (!IsReadable(Must(consumer->ReadyDescriptor()))) continue;
        EXPECT_OK(consumer->Poll(Duration(0), records));
        for (const StoredRecord& record : records) AppendValuesTo(words)(record);
      }
      return HasFailure() || done(words);
    }));
    return words;
  }
  static std::string ServeSome(Consumer& consumer) {
    return Serve({&consumer}, [](const std::string& words) { return !words.empty(); });
  }
  // Until the descriptor has stayed quiet for a while.
  static std::string ServeAll(Consumer& consumer) {
    const int ready = Must(consumer.ReadyDescriptor());
    return Serve({&consumer}, [&](const std::string&) { return !IsReadable(ready, kQuiet); });
  }

  static constexpr Duration kQuiet{100};

 private:
  const std::unique_ptr<Log> read_only_ =
      GetParam() == "ReadOnly" ? Must(Log::Open(directory_ / "log", {.read_only = true})) : nullptr;
};

std::vector<std::string> ReaderKinds() {
  std::vector<std::string> kinds = BackendKinds();
  kinds.emplace_back("ReadOnly");
  return kinds;
}

INSTANTIATE_TEST_SUITE_P(, EventLoop, testing::ValuesIn(ReaderKinds()),
                         [](const auto& kind) { return kind.param; });

TEST_P(EventLoop, PausedPartitionGivesNothingUntilItIsResumed) {
  Put(first_, "a b");
  Put(second_, "x");
  const auto consumer = Assigned(reader(), {first_, second_}, {.max_poll_records = 1});
  EXPECT_ERROR(consumer->Pause({first_, {topic_, 2}}), kInvalidState, "does not hold");
  ASSERT_OK(consumer->Pause({second_}));
  EXPECT_EQ(PollSome(*consumer), "a");
  ASSERT_OK(consumer->Pause({first_, second_}));
  ASSERT_OK(consumer->Resume({second_}));
  EXPECT_EQ(PollSome(*consumer), "x");
  ASSERT_OK(consumer->Seek(first_, 0));
  Put(second_, "y");
  EXPECT_EQ(PollSome(*consumer), "y");
  EXPECT_FALSE(Must(consumer->AtEnd()));
  EXPECT_EQ(Must(consumer->Positions()), (Offsets{{first_, 0}, {second_, 2}}));
  ASSERT_OK(consumer->Resume({first_, second_}));
  EXPECT_EQ(Drain(*consumer), "a b");
}

TEST_P(EventLoop, PauseLastsAsLongAsItsPartitionIsAssigned) {
  Put(first_, "a");
  Put(second_, "x");
  const auto consumer = Assigned(reader(), {first_, second_});
  ASSERT_OK(consumer->Pause({first_}));
  ASSERT_OK(consumer->Assign({first_, second_}));
  ASSERT_OK(consumer->Rewind());
  EXPECT_EQ(PollSome(*consumer), "x");
  ASSERT_OK(consumer->Assign({second_}));
  ASSERT_OK(consumer->Assign({first_}));
  EXPECT_EQ(Drain(*consumer), "a");
}

TEST_P(EventLoop, PausedPartitionStaysWithItsMemberThroughARebalance) {
  Put(first_, "a");
  Put(second_, "x");
  std::unique_ptr<Consumer> one;
  bool has_paused = false;
  const auto pause_once = [&](absl::Span<const TopicPartition> held) {
    if (held.size() == 2 && !std::exchange(has_paused, true)) EXPECT_OK(one->Pause(held));
  };
  one = Subscribed({.on_assignment = pause_once});
  EXPECT_EQ(Serve({one.get()}, [&](const std::string&) { return has_paused; }), "");
  EXPECT_EQ(ServeAll(*one), "");
  EXPECT_EQ(Must(one->Positions()), (Offsets{{first_, 0}, {second_, 0}}));

  const auto other = Subscribed();
  const std::string moved = Serve({one.get(), other.get()}, [&](const std::string& words) {
    return !words.empty() && Must(one->Positions()).size() == 1;
  });
  EXPECT_EQ(ServeAll(*one), "");
  const TopicPartition kept = Must(one->Positions()).begin()->first;
  EXPECT_EQ(moved, kept == first_ ? "x" : "a");
  ASSERT_OK(one->Resume({kept}));
  EXPECT_EQ(ServeSome(*one), kept == first_ ? "a" : "x");
}

// A poll that no wake-up ended would outlast the test's own limit.
TEST_P(EventLoop, WakeupEndsThePollUnderWay) {
  const auto consumer = Assigned(reader(), {first_});
  Records records;
  for (const int delay : {0, 1, 50}) {
    const std::jthread waker([&] {
      std::this_thread::sleep_for(Duration(delay));
      consumer->Wakeup();
    });
    EXPECT_OK(consumer->Poll(std::chrono::hours(1), records));
    EXPECT_TRUE(records.empty());
  }
}

// A sanitizer would see Wakeup() touch what is gone.
TEST_P(EventLoop, WokenThreadMayDestroyTheConsumerAtOnce) {
  for (int round = 0; round < 50; ++round) {
    auto consumer = Must(reader().NewConsumer());
    const int ready = Must(consumer->ReadyDescriptor());
    const std::jthread waker(&Consumer::Wakeup, consumer.get());
    ASSERT_TRUE(IsReadable(ready, std::chrono::minutes(2)));
    consumer.reset();
  }
}

TEST_P(EventLoop, WakeupsBeforeAPollEndThatOneAlone) {
  const auto consumer = Must(reader().NewConsumer());
  consumer->Wakeup();
  ASSERT_OK(consumer->Assign({first_}));
  consumer->Wakeup();
  Records records;
  EXPECT_OK(consumer->Poll(std::chrono::hours(1), records));
  EXPECT_TRUE(records.empty());

  const std::jthread writer([&] {
    std::this_thread::sleep_for(kQuiet);
    Put(first_, "a");
  });
  EXPECT_EQ(PollSome(*consumer), "a");
}

TEST_P(EventLoop, WakeupsAtAnyMomentLoseNoRecord) {
  Put(first_, "a b c d e f");
  const auto consumer = Must(reader().NewConsumer({.max_poll_records = 1}));
  const std::jthread waker([&](const std::stop_token& stop) {
    for (; !stop.stop_requested(); std::this_thread::sleep_for(std::chrono::microseconds(50))) {
      consumer->Wakeup();
    }
  });
  ASSERT_OK(consumer->Assign({second_}));
  Must(consumer->ReadyDescriptor());
  ASSERT_OK(consumer->Assign({first_}));
  EXPECT_EQ(Drain(*consumer), "a b c d e f");
}

TEST_P(EventLoop, DescriptorIsReadableWhileThereAreRecordsAndQuietOtherwise) {
  const auto consumer = Must(reader().NewConsumer({.max_poll_records = 1}));
  const int ready = Must(consumer->ReadyDescriptor());
  EXPECT_FALSE(IsReadable(ready));
  ASSERT_OK(consumer->Assign({first_}));
  EXPECT_EQ(Must(consumer->ReadyDescriptor()), ready);
  EXPECT_EQ(ServeAll(*consumer), "");

  Put(first_, "a b");
  ASSERT_TRUE(IsReadable(ready, std::chrono::minutes(2)));
  EXPECT_EQ(Serve({consumer.get()}, [](const std::string& words) { return words.size() > 1; }),
            "a b");
  EXPECT_EQ(ServeAll(*consumer), "");

  ASSERT_OK(consumer->Seek(first_, 1));
  EXPECT_TRUE(IsReadable(ready));
  EXPECT_EQ(ServeSome(*consumer), "b");
  EXPECT_EQ(ServeAll(*consumer), "");
  ASSERT_OK(consumer->Rewind());
  EXPECT_TRUE(IsReadable(ready));
  EXPECT_EQ(ServeSome(*consumer), "a");
}

TEST_P(EventLoop, DescriptorIsQuietForAPausedPartitionUntilItIsResumed) {
  const auto consumer = Assigned(reader(), {first_, second_});
  const int ready = Must(consumer->ReadyDescriptor());
  ASSERT_OK(consumer->Pause({first_}));
  Put(first_, "a");
  Put(second_, "x");
  EXPECT_EQ(ServeSome(*consumer), "x");
  EXPECT_EQ(ServeAll(*consumer), "");
  ASSERT_OK(consumer->Resume({first_}));
  EXPECT_TRUE(IsReadable(ready));
  EXPECT_EQ(ServeSome(*consumer), "a");
}

TEST_P(EventLoop, WakeupMakesTheDescriptorReadableUntilTheNextPoll) {
  const auto consumer = Assigned(reader(), {first_});
  const int ready = Must(consumer->ReadyDescriptor());
  EXPECT_EQ(ServeAll(*consumer), "");
  std::jthread([&] { consumer->Wakeup(); }).join();
  EXPECT_TRUE(IsReadable(ready));
  ASSERT_OK(consumer->Positions());
  ASSERT_OK(consumer->Pause({first_}));
  EXPECT_TRUE(IsReadable(ready));
  EXPECT_EQ(ServeAll(*consumer), "");
}

TEST_P(EventLoop, DescriptorTellsOfACommitAndOfOffsetsThatAreNoLongerPending) {
  Put(first_, "a b");
  const auto earlier = Assigned(*backend_, {first_}, {.group = group_});
  ASSERT_OK(earlier->Seek(first_, 1));
  const auto producer = Begun();
  test::Put(*producer, second_, "x");
  ASSERT_OK(producer->SendOffsetsToTransaction(*earlier));
  ASSERT_OK(backend_->Sync());

  const auto consumer = Assigned(reader(), {first_, second_}, {.group = group_});
  const auto until = std::chrono::steady_clock::now() + 2 * kQuiet;
  EXPECT_EQ(
      Serve({consumer.get()}, [&](auto&) { return std::chrono::steady_clock::now() > until; }), "");
  ASSERT_OK(producer->CommitTransaction());
  const std::string words = Serve({consumer.get()}, [](auto& read) { return read.size() > 1; });
  EXPECT_TRUE(words == "b x" || words == "x b") << words;
}

TEST_P(EventLoop, DescriptorStaysReadableWhileAPollWouldFail) {
  const auto consumer = Assigned(reader(), {first_}, {.reset = OffsetReset::kFail});
  const int ready = Must(consumer->ReadyDescriptor());
  EXPECT_ERROR(PollForError(*consumer), kOffsetOutOfRange);
  EXPECT_TRUE(IsReadable(ready));
  ASSERT_OK(consumer->Seek(first_, 0));
  EXPECT_EQ(ServeAll(*consumer), "");
}

TEST_P(EventLoop, EdgeTriggeredLoopGetsEveryRecordWithOnePollForEachEdge) {
  const auto consumer = Assigned(reader(), {first_}, {.max_poll_records = 2});
  const int loop = epoll_create1(EPOLL_CLOEXEC);
  epoll_event event = {.events = EPOLLIN | EPOLLET, .data = {}};
  ASSERT_EQ(epoll_ctl(loop, EPOLL_CTL_ADD, Must(consumer->ReadyDescriptor()), &event), 0);
  constexpr int kBursts = 30;
  const std::jthread writer([&] {
    for (int i = 0; i < kBursts; ++i) Put(first_, "a b c d e");
  });
  Records records;
  Offset next = 0;
  while (next < kBursts * Offset{5} && epoll_wait(loop, &event, 1, 120'000) == 1) {
    ASSERT_OK(consumer->Poll(Duration(0), records));
    for (const StoredRecord& record : records) EXPECT_EQ(record.offset, next++);
  }
  EXPECT_EQ(next, kBursts * 5);
  close(loop);
}

// Nothing is written and nobody joins, so only the duty to poll can be the cause.
TEST_P(EventLoop, DescriptorCallsForAPollBeforeAnIdleMemberWouldLoseItsPartitions) {
  const Duration interval =
      std::chrono::seconds(GetParam() == "Kafka" || GetParam() == "Broker" ? 6 : 1);
  const auto consumer = Subscribed({.max_poll_interval = interval});
  const int ready = Must(consumer->ReadyDescriptor());
  Serve({consumer.get()}, [&](auto&) { return Must(consumer->Positions()).size() == 2; });
  for (int round = 0; round < 2; ++round) {
    EXPECT_EQ(ServeAll(*consumer), "");
    EXPECT_TRUE(IsReadable(ready, interval * 3 / 4));
  }
}

}  // namespace
}  // namespace oncelog::test
