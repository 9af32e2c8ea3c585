// What each fault does to a request.
#include "broker/fixture.h"

namespace oncelog::broker {
namespace {

using harness::Call;
using harness::Fault;

class Strikes : public NodeTest {
 protected:
  void FailNext(Call call, Fault fault) { node_->faults().Add(call, fault); }
  bool IsCutOff(const auto& request) {
    const auto connection = Send(request).connection;
    return connection->is_closed && connection->output.empty();
  }
};

TEST_F(Strikes, LostRequestHasNoEffectAndALostAckHasAll) {
  const auto bystander = node_->Connect();
  const WireProducer producer = Begun("a");
  FailNext(Call::kAbortTransaction, Fault::kLoseAck);
  FailNext(Call::kCommitTransaction, Fault::kLoseRequest);
  FailNext(Call::kCommitTransaction, Fault::kLoseAck);
  EXPECT_TRUE(IsCutOff(EndTxnRequest{"id", producer, true}));
  EXPECT_EQ(Stored(), "");
  EXPECT_TRUE(IsCutOff(EndTxnRequest{"id", producer, true}));
  EXPECT_EQ(Stored(), "a");
  EXPECT_EQ(End(producer), Code::kNone);
  EXPECT_EQ(node_->faults().pending(), 1);
  EXPECT_FALSE(bystander->is_closed);
}

TEST_F(Strikes, WhatWasQueuedBehindALostRequestIsLostToo) {
  FailNext(Call::kAppend, Fault::kLoseAck);
  SendBytes(Framed(Producing(BatchOf("a"))) + Framed(Producing(BatchOf("b"))));
  EXPECT_EQ(Stored(), "a");
}

TEST_F(Strikes, KillClosesEveryConnection) {
  for (const Fault fault : {Fault::kKill, Fault::kPowerCut, Fault::kKillAfter}) {
    const auto bystander = node_->Connect();
    FailNext(Call::kAppend, fault);
    EXPECT_TRUE(IsCutOff(Producing(BatchOf("a"))) && bystander->is_closed);
    EXPECT_EQ(Stored(), fault == Fault::kKillAfter ? "a" : "");
  }
}

TEST_F(Strikes, FullDiskRefusesEachKindOfCallOnce) {
  const WireProducer producer = Init();
  const auto expect = [&](Call call, Code refusal, const std::function<Code()>& ask) {
    FailNext(call, Fault::kDiskFull);
    EXPECT_EQ(ask(), refusal) << call;
    EXPECT_EQ(ask(), Code::kNone) << call;
  };
  constexpr Code kAway = Code::kCoordinatorNotAvailable;
  expect(Call::kBeginTransaction, kAway, [&] { return AddPartition(producer); });
  expect(Call::kAppend, Code::kKafkaStorageError,
         [&] { return Only(Ask(InTransaction(producer, 0, "a"))).error; });
  expect(Call::kCommitTransaction, kAway, [&] { return End(producer); });
  expect(Call::kPoll, Code::kKafkaStorageError, [&] { return Only(Ask(Fetching(0))).error; });
  expect(Call::kBeginTransaction, kAway,
         [&] { return Ask(AddOffsetsToTxnRequest{"id", producer, "g"}).error; });
  expect(Call::kCommitOffsets, kAway, [&] {
    return Only(Ask(TxnOffsetCommitRequest{"id", "g", producer, {}, {{"t", {{}}}}})).error;
  });
  expect(Call::kCommitOffsets, kAway,
         [&] { return Only(Ask(OffsetCommitRequest{"g", {}, -1, {{"t", {{}}}}})).error; });
  expect(Call::kAbortTransaction, kAway, [&] { return End(producer, false); });
  EXPECT_EQ(Stored(), "a");
}

TEST_F(Strikes, OnlyTheFirstAdditionBeginsATransaction) {
  const WireProducer producer = Begun("a");
  FailNext(Call::kBeginTransaction, Fault::kLoseRequest);
  EXPECT_EQ(AddPartition(producer, 1), Code::kNone);
}

TEST_F(Strikes, TimeoutsFencesAndRebalancesComeBeforeOrAfterTheRequest) {
  struct Case {
    Fault fault;
    bool commits;
    bool keeps_id;
    bool keeps_partitions;
  };
  for (const auto& [fault, commits, keeps_id, keeps_partitions] :
       std::vector<Case>{{Fault::kTimeOut, false, false, true},
                         {Fault::kFence, false, false, true},
                         {Fault::kSlowStart, true, false, true},
                         {Fault::kRebalance, true, true, false},
                         {Fault::kZombie, false, false, false},
                         {Fault::kStall, true, false, false}}) {
    Restart();
    const Membership member = Joined();
    const WireProducer producer = Begun("a");
    const std::string before = Stored();
    FailNext(Call::kCommitTransaction, fault);
    EXPECT_EQ(End(producer), commits ? Code::kNone : Code::kProducerFenced) << fault;
    EXPECT_EQ(Stored() != before, commits) << fault;
    EXPECT_TRUE(log_->transactions().ListOpen().empty()) << fault;
    EXPECT_EQ(AddPartition(producer) == Code::kNone, keeps_id) << fault;
    EXPECT_EQ(Heartbeat(member) == Code::kNone, keeps_partitions) << fault;
  }
}

TEST_F(Strikes, FenceSparesOtherIds) {
  const WireProducer other = Ask(InitProducerIdRequest{"other"}).producer;
  FailNext(Call::kCommitTransaction, Fault::kFence);
  EXPECT_EQ(End(Begun("x")), Code::kProducerFenced);
  EXPECT_EQ(Ask(AddOffsetsToTxnRequest{"other", other, "g"}).error, Code::kNone);
}

TEST_F(Strikes, PollIsStruckOnlyOnceItHasRecords) {
  for (const Fault fault : {Fault::kEmptyPoll, Fault::kShortPoll, Fault::kAbortedInput}) {
    FailNext(Call::kPoll, fault);
  }
  EXPECT_EQ(Shown(Only(Ask(Fetching(0)))), "");
  const auto waiting = Send(Fetching(0, true, 500));
  EXPECT_EQ(node_->faults().pending(), 3);
  Put("a b");
  Pass({});
  EXPECT_EQ(Shown(Only(waiting.answer())), "");
  EXPECT_EQ(Shown(Only(Ask(Fetching(0)))), "0:a");
  EXPECT_EQ(Shown(Only(Ask(Fetching(0)))), "0:a 1:b 4:marker");
  EXPECT_EQ(Shown(Only(Ask(Fetching(2, false)))), "2:b 3:a 4:marker");
}

}  // namespace
}  // namespace oncelog::broker
