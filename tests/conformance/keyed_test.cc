// Inbox, timers, joins and stores, unchanged on every backend. The examples name their own topics,
// so each runs once on a cluster.
#include <future>

#include "conformance/fixture.h"
#include "support/example_loads.h"
#include "support/fake_storage.h"

namespace oncelog::test {
namespace {

// In case an earlier run has used this cluster.
void DeleteTopics(Backend& backend, const std::vector<std::string>& topics) {
  for (const std::string& topic : topics) {
    const absl::Status deleted = backend.DeleteTopic(topic);
    if (ErrorOf(deleted) != Error::kUnknownTopic) ASSERT_OK(deleted);
  }
}

TEST_P(Conformance, PaymentsExampleAnswersEachRequestOnceAcrossTakeovers) {
  DeleteTopics(*backend_, {"debits", "credits", "oncelog.inbox.payments"});
  const auto storage = std::make_shared<FakeStorage>();
  const auto pay = [](Inbox& inbox, int count, int known) {
    for (int i = 0; i < count; ++i) {
      const Answer answer = Must(payments::Pay(inbox, std::to_string(i), TransferOf("ada", i)));
      EXPECT_TRUE(IsAnswerTo(i, answer.value) && answer.duplicate == (i < known)) << answer;
    }
  };
  pay(*Must(payments::Open(*backend_, storage)), 4, 0);
  const auto in_memory = Must(payments::Open(*backend_));
  pay(*in_memory, 8, 4);
  const auto last = Must(payments::Open(*backend_, storage));
  EXPECT_ERROR(payments::Pay(*in_memory, "8", TransferOf("ada", 8)), kFenced);
  pay(*last, 12, 8);
  const auto fail = [](Context&) { return absl::NotFoundError("not yet"); };
  EXPECT_ERROR(last->Handle("12", "", fail), kOther, "not yet");
  EXPECT_ERROR(payments::Pay(*last, "1", TransferOf("bob", 1)), kKeyReused);
  EXPECT_EQ(Must(last->Get("shop")), "10");
  EXPECT_EQ(storage->rebuilds, 0);
  ExpectPaidOnce(*backend_, {"ada"}, 12);
}

TEST_P(Conformance, OrdersExampleJoinsAndCountsAcrossARestart) {
  DeleteTopics(*backend_,
               {"customers", "orders", "orders-state", "named-orders", "orders-a-minute"});
  const OrdersLoad load(200);
  ASSERT_OK(load.Feed(*backend_));
  const auto storage = std::make_shared<FakeStorage>();
  for (int life = 0; life < 2; ++life) ASSERT_OK(orders::Run(*backend_, storage));
  load.ExpectDone(*backend_);
  EXPECT_EQ(storage->rebuilds, 0);
}

TEST_P(Conformance, InboxFailsOnlyTheRequestWhoseSendIsRefused) {
  const auto inbox = Must(Inbox::Open(*backend_, {.name = id_}));
  const std::string huge(limits::kRecordBytes + 1, 'v');
  std::vector<std::future<Error>> results;
  for (const std::string key : {"a", "huge", "b", "astray", "c"}) {
    const auto send = [&, key](Context& context) -> absl::StatusOr<std::string> {
      TRY(context.Send(topic_, key == "astray" ? 2 : 0, {.value = key == "huge" ? huge : key}));
      return key;
    };
    std::promise<Error> result;
    results.push_back(result.get_future());
    inbox->HandleAsync(key, "", send, [result = std::move(result)](const auto& answer) mutable {
      result.set_value(ErrorOf(answer.status()));
    });
  }
  EXPECT_EQ(results[1].get(), Error::kTooLarge);
  EXPECT_EQ(results[3].get(), Error::kUnknownTopic);
  for (const int i : {0, 2, 4}) EXPECT_EQ(results[i].get(), Error::kNone);
  EXPECT_EQ(Read(first_), "a b c");
}

TEST_P(Conformance, FencedInboxGivesNoErrorOfItsStaleState) {
  const auto older = Must(Inbox::Open(*backend_, {.name = id_}));
  const auto newer = Must(Inbox::Open(*backend_, {.name = id_}));
  EXPECT_ERROR(older->Handle("a", "", [](Context&) { return absl::NotFoundError(""); }), kFenced);
}

TEST_P(Conformance, StoreOfAReplacedTopicIsRebuilt) {
  const InboxOptions options = {.name = id_, .storage = std::make_shared<FakeStorage>()};
  const auto handle = [&](const InboxOptions& with, const char* key) {
    const auto inbox = Must(Inbox::Open(*backend_, with));
    return Must(inbox->Handle(key, "", [](Context&) { return "done"; })).duplicate;
  };
  EXPECT_FALSE(handle(options, "old"));
  ASSERT_OK(backend_->DeleteTopic("oncelog.inbox." + id_));
  EXPECT_FALSE(handle({.name = id_}, "new"));
  EXPECT_TRUE(handle(options, "new"));
  EXPECT_FALSE(handle(options, "old"));
}

TEST_P(Conformance, TimerOfAnEarlierInstanceFiresOnceInAnIdlePartition) {
  const std::string output = NewTopic();
  std::unique_ptr<Processor> processor;
  ProcessorOptions options = {
      .group = group_, .transactional_id = id_, .inputs = {topic_}, .state_topic = Unique("state")};
  const auto set = [](const StoredRecord& record, Context& context) {
    return context.SetTimer(*record.value, context.Now() + Duration(200));
  };
  options.on_timer = [](auto, auto, Context&) { return absl::CancelledError("not in this life"); };
  Put(first_, "a");
  EXPECT_ERROR(Must(Processor::Create(*backend_, options, set))->Run(), kOther, "not in this life");
  options.on_timer = [&](std::string_view name, Timestamp, Context& context) {
    processor->Stop();
    return context.Send(output, {.value = name});
  };
  processor = Must(Processor::Create(*backend_, options, set));
  ASSERT_OK(processor->Run());
  ASSERT_OK(processor->RunUntilIdle());
  EXPECT_EQ(Read({output, 0}), "a");
  ExpectCommitted({{first_, 1}, {second_, 0}});
}

}  // namespace
}  // namespace oncelog::test
