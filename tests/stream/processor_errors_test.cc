// Which errors a Processor blames on a record, and which stop its run.
#include "stream/processor_fixture.h"

namespace oncelog::test {
namespace {

TEST_F(ProcessorTest, StopsAtAFailedRecordWithAllBeforeItCommitted) {
  Give("a a bad a");
  bool mended = false;
  const auto processor = Start([&](const StoredRecord& record, Context& context) {
    return mended && record.value == "bad" ? absl::OkStatus() : Count(record, context);
  });
  for (int run = 0; run < 2; ++run) {
    const absl::Status status = processor->RunUntilIdle();
    EXPECT_EQ(status, absl::DataLossError("at offset 2 of 'in' partition 0: a bad record"));
    EXPECT_EQ(Out(), "a1 a2");
    EXPECT_EQ(Committed(), 2);
    EXPECT_TRUE(log_.transactions().ListOpen().empty());
  }
  mended = true;
  ASSERT_OK(processor->RunUntilIdle());
  EXPECT_EQ(Out(), "a1 a2 a3");
}

TEST_F(ProcessorTest, HandlersErrorIsNotTakenForAnOutage) {
  Give("a");
  const auto fail = [](const StoredRecord&, Context&) {
    return MakeError(Error::kUnavailable, "theirs");
  };
  EXPECT_ERROR(Start(fail)->RunUntilIdle(), kUnavailable, "theirs");
}

TEST_F(ProcessorTest, OnErrorGetsPoisonAndRefusedRecordsWithoutTheirEffects) {
  std::vector<Error> errors;
  options_.on_error = [&](const StoredRecord& record, const absl::Status& why, Context& context) {
    errors.push_back(ErrorOf(why));
    return DeadLetter(record, why, context);
  };
  Give("a bad a b keyless a");
  ASSERT_OK(Start()->RunUntilIdle());
  EXPECT_EQ(Out(), "a1 a2 b1 a3");
  EXPECT_EQ(WordsIn(log_, "dead"), "bad keyless");
  EXPECT_EQ(errors.front(), Error::kOther);
  EXPECT_EQ(errors.back(), Error::kInvalidArgument);
}

TEST_F(ProcessorTest, RefusedRecordKeepsTheBlameAcrossAnAbort) {
  int handled = 0;
  options_.on_error = DeadLetter;
  Give("keyless");
  simulation_.FailNext(Call::kCommitTransaction, Fault::kTimeOut);
  const auto processor = Start([&](const StoredRecord& record, Context& context) {
    ++handled;
    return Count(record, context);
  });
  ASSERT_OK(processor->RunUntilIdle());
  EXPECT_EQ(WordsIn(log_, "dead"), "keyless");
  EXPECT_EQ(handled, 1);
}

TEST_F(ProcessorTest, StopsWhereOnErrorIsRefusedToo) {
  options_.on_error = DeadLetter;
  ASSERT_OK(log_.DeleteTopic("dead"));
  Give("a b keyless a");
  const auto processor = Start();
  EXPECT_ERROR(processor->RunUntilIdle(), kUnknownTopic, "at offset 2 of 'in'");
  EXPECT_EQ(Out(), "a1 b1");
  ASSERT_OK(log_.CreateTopic("dead"));
  ASSERT_OK(processor->RunUntilIdle());
  EXPECT_EQ(Out(), "a1 b1 a2");
  EXPECT_EQ(WordsIn(log_, "dead"), "keyless");
}

TEST_F(ProcessorTest, HandlersErrorStopsTheRunUnlessItMayBeTheRecordsFault) {
  options_.on_error = DeadLetter;
  Error error = Error::kNone;
  const auto processor =
      Start([&](const StoredRecord&, Context&) { return MakeError(error, "x"); });
  Give("a");
  for (const Error stopper : {Error::kUnknownTopic, Error::kUnavailable, Error::kIo,
                              Error::kInvalidState, Error::kTransactionAborted}) {
    error = stopper;
    EXPECT_EQ(ErrorOf(processor->RunUntilIdle()), stopper);
  }
  EXPECT_EQ(WordsIn(log_, "dead"), "");
  error = Error::kTooLarge;
  ASSERT_OK(processor->RunUntilIdle());
  EXPECT_EQ(WordsIn(log_, "dead"), "a");
}

TEST_F(ProcessorTest, MissingStateTopicOptionIsNoRecordsFault) {
  options_.on_error = DeadLetter;
  options_.state_topic = "";
  Give("a");
  const auto reword = [](const StoredRecord& record, Context& context) {
    return Count(record, context).ok() ? absl::OkStatus() : absl::InternalError("cannot count");
  };
  EXPECT_ERROR(Start(reword)->RunUntilIdle(), kInvalidState, "state_topic");
  EXPECT_EQ(WordsIn(log_, "dead"), "");
}

TEST_F(ProcessorTest, ReportsAFullLogAndBlamesNoRecordForIt) {
  Give("a");
  options_.on_error = DeadLetter;
  ASSERT_OK(simulation_.Restart({.segment_bytes = 64 << 10, .max_bytes = 64 << 10}));
  const auto flood = [](const StoredRecord&, Context& context) {
    for (int i = 0; i < 4; ++i) {
      RETURN_IF_ERROR(context.Send("out", {.value = std::string(70'000, 'v')}));
    }
    return absl::OkStatus();
  };
  EXPECT_ERROR(Start(flood)->RunUntilIdle(), kDiskFull);
  EXPECT_EQ(WordsIn(log_, "dead"), "");
  EXPECT_EQ(Committed(), 0);
}

TEST_F(ProcessorTest, ReportsAFailedDiskEachTime) {
  Give("a");
  const auto processor = Start();
  simulation_.FailNext(Call::kCommitTransaction, Fault::kDiskError);
  EXPECT_ERROR(processor->RunUntilIdle(), kIo);
  EXPECT_ERROR(processor->RunUntilIdle(), kIo);
}

}  // namespace
}  // namespace oncelog::test
