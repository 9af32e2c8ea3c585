// The state machine, driven by frames alone.
#include "state/state.h"

#include "gtest/gtest.h"
#include "support/status.h"

namespace oncelog::state {
namespace {

using format::Outcome;

class StateTest : public testing::Test {
 protected:
  void SetUp() override {
    Apply(format::ReserveIds{100, true});
    Apply(test::Must(state_.topics().DecidePut("t", {.partitions = 2})));
  }

  // Also checks that a checkpoint would give the same state back.
  void Apply(const format::Event& event) {
    ASSERT_TRUE(state_.Apply(event));
    const auto parsed = State::Parse(state_.Serialize());
    ASSERT_NE(parsed, nullptr);
    EXPECT_EQ(parsed->Serialize(), state_.Serialize());
  }

  TransactionId Begin(const std::string& name) {
    const std::int64_t id = state_.ids().next();
    Apply(format::InitHolder{name, {ProducerId{id}, Epoch{id}}, Duration(1000)});
    Apply(format::Begin{TransactionId{id + 1}, ProducerId{id}});
    return TransactionId{id + 1};
  }

  bool Append(std::optional<TransactionId> transaction) {
    const Offset end = First()->end;
    return state_.Apply(format::BatchHead{
        .stream = 1, .first = end, .end = end + 1, .count = 1, .transaction = transaction});
  }

  void End(TransactionId id, Outcome outcome) { Apply(state_.DecideEnd(id, outcome, {})); }
  PartitionRef First() const { return state_.topics().Find("t", 0); }

  State state_;
};

TEST_F(StateTest, OldestOpenTransactionHoldsTheStableOffset) {
  const TransactionId older = Begin("a");
  const TransactionId newer = Begin("b");
  ASSERT_TRUE(Append(std::nullopt) && Append(older) && Append(newer));
  End(newer, Outcome::kCommitted);
  EXPECT_EQ(First()->stable(), 1);
  End(older, Outcome::kAborted);
  EXPECT_EQ(First()->stable(), 5);
  EXPECT_EQ(state_.topics().Find("t", 1)->end, 0) << "an untouched partition gets no marker";
}

TEST_F(StateTest, OffsetSetLaterWinsWhicheverCommitsFirst) {
  const TransactionId earlier = Begin("a");
  const TransactionId later = Begin("b");
  Apply(format::SetOffsets{.transaction = earlier, .group = "g", .offsets = {{1, 10}}});
  Apply(format::SetOffsets{.transaction = later, .group = "g", .offsets = {{1, 20}}});
  End(later, Outcome::kCommitted);
  EXPECT_TRUE(state_.groups().Find("g")->IsPending(1));
  End(earlier, Outcome::kCommitted);
  EXPECT_EQ(state_.groups().Find("g")->Find(1)->offset, 20);
}

TEST_F(StateTest, AbortLeavesNoOffsetOrBookmark) {
  const TransactionId id = Begin("a");
  Apply(format::SetOffsets{.transaction = id, .group = "g", .offsets = {{1, 10}}});
  Apply(format::SetBookmark{id, "b", "v"});
  End(id, Outcome::kTimedOut);
  EXPECT_TRUE(state_.groups().all().empty());
  EXPECT_TRUE(state_.bookmarks().empty());
  EXPECT_EQ(state_.transactions().OutcomeOf(id), Outcome::kTimedOut);
}

TEST_F(StateTest, NewOpeningGivesUpTheIdsThatWereLeft) {
  Begin("a");
  Apply(format::ReserveIds{200, true});
  EXPECT_EQ(state_.ids().next(), 100);
  EXPECT_FALSE(state_.ids().WasAbandoned(2));
  EXPECT_TRUE(state_.ids().WasAbandoned(3));
  EXPECT_FALSE(state_.Apply(format::OpenProducer{ProducerId{99}}));
}

TEST_F(StateTest, LargeTableDropsTheSequencesOfDeletedTopicsOnceTheyAreMany) {
  constexpr int kProducers = 4800;
  Apply(format::ReserveIds{2 * kProducers});
  for (int id = 1; id <= kProducers; ++id) {
    ASSERT_TRUE(state_.Apply(format::OpenProducer{ProducerId{id}}));
  }
  const auto use_topic = [&](int producers) {
    const StreamId stream = state_.topics().next_stream();
    ASSERT_TRUE(state_.Apply(test::Must(state_.topics().DecidePut("brief", {}))));
    for (int id = 1; id <= producers; ++id) {
      format::BatchHead batch = {.stream = stream, .first = id - 1, .end = id, .count = 1};
      batch.producer = {ProducerId{id}};
      ASSERT_TRUE(state_.Apply(batch));
    }
    ASSERT_TRUE(state_.Apply(format::DeleteTopic{"brief"}));
  };
  const StreamId first = state_.topics().next_stream();
  use_topic(1);
  EXPECT_EQ(state_.producers().Check(first, {{ProducerId{1}}}).expected, 1);
  use_topic(kProducers / 8);
  EXPECT_EQ(state_.producers().Check(first, {{ProducerId{1}}}).expected, 0);
}

TEST_F(StateTest, RefusesFramesThatCannotFollow) {
  const TransactionId id = Begin("a");
  ASSERT_TRUE(Append(id));
  Apply(format::Prepare{id});
  EXPECT_FALSE(Append(id));
  EXPECT_FALSE(Append(TransactionId{77}));
  EXPECT_FALSE(state_.Apply(format::BatchHead{.stream = 1, .first = 5, .end = 6, .count = 1}));
  EXPECT_FALSE(state_.Apply(format::Trim{1, 1}));
  EXPECT_FALSE(state_.Apply(format::DeleteTopic{"t"}));
  EXPECT_FALSE(state_.Apply(format::End{id}));
}

}  // namespace
}  // namespace oncelog::state
