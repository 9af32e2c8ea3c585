// How far a program seems to have got, in cases that a real one meets only by its timing.
#include "cli/check/run/pacer.h"

#include <memory>

#include "gmock/gmock.h"
#include "oncelog/harness.h"
#include "support/status.h"

namespace oncelog::test {
namespace {

using cli::check::Pacer;

cli::check::Setup OneRecordOfInput() {
  cli::check::Setup setup;
  setup.input["in"].emplace_back("k", "v").partition = 0;
  return setup;
}

class Pacing : public testing::Test {
 protected:
  Pacing() {
    EXPECT_OK(log_->CreateTopic("in"));
    EXPECT_OK(harness::Feed(*log_, "in", setup_.input.at("in")));
    pacer_.Follow(1);
  }

  const TopicPartition in_ = {"in", 0};
  const std::unique_ptr<Log> log_ = Must(Log::OpenInMemory());
  const cli::check::Setup setup_ = OneRecordOfInput();
  Pacer pacer_{*log_, setup_, {}};
};

TEST_F(Pacing, WhatAZombieIsGivenIsNotItsSecondCopysProgress) {
  pacer_.Follow(2);

  pacer_.NoteDelivery(1, in_, 1);
  EXPECT_THAT(pacer_.Unread(), testing::IsEmpty());
  EXPECT_FALSE(pacer_.HasFetchedAll());
  EXPECT_FALSE(pacer_.has_records_in_hand());

  pacer_.NoteDelivery(2, in_, 1);
  EXPECT_TRUE(pacer_.HasFetchedAll());
  EXPECT_TRUE(pacer_.has_records_in_hand());
}

TEST_F(Pacing, SecondStageThatIsBehindKeepsTheProgramFromSeemingDone) {
  const TopicPartition between = {"between", 0};
  EXPECT_OK(log_->CreateTopic("between"));
  EXPECT_OK(harness::Feed(*log_, "between", {{"k", "1"}, {"k", "2"}}));
  EXPECT_OK(log_->ResetOffsets("first", {{in_, 1}}));
  EXPECT_OK(log_->ResetOffsets("second", {{between, 1}}));
  EXPECT_FALSE(pacer_.HasCommittedAll());

  EXPECT_OK(log_->ResetOffsets("second", {{between, 2}}));
  EXPECT_TRUE(pacer_.HasCommittedAll());
}

}  // namespace
}  // namespace oncelog::test
