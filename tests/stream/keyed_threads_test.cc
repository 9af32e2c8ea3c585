// Threads that share an Inbox, or read a Processor's state while it runs.
#include <array>
#include <map>

#include "stream/counter.h"
#include "stream/tally.h"
#include "support/scheduled_test.h"

namespace oncelog::test {
namespace {

class SharedInbox {
 public:
  static constexpr int kSchedules = 100;

 protected:
  SharedInbox() {
    EXPECT_OK(rig_.Open());
    EXPECT_OK(rig_.log->CreateTopic("out"));
    inbox_ = Must(Inbox::Open(*rig_.log, {.name = "n"}));
  }

  ScheduledLog rig_;
  std::unique_ptr<Inbox> inbox_;
};

SCHEDULED_TEST(SharedInbox, NobodyHearsAnythingBeforeTheFirstTryIsDurable) {
  rig_.HoldSyncs();
  int heard = 0;
  inbox_->HandleAsync("k", "one", Tally, [&](const absl::StatusOr<Answer>& answer) {
    EXPECT_EQ(Must(answer), (Answer{"1", false}));
    ++heard;
  });
  Client retry("retry", [&] {
    EXPECT_EQ(Must(inbox_->Handle("k", "one", Tally)), (Answer{"1", true}));
    ++heard;
  });
  Client reuse("reuse", [&] {
    EXPECT_ERROR(inbox_->Handle("k", "two", Tally), kKeyReused);
    ++heard;
  });
  RunUntilBlocked();
  EXPECT_EQ(heard, 0);
  EXPECT_EQ(Must(inbox_->Get("tally")), std::nullopt);
  rig_.ReleaseSyncs();
  retry.Join();
  reuse.Join();
  EXPECT_EQ(heard, 3);
}

// Each thread sends every key, to whichever instance is the newest, until it has an answer.
void RaceAcrossTakeovers(Log& log, int keys, int takeovers) {
  os::Mutex mutex;
  std::shared_ptr<Inbox> newest = Must(Inbox::Open(log, {.name = "n"}));
  std::map<std::string, std::string> answers;
  const auto inbox = [&] {
    const os::Lock lock(mutex);
    return newest;
  };
  const auto note = [&](const std::string& key, const absl::StatusOr<Answer>& answer) {
    const os::Lock lock(mutex);
    if (!answer.ok()) EXPECT_ERROR(answer, kFenced);
    if (answer.ok())
      EXPECT_EQ(answers.try_emplace(key, answer->value).first->second, answer->value);
    return answer.ok();
  };
  const auto send_all = [&] {
    for (int i = 0; i < keys; ++i) {
      const std::string key = std::to_string(i);
      inbox()->HandleAsync(key, "", Tally, [&, key](const auto& answer) { note(key, answer); });
      while (!note(key, inbox()->Handle(key, "", Tally))) os::Yield();
      const auto tally = inbox()->Get("tally");
      if (tally.ok()) EXPECT_GT(std::stoi(tally->value_or("0")), i);
    }
  };
  {
    const std::array threads = {StartThread("a", send_all), StartThread("b", send_all),
                                StartThread("c", send_all)};
    for (int i = 0; i < takeovers; ++i) {
      os::Yield();
      std::shared_ptr<Inbox> next = Must(Inbox::Open(log, {.name = "n"}));
      const os::Lock lock(mutex);
      newest.swap(next);
    }
  }
  newest.reset();
  std::string wanted;
  for (int i = 1; i <= keys; ++i) wanted += (i == 1 ? "" : " ") + std::to_string(i);
  EXPECT_EQ(WordsIn(log, "out"), wanted);
}

SCHEDULED_TEST(SharedInbox, EachKeyHasOneAnswerAcrossTakeovers) {
  RaceAcrossTakeovers(*rig_.log, 4, 2);
}

// These two are for ThreadSanitizer.
TEST(SharedInboxOnRealThreads, EachKeyHasOneAnswerAcrossTakeovers) {
  const auto log = Must(Log::OpenInMemory());
  ASSERT_OK(log->CreateTopic("out"));
  RaceAcrossTakeovers(*log, 300, 10);
}

TEST(ProcessorOnRealThreads, GetGivesOnlyCommittedStateWhileARunGoesOn) {
  const auto log = Must(Log::OpenInMemory());
  for (const char* topic : {"in", "out"}) ASSERT_OK(log->CreateTopic(topic));
  ProcessorOptions options = CounterOptions();
  options.max_records_per_transaction = 2;
  const auto processor = Must(Processor::Create(*log, options, Count));
  EXPECT_ERROR(processor->Get({"in", 0}, "a"), kUnavailable);
  EXPECT_ERROR(processor->Get({"out", 0}, "a"), kInvalidArgument, "not an input");
  ASSERT_OK(log->Append({"in", 0}, std::vector<Record>(1000, {.value = "a"})));
  const auto running = StartThread("run", [&] { EXPECT_OK(processor->RunUntilIdle()); });
  for (int count = 0; count < 1000 && !HasFailure();) {
    const auto value = processor->Get({"in", 0}, "a");
    if (!value.ok()) continue;
    const int before = std::exchange(count, std::stoi(value->value_or("0")));
    EXPECT_TRUE(count >= before && count % 2 == 0) << count << " after " << before;
  }
}

}  // namespace
}  // namespace oncelog::test
