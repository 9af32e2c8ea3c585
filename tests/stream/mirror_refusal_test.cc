// A record that a mirror's destination refuses.
#include <set>

#include "oncelog/mirror.h"
#include "support/words.h"

namespace oncelog::test {
namespace {

using harness::Feed;

constexpr int kRecords = 100;

// A hundred records for the compacted topic "t", of which those at `keyless` have no key.
void FeedSomeWithoutKeys(Log& log, const std::set<int>& keyless) {
  std::vector<harness::Message> messages;
  for (int i = 0; i < kRecords; ++i) {
    messages.emplace_back(std::to_string(i), std::to_string(i));
    if (keyless.contains(i)) messages.back().key.reset();
  }
  ASSERT_OK(Feed(log, "t", messages));
}

class MirrorRefusal : public testing::Test {
 protected:
  void SetUp() override { ASSERT_OK(to_.CreateTopic("t", {.compact = true})); }
  std::unique_ptr<Mirror> Start() { return Must(Mirror::Create(from_, to_, options_)); }
  std::size_t Arrived() { return Must(harness::ReadAll(to_, "t")).size(); }

  harness::Simulation source_{1};
  harness::Simulation destination_{2};
  Log& from_ = source_.log();
  Log& to_ = destination_.log();
  MirrorOptions options_ = {.name = "m", .delete_after_copy = true};
};

TEST_F(MirrorRefusal, StopsItsPartitionAloneAndIsNamed) {
  FeedSomeWithoutKeys(from_, {73});
  ASSERT_OK(Feed(from_, "before", Words("a b")));
  ASSERT_OK(Feed(from_, "u", Words("c d")));
  const auto mirror = Start();
  EXPECT_ERROR(mirror->RunUntilIdle(), kInvalidArgument, "at offset 73 of 't' partition 0");
  EXPECT_EQ(Arrived(), 73U);
  EXPECT_EQ(WordsIn(to_, "before"), "a b");
  EXPECT_EQ(WordsIn(to_, "u"), "c d");
  EXPECT_EQ(Must(from_.WatermarksOf({"t", 0})).start, 73);

  ASSERT_OK(Feed(from_, "u", Words("e")));
  EXPECT_ERROR(mirror->Run(), kInvalidArgument, "on_error");
  EXPECT_EQ(Arrived(), 73U);
  EXPECT_EQ(WordsIn(to_, "u"), "c d e");
}

TEST_F(MirrorRefusal, IsReportedEvenIfTheRunIsStopped) {
  FeedSomeWithoutKeys(from_, {0});
  ASSERT_OK(Feed(from_, "u", Words("a")));
  std::unique_ptr<Mirror> mirror;
  options_.on_error = [&](const StoredRecord&, const absl::Status&, Context&) {
    mirror->Stop();
    return absl::DataLossError("nowhere to put it");
  };
  mirror = Start();
  EXPECT_ERROR(mirror->Run(), kOther, "at offset 0 of 't' partition 0: nowhere to put it");
  EXPECT_EQ(Must(mirror->Positions()).at({"t", 0}), 0);
}

TEST_F(MirrorRefusal, ManyInARowDoNotDelayAStop) {
  FeedSomeWithoutKeys(from_, {10, 11, 12});
  std::unique_ptr<Mirror> mirror;
  std::vector<Offset> set_aside;
  options_.on_error = [&](const StoredRecord& record, const absl::Status&, Context&) {
    if (set_aside.empty()) mirror->Stop();
    set_aside.push_back(record.offset);
    return absl::OkStatus();
  };
  mirror = Start();
  ASSERT_OK(mirror->Run());
  EXPECT_EQ(set_aside, std::vector<Offset>{10});
  ASSERT_OK(mirror->RunUntilIdle());
  EXPECT_EQ(set_aside, (std::vector<Offset>{10, 11, 12}));
  EXPECT_EQ(Arrived(), kRecords - 3U);
}

TEST_F(MirrorRefusal, StaysAtTheSourceIfWhatOnErrorSendsIsRefusedToo) {
  FeedSomeWithoutKeys(from_, {5});
  options_.on_error = [](const StoredRecord& record, const absl::Status&, Context& context) {
    return context.Send("refused", record);
  };
  const auto mirror = Start();
  EXPECT_ERROR(mirror->RunUntilIdle(), kUnknownTopic, "at offset 5 of 't'");
  EXPECT_EQ(Must(from_.WatermarksOf({"t", 0})).start, 5);
  ASSERT_OK(to_.CreateTopic("refused"));
  ASSERT_OK(mirror->RunUntilIdle());
  EXPECT_EQ(WordsIn(to_, "refused"), "5");
  EXPECT_EQ(Arrived(), kRecords - 1U);
}

TEST_F(MirrorRefusal, IsSetAsideExactlyOnceWhereverACommitFails) {
  FeedSomeWithoutKeys(from_, {0, 41, 42, 99});
  ASSERT_OK(to_.CreateTopic("refused"));
  int calls = 0;
  options_.on_error = [&](const StoredRecord& record, const absl::Status& why, Context& context) {
    EXPECT_ERROR(why, kInvalidArgument, "key");
    constexpr harness::Fault kFaults[] = {harness::Fault::kKill, harness::Fault::kKillAfter,
                                          harness::Fault::kLoseAck};
    destination_.FailNext(harness::Call::kCommitTransaction, kFaults[calls++ % 3]);
    return context.Send("refused", record);
  };
  absl::Status status;
  while (ErrorOf(status = Start()->RunUntilIdle()) == Error::kClosed) {
    ASSERT_OK(destination_.Restart());
  }
  ASSERT_OK(status);
  EXPECT_GT(calls, 4);
  EXPECT_EQ(WordsIn(to_, "refused"), "0 41 42 99");
  EXPECT_EQ(Arrived(), kRecords - 4U);
  EXPECT_EQ(WordsIn(from_, "t"), "");
}

}  // namespace
}  // namespace oncelog::test
