// An Inbox on one thread: its answers, its limits, and what it does after a failure.
#include "oncelog/inbox.h"

#include <chrono>

#include "stream/tally.h"
#include "support/child.h"
#include "support/fake_storage.h"

namespace oncelog::test {
namespace {

using harness::Call;
using harness::Fault;
using std::chrono::minutes;

class InboxTest : public testing::Test {
 protected:
  void SetUp() override {
    ASSERT_OK(log_.CreateTopic("out"));
    Reopen();
  }
  void Reopen() { inbox_ = Must(Inbox::Open(log_, options_)); }
  absl::StatusOr<Answer> Add(const std::string& key) { return inbox_->Handle(key, "", Tally); }
  std::string Out() { return WordsIn(log_, "out"); }

  // The calls that a handler makes wait, and then share a transaction.
  std::vector<absl::StatusOr<Answer>> Together(
      std::vector<std::pair<std::string, Inbox::Handler>> calls) {
    std::vector<absl::StatusOr<Answer>> results;
    const auto post = [&](Context&) {
      for (auto& [key, handler] : calls) {
        inbox_->HandleAsync(key, "", std::move(handler), [&](auto got) { results.push_back(got); });
      }
      return absl::CancelledError();
    };
    EXPECT_FALSE(inbox_->Handle("poster", "", post).ok());
    EXPECT_EQ(results.size(), calls.size());
    return results;
  }
  template <typename... Handlers>
  auto Together(const std::string& keys, Handlers... handlers) {
    std::vector<std::pair<std::string, Inbox::Handler>> calls;
    (calls.emplace_back(keys.substr(calls.size(), 1), std::move(handlers)), ...);
    return Together(std::move(calls));
  }

  harness::Simulation simulation_;
  Log& log_ = simulation_.log();
  InboxOptions options_ = {.name = "shop"};
  std::unique_ptr<Inbox> inbox_;
};

TEST_F(InboxTest, RetryGetsTheFirstAnswerAndAnotherRequestIsRefused) {
  EXPECT_EQ(Must(inbox_->Handle("tally", "one", Tally)), (Answer{"1", false}));
  for (int life = 0; life < 2; ++life, Reopen()) {
    const std::int64_t commits = Must(log_.Stats()).commits;
    EXPECT_EQ(Must(inbox_->Handle("tally", "one", Tally)), (Answer{"1", true}));
    EXPECT_ERROR(inbox_->Handle("tally", "two", Tally), kKeyReused, "'tally'");
    EXPECT_EQ(Must(inbox_->Get("tally")), "1");
    EXPECT_EQ(Must(log_.Stats()).commits, commits);
  }
  EXPECT_EQ(Out(), "1");
  EXPECT_EQ(RemedyFor(MakeError(Error::kKeyReused, "")), Remedy::kFixInput);
}

TEST_F(InboxTest, CallsShareACommitAndEachFailsAlone) {
  const auto fail = [](Context& context) {
    EXPECT_OK(Tally(context));
    return absl::DataLossError("not now");
  };
  const auto results = Together("abacb", Tally, fail, Tally, Tally, Tally);
  EXPECT_EQ(Must(results[0]), (Answer{"1", false}));
  EXPECT_EQ(results[1].status(), absl::DataLossError("not now"));
  EXPECT_EQ(Must(results[2]), (Answer{"1", true}));
  EXPECT_EQ(Must(results[4]), (Answer{"3", false}));
  EXPECT_EQ(Out(), "1 2 3");
  EXPECT_EQ(Must(log_.Stats()).commits, 1);
}

TEST_F(InboxTest, HandlerThatThrowsFailsAlone) {
  const auto parse = [](Context& context) {
    EXPECT_OK(Tally(context));
    return std::to_string(std::stoi("no number"));
  };
  const auto results = Together("abb", Tally, parse, Tally);
  EXPECT_EQ(Must(results[0]), (Answer{"1", false}));
  EXPECT_ERROR(results[1], kOther, "the handler threw 'stoi'");
  EXPECT_EQ(Must(results[2]), (Answer{"2", false}));
  EXPECT_EQ(Out(), "1 2");
}

TEST_F(InboxTest, RefusedSendOrStateFailsItsOwnRequestAlone) {
  const auto astray = [](Context& context) {
    EXPECT_OK(context.Send("nowhere", {}));
    return Tally(context);
  };
  const auto huge = [](Context& context) {
    EXPECT_OK(context.Put("huge", std::string(limits::kRecordBytes, 'v')));
    return Tally(context);
  };
  const auto results = Together("abcdefb", astray, Tally, astray, huge, Tally, astray, Tally);
  for (const int i : {0, 2, 5}) EXPECT_ERROR(results[i], kUnknownTopic, "nowhere");
  EXPECT_ERROR(results[3], kTooLarge);
  EXPECT_EQ(Must(results[6]), (Answer{"1", true}));
  EXPECT_EQ(Must(Add("a")), (Answer{"3", false}));
  EXPECT_EQ(Out(), "1 2 3");
}

TEST_F(InboxTest, RidesOutAnAbortAndALostAnswer) {
  for (const Fault fault : {Fault::kTimeOut, Fault::kLoseAck, Fault::kLoseRequest}) {
    simulation_.FailNext(Call::kCommitTransaction, fault);
    EXPECT_FALSE(Must(Add(testing::PrintToString(fault))).duplicate);
  }
  EXPECT_EQ(Out(), "1 2 3");
}

TEST_F(InboxTest, AfterAnUnknownOutcomeEachWaiterIsToldToRetryAndThenHearsTheTruth) {
  for (int i = 0; i < 4; ++i) simulation_.FailNext(Call::kCommitTransaction, Fault::kLoseAck);
  for (const auto& result : Together("aab", Tally, Tally, Tally)) {
    EXPECT_ERROR(result, kOutcomeUnknown, "same key");
  }
  EXPECT_EQ(Must(inbox_->Get("tally")), "2");
  EXPECT_EQ(Must(Add("b")), (Answer{"2", true}));

  simulation_.FailNext(Call::kCommitTransaction, Fault::kKillAfter);
  EXPECT_ERROR(Add("c"), kOutcomeUnknown);
  EXPECT_ERROR(Add("c"), kClosed);
  ASSERT_OK(simulation_.Restart());
  Reopen();
  EXPECT_EQ(Must(Add("c")), (Answer{"3", true}));
}

TEST_F(InboxTest, FencedInstanceGivesNoAnswerOrRefusalThatRestsOnItsLostWork) {
  const auto picky = [](Context& context) -> absl::StatusOr<std::string> {
    return absl::FailedPreconditionError("the tally is " + *context.Get("tally"));
  };
  simulation_.FailNext(Call::kCommitTransaction, Fault::kFence);
  for (const auto& result : Together("aab", Tally, Tally, picky)) {
    EXPECT_ERROR(result, kFenced, "retry the request with the same key");
  }
  EXPECT_ERROR(inbox_->Get("tally"), kFenced);
  const auto older = std::move(inbox_);
  Reopen();
  EXPECT_EQ(Must(Add("a")), (Answer{"1", false}));
  EXPECT_ERROR(older->Handle("c", "", Tally), kFenced);
}

TEST_F(InboxTest, FencedInstanceGivesNoErrorOfItsStaleState) {
  const auto older = std::move(inbox_);
  Reopen();
  EXPECT_ERROR(older->Handle("a", "", [](Context&) { return absl::NotFoundError("no account"); }),
               kFenced);
}

TEST_F(InboxTest, InstanceThatGetsAnExpiredIdBackSeesItsSuccessorsKeys) {
  const auto older = std::move(inbox_);
  options_.remember = std::chrono::days(100);
  Reopen();
  ASSERT_OK(Add("a"));
  inbox_.reset();
  for (int i = 0; i < 3; ++i) simulation_.Advance(std::chrono::days(8));
  const absl::StatusOr<Answer> again = older->Handle("a", "", Tally);
  if (ErrorOf(again.status()) != Error::kFenced) EXPECT_EQ(Must(again), (Answer{"1", true}));
  EXPECT_EQ(Out(), "1");
}

TEST_F(InboxTest, FullDiskFailsNewRequestsAndStillAnswersRetries) {
  ASSERT_OK(Add("a"));
  simulation_.FailNext(Call::kCommitTransaction, Fault::kDiskFull);
  EXPECT_ERROR(Add("b"), kDiskFull);
  EXPECT_TRUE(log_.transactions().ListOpen().empty());
  EXPECT_TRUE(Must(Add("a")).duplicate);
  EXPECT_EQ(Must(Add("b")), (Answer{"2", false}));

  simulation_.FailNext(Call::kCommitTransaction, Fault::kDiskFull);
  for (int i = 0; i < 4; ++i) simulation_.FailNext(Call::kAbortTransaction, Fault::kLoseRequest);
  EXPECT_ERROR(Add("c"), kDiskFull);
  EXPECT_EQ(Must(Add("c")), (Answer{"3", false}));
}

TEST_F(InboxTest, RememberCountsFromTheCommitHoweverSlow) {
  options_.remember = minutes(1);
  Reopen();
  ASSERT_OK(Add("quick"));
  simulation_.Advance(minutes(1) - Duration(1));
  EXPECT_TRUE(Must(Add("quick")).duplicate);
  simulation_.Advance(Duration(1));
  EXPECT_FALSE(Must(Add("quick")).duplicate);

  const auto slow = [&](Context& context) {
    context.Now();
    simulation_.Advance(std::chrono::seconds(50));
    return Tally(context);
  };
  for (const bool restarts : {false, true}) {
    const std::string key = restarts ? "before a restart" : "slow";
    ASSERT_OK(inbox_->Handle(key, "", slow));
    if (restarts) Reopen();
    simulation_.Advance(minutes(1) - Duration(1));
    EXPECT_TRUE(Must(Add(key)).duplicate);
    simulation_.Advance(Duration(1));
    EXPECT_FALSE(Must(Add(key)).duplicate);
  }
}

TEST_F(InboxTest, TopicAndStoreLevelOff) {
  const auto storage = std::make_shared<FakeStorage>();
  options_ = {.name = "brief", .remember = minutes(10), .storage = storage};
  Reopen();
  for (int i = 0; i < 300; ++i) {
    ASSERT_OK(Add(std::to_string(i)));
    simulation_.Advance(minutes(1));
    if (i % 20 == 0) ASSERT_OK(log_.Clean());
  }
  inbox_.reset();
  EXPECT_EQ(Must(harness::ReadTable(log_, "oncelog.inbox.brief")).size(), 10U + 1);
  EXPECT_LT(Must(harness::ReadAll(log_, "oncelog.inbox.brief")).size(), 150U);
  EXPECT_EQ(storage->stores.begin()->second.size(), 2 * 10U + 2);  // And the tally and the stamp.
}

TEST_F(InboxTest, RefusesWhatIsPastALimitOrMisused) {
  EXPECT_OK(Add(std::string(limits::kIdempotencyKeyBytes, 'k')));
  EXPECT_ERROR(Add(std::string(limits::kIdempotencyKeyBytes + 1, 'k')), kTooLarge);
  EXPECT_ERROR(Add(""), kInvalidArgument, "key is empty");
  EXPECT_ERROR(inbox_->Handle("k", "", nullptr), kInvalidArgument, "handler");
  const auto answer_of = [](std::size_t size) {
    return [size](Context&) { return std::string(size, 'a'); };
  };
  EXPECT_ERROR(inbox_->Handle("k", "", answer_of(limits::kAnswerBytes + 1)), kTooLarge, "answer");
  EXPECT_OK(inbox_->Handle("k", "", answer_of(limits::kAnswerBytes)));
  EXPECT_OK(inbox_->Handle("inside", "", [&](Context& context) {
    EXPECT_ERROR(context.SetTimer("t", context.Now()), kInvalidState, "no timers");
    EXPECT_ERROR(Add("nested"), kInvalidState, "HandleAsync");
    EXPECT_EQ(Must(inbox_->Get("tally")), "1");
    return "";
  }));

  EXPECT_ERROR(Inbox::Open(log_, {}), kInvalidArgument, "name");
  EXPECT_ERROR(Inbox::Open(log_, {.name = "a b"}), kInvalidArgument);
  EXPECT_ERROR(Inbox::Open(log_, {.name = "a", .remember = {}}), kInvalidArgument, "remember");
  ASSERT_OK(log_.CreateTopic("oncelog.inbox.plain"));
  EXPECT_ERROR(Inbox::Open(log_, {.name = "plain"}), kInvalidArgument, "compacted");
}

TEST(InboxWithoutThreads, MaintainDrivesItAndAFullQueueRefusesAtOnce) {
  const auto log = Must(Log::OpenInMemory({.background_threads = false}));
  auto inbox = Must(Inbox::Open(*log, {.name = "n"}));
  std::size_t answered = 0;
  absl::Status refusal;
  const auto post = [&](const std::string& key) {
    inbox->HandleAsync(
        key, "", [](Context&) { return ""; },
        [&](const absl::StatusOr<Answer>& got) {
          answered += got.ok() ? 1 : 0;
          refusal.Update(got.status());
        });
  };
  for (const std::size_t key_bytes : {std::size_t{1}, limits::kIdempotencyKeyBytes}) {
    const std::string key(key_bytes, 'k');
    const std::size_t room = std::min(limits::kQueuedCalls, limits::kQueuedBytes / key_bytes);
    answered = 0;
    for (std::size_t i = 0; i <= room; ++i) post(key);
    EXPECT_ERROR(std::exchange(refusal, {}), kUnavailable, "retry");
    EXPECT_EQ(answered, 0U);
    ASSERT_OK(log->Maintain());
    EXPECT_EQ(answered, room);
  }
  answered = 0;
  post("before a call that waits");
  const auto consumer = Must(log->NewConsumer());
  ASSERT_OK(consumer->Assign({}));
  Records none;
  ASSERT_OK(consumer->Poll(Duration(2), none));
  EXPECT_EQ(answered, 0U);
  ASSERT_OK(inbox->Handle("waits", "", [](Context&) { return ""; }));
  post("before its end");
  inbox = Must(Inbox::Open(*log, {.name = "other"}));
  post("before the log's end");
  EXPECT_OK(log->Close());
  EXPECT_EQ(answered, 3U);
}

TEST(InboxAcrossFork, GivesClosedAndCanBeDestroyed) {
  const auto log = Must(Log::OpenInMemory());
  auto inbox = Must(Inbox::Open(*log, {.name = "n"}));
  ExpectInChild([&] {
    EXPECT_ERROR(inbox->Handle("k", "", Tally), kClosed, "fork");
    inbox.reset();
  });
}

}  // namespace
}  // namespace oncelog::test
