// How a Processor starts, polls, sends and stops.
#include "oncelog/processor.h"

#include "stream/processor_fixture.h"

namespace oncelog::test {
namespace {

TEST_F(ProcessorTest, CopiesWhatTheHandlerSends) {
  Give("a");
  const std::string large(5000, 'v');
  const auto handler = [&](const StoredRecord&, Context& context) {
    std::string bytes = large;
    const std::vector<Header> headers = {{"h", bytes}, {"null"}};
    RETURN_IF_ERROR(context.Send("out", 0, {bytes, std::nullopt, headers, Timestamp(Duration(7))}));
    bytes.assign(bytes.size(), '?');
    return context.Send("out", {.key = ""});
  };
  ASSERT_OK(Start(handler)->RunUntilIdle());
  std::vector<harness::Message> wanted = {{large, std::nullopt}, {"", ""}};
  wanted[0].headers = {{"h", large}, {"null", std::nullopt}};
  const auto sent = Must(harness::ReadAll(log_, "out"));
  ASSERT_EQ(sent, wanted);
  EXPECT_EQ(sent[0].timestamp, Timestamp(Duration(7)));
}

TEST_F(ProcessorTest, NewInstanceFencesTheOld) {
  const auto old = Start();
  const auto fresh = Start();
  Give("a");
  EXPECT_ERROR(old->RunUntilIdle(), kFenced);
  ASSERT_OK(fresh->RunUntilIdle());
  EXPECT_EQ(Out(), "a1");
}

TEST_F(ProcessorTest, SkipsAbortedInputAndWaitsOnlySoLongForAnOpenTransaction) {
  const auto producer = Must(log_.NewProducer({.transactional_id = "source"}));
  ASSERT_OK(producer->InitTransactions());
  const auto send = [&](const char* word) {
    ASSERT_OK(producer->BeginTransaction());
    ASSERT_OK(producer->Send("in", {.value = word}));
    ASSERT_OK(producer->Flush());
  };
  send("aborted");
  ASSERT_OK(producer->AbortTransaction());
  send("a");
  const auto processor = Start();
  ASSERT_OK(processor->RunUntilIdle());
  EXPECT_EQ(Out(), "");
  ASSERT_OK(producer->CommitTransaction());
  ASSERT_OK(processor->RunUntilIdle());
  EXPECT_EQ(Out(), "a1");
  EXPECT_EQ(Committed(), Must(log_.WatermarksOf({"in", 0})).end);
}

TEST_F(ProcessorTest, SlowHandlerGetsSmallerTransactions) {
  std::chrono::seconds time_a_record(25);
  const auto processor = Start([&](const StoredRecord& record, Context& context) {
    simulation_.Advance(time_a_record);
    return Count(record, context);
  });
  Give("a a a a a a");
  ASSERT_OK(processor->RunUntilIdle());
  EXPECT_EQ(Out(), "a1 a2 a3 a4 a5 a6");
  time_a_record *= 3;
  Give("a");
  EXPECT_ERROR(processor->RunUntilIdle(), kTransactionAborted, "raise the timeouts");
}

TEST_F(ProcessorTest, StopEndsOneRunAfterThePolledRecords) {
  options_.max_records_per_transaction = 2;
  Give("a b c");
  std::unique_ptr<Processor> processor = Start([&](const StoredRecord& record, Context& context) {
    if (record.value == "a") processor->Stop();
    return Count(record, context);
  });
  ASSERT_OK(processor->Run());
  EXPECT_EQ(Out(), "a1 b1");
  ASSERT_OK(processor->RunUntilIdle());
  EXPECT_EQ(Out(), "a1 b1 c1");
}

TEST_F(ProcessorTest, RefusesOptionsThatCannotWork) {
  const auto refusal = [&](void (*change)(ProcessorOptions&)) {
    ProcessorOptions options = options_;
    change(options);
    return Processor::Create(log_, options, Count).status();
  };
  EXPECT_ERROR(refusal([](auto& o) { o.group = ""; }), kInvalidArgument, "group");
  EXPECT_ERROR(refusal([](auto& o) { o.transactional_id = ""; }), kInvalidArgument, "id");
  EXPECT_ERROR(refusal([](auto& o) { o.inputs = {}; }), kInvalidArgument, "inputs");
  EXPECT_ERROR(refusal([](auto& o) { o.inputs = {"no"}; }), kUnknownTopic, "'no'");
  EXPECT_ERROR(refusal([](auto& o) { o.state_topic = "in"; }), kInvalidArgument, "its inputs");
  EXPECT_ERROR(refusal([](auto& o) { o.state_topic = "out"; }), kInvalidArgument, "compacted");
  EXPECT_ERROR(refusal([](auto& o) { o.max_records_per_transaction = 0; }), kInvalidArgument);
  EXPECT_ERROR(Processor::Create(log_, options_, nullptr), kInvalidArgument, "handler");
  options_.state_topic = "";
  Give("a");
  EXPECT_ERROR(Start()->RunUntilIdle(), kInvalidState, "state_topic");
}

}  // namespace
}  // namespace oncelog::test
