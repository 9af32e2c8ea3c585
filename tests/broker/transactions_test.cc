// The transaction coordinator, and offsets inside and outside transactions.
#include "broker/fixture.h"
#include "embedded/log_access.h"

namespace oncelog::broker {
namespace {

class Transactions : public NodeTest {
 protected:
  InitProducerIdResponse Renew(WireProducer claimed) {
    return Ask(InitProducerIdRequest{.transactional_id = "id", .producer = claimed});
  }

  Code Produce(WireProducer producer, int sequence, const std::string& words) {
    return Only(Ask(InTransaction(producer, sequence, words))).error;
  }

  // Whatever it tries, nothing is committed.
  void ExpectFenced(WireProducer producer) {
    const std::string before = Stored();
    EXPECT_EQ(AddPartition(producer), Code::kProducerFenced);
    EXPECT_EQ(Produce(producer, 1, "rest"), Code::kInvalidProducerEpoch);
    EXPECT_EQ(Ask(AddOffsetsToTxnRequest{"id", producer, "g"}).error, Code::kProducerFenced);
    EXPECT_EQ(End(producer), Code::kProducerFenced);
    EXPECT_EQ(End(producer, false), Code::kProducerFenced);
    EXPECT_EQ(Ask(EndTxnRequest{"id", producer, true}, 1).error, Code::kInvalidProducerEpoch);
    EXPECT_EQ(Stored(), before);
  }

  Code SendOffset(WireProducer producer, Offset offset, const Membership& member = {},
                  NullableString metadata = {}) {
    EXPECT_EQ(Ask(AddOffsetsToTxnRequest{"id", producer, "g"}).error, Code::kNone);
    return Only(Ask(TxnOffsetCommitRequest{
                    "id", "g", producer, member, {{"t", {{0, offset, -1, metadata}}}}}))
        .error;
  }

  Code Commit(Offset offset, const Membership& member = {}, NullableString metadata = {}) {
    return Only(Ask(OffsetCommitRequest{"g", member, -1, {{"t", {{0, offset, -1, metadata}}}}}))
        .error;
  }

  OffsetFetchResponse::Partition Committed(bool require_stable = true, int partition = 0) {
    return Only(Ask(OffsetFetchRequest{"g", {{{"t", {partition}}}}, require_stable}));
  }
};

TEST_F(Transactions, AreTheLogsOwnAndSequencesSpanThem) {
  const WireProducer producer = Begun("a b");
  EXPECT_EQ(log_->transactions().ListOpen().at(0).transactional_id, "id");
  EXPECT_EQ(End(producer), Code::kNone);
  ASSERT_EQ(AddPartition(producer), Code::kNone);
  EXPECT_EQ(Produce(producer, 2, "x"), Code::kNone);
  EXPECT_EQ(End(producer, false), Code::kNone);
  ASSERT_EQ(AddPartition(producer), Code::kNone);
  EXPECT_EQ(Only(Ask(InTransaction(producer, 0, "a b"))).base_offset, 0);  // A late retry.
  EXPECT_EQ(Produce(producer, 4, "gap"), Code::kOutOfOrderSequenceNumber);
  for (int i = 0; i < 2; ++i) EXPECT_EQ(Only(Ask(InTransaction(producer, 3, "c"))).base_offset, 5);
  EXPECT_EQ(End(producer), Code::kNone);
  EXPECT_EQ(Stored(), "a b c");
}

TEST_F(Transactions, RepeatedEndGivesTheLastOutcome) {
  EXPECT_EQ(End(Init()), Code::kInvalidTxnState);
  for (const bool commit : {true, false}) {
    const WireProducer producer = Begun("a");
    EXPECT_EQ(End(producer, commit), Code::kNone);
    EXPECT_EQ(End(producer, commit), Code::kNone);
    EXPECT_EQ(End(producer, !commit), Code::kInvalidTxnState);
  }
  EXPECT_EQ(Stored(), "a");
}

TEST_F(Transactions, TakeOnlyWhatWasAdded) {
  const WireProducer producer = Init();
  EXPECT_EQ(Produce(producer, 0, "x"), Code::kInvalidTxnState);
  const auto results =
      Ask(AddPartitionsToTxnRequest{"id", producer, {{"t", {0, 2}}}}).topics.at(0).partitions;
  EXPECT_EQ(results.at(0).error, Code::kOperationNotAttempted);
  EXPECT_EQ(results.at(1).error, Code::kUnknownTopicOrPartition);
  ASSERT_EQ(AddPartition(producer, 1), Code::kNone);
  EXPECT_EQ(Produce(producer, 0, "x"), Code::kInvalidTxnState);
  EXPECT_EQ(Only(Ask(TxnOffsetCommitRequest{"id", "g", producer, {}, {{"t", {{}}}}})).error,
            Code::kInvalidTxnState);
  EXPECT_EQ(AddPartition({producer.id + 1, 0}), Code::kInvalidProducerIdMapping);
  EXPECT_EQ(Stored(Isolation::kReadUncommitted), "");
}

// If it kept its epoch, its next request would begin a transaction for the rest of its work.
TEST_F(Transactions, TimeoutRaisesTheEpoch) {
  const WireProducer producer = Begun("first");
  ASSERT_OK(internal::LogAccess::TimeOutTransactions(*log_));
  ExpectFenced(producer);
  EXPECT_THAT(told_, testing::HasSubstr("the log has aborted its transaction"));
  const WireProducer renewed = Renew(producer).producer;
  ASSERT_EQ(AddPartition(renewed), Code::kNone);
  EXPECT_EQ(Produce(renewed, 0, "again"), Code::kNone);
  EXPECT_EQ(End(renewed), Code::kNone);
  EXPECT_EQ(Stored(), "again");
}

TEST_F(Transactions, TimeoutIsTheClientsAndAtMostFifteenMinutes) {
  for (const int timeout_ms : {0, -1, 900'001}) {
    EXPECT_EQ(Ask(InitProducerIdRequest{"id", timeout_ms}).error, Code::kInvalidTransactionTimeout);
  }
  const WireProducer producer = Init(1);
  ASSERT_EQ(AddPartition(producer), Code::kNone);
  EXPECT_TRUE(test::Eventually([&] { return AddPartition(producer) != Code::kNone; }));
  ExpectFenced(producer);
}

TEST_F(Transactions, AbortByDeletingATopicRaisesTheEpochToo) {
  ASSERT_OK(log_->CreateTopic("other"));
  const WireProducer producer = Begun("first");
  ASSERT_OK(log_->DeleteTopic("t"));
  ASSERT_OK(log_->CreateTopic("t"));
  ExpectFenced(producer);
}

TEST_F(Transactions, ZombieThatAsksForANewEpochCannotFenceItsSuccessor) {
  const WireProducer zombie = Begun("x");
  const WireProducer successor = Begun("a");
  ExpectFenced(zombie);
  EXPECT_EQ(Renew(zombie).error, Code::kProducerFenced);
  EXPECT_EQ(End(successor), Code::kNone);
  EXPECT_EQ(Stored(), "a");
}

TEST_F(Transactions, NorCanItFenceOneThatTookItsIdThroughTheLog) {
  const WireProducer zombie = Begun("x");
  const ProducerIdentity successor = Must(log_->transactions().Init("id"));
  EXPECT_EQ(Renew(zombie).error, Code::kProducerFenced);
  ExpectFenced(zombie);
  Restart();
  EXPECT_EQ(Renew(zombie).error, Code::kProducerFenced);
  EXPECT_OK(log_->transactions().Begin(successor));
}

TEST_F(Transactions, HolderGetsANewEpochAndTheSameAgainIfItMissedTheAnswer) {
  const WireProducer old = Begun("x");
  const WireProducer renewed = Renew(old).producer;
  EXPECT_EQ(renewed, (WireProducer{old.id, static_cast<std::int16_t>(old.epoch + 1)}));
  EXPECT_EQ(Renew(old).producer, renewed);
  ASSERT_EQ(AddPartition(renewed), Code::kNone);
  EXPECT_EQ(Produce(renewed, 0, "a"), Code::kNone);
  EXPECT_EQ(End(renewed), Code::kNone);
  EXPECT_EQ(Stored(), "a");
  Init();
  EXPECT_EQ(Renew(old).error, Code::kProducerFenced);
}

TEST_F(Transactions, EpochsThatRunOutGiveANewId) {
  WireProducer last = Init();
  while (last.epoch < INT16_MAX - 1) last = Init();
  const WireProducer fresh = Begun("a");
  EXPECT_TRUE(fresh.id != last.id && fresh.epoch == 0);
  EXPECT_EQ(End(last, false), Code::kInvalidProducerIdMapping);
  EXPECT_EQ(Renew(last).error, Code::kProducerFenced);
  EXPECT_EQ(End(fresh), Code::kNone);
}

TEST_F(Transactions, EndWithTheBroker) {
  Begun("x");
  Put("a");
  node_.reset();
  EXPECT_EQ(Stored(), "a");
}

TEST_F(Transactions, PendingOffsetMakesOnlyItsPartitionUnstable) {
  ASSERT_OK(log_->ResetOffsets("g", {{{"t", 0}, 0}, {{"t", 1}, 0}}));
  const WireProducer producer = Init();
  ASSERT_EQ(SendOffset(producer, 5), Code::kNone);
  EXPECT_EQ(Committed().error, Code::kUnstableOffsetCommit);
  EXPECT_EQ(Committed(false).offset, 0);
  EXPECT_EQ(Committed(true, 1).offset, 0);
  EXPECT_EQ(Ask(OffsetFetchRequest{"g", std::nullopt, true}).topics.at(0).partitions.size(), 2U);
  ASSERT_EQ(End(producer), Code::kNone);
  EXPECT_EQ(Committed().offset, 5);
  ASSERT_EQ(SendOffset(producer, 9), Code::kNone);
  ASSERT_OK(internal::LogAccess::TimeOutTransactions(*log_));
  EXPECT_EQ(Committed().offset, 5);
}

TEST_F(Transactions, MetadataCommitsAndAbortsWithItsOffset) {
  const WireProducer producer = Init();
  for (const bool commit : {true, false}) {
    ASSERT_EQ(SendOffset(producer, 1, {}, commit ? "kept" : "aborted"), Code::kNone);
    ASSERT_EQ(End(producer, commit), Code::kNone);
    EXPECT_EQ(Committed().metadata, "kept");
  }
  Restart();
  EXPECT_EQ(Committed().metadata, "kept");
  ASSERT_EQ(Commit(1), Code::kNone);
  EXPECT_EQ(Committed().metadata, "");
  EXPECT_EQ(Commit(2, {}, std::string(4097, 'x')), Code::kOffsetMetadataTooLarge);
  EXPECT_EQ(Committed().offset, 1);
}

TEST_F(Transactions, MetadataGoesWithItsOffsetGroupOrTopic) {
  ASSERT_EQ(Commit(1), Code::kNone);
  EXPECT_THAT(Must(log_->ListBookmarks()), testing::IsEmpty());
  ASSERT_EQ(Commit(1, {}, "note"), Code::kNone);
  ASSERT_OK(log_->ResetOffsets("g", {{{"t", 0}, 0}}));
  EXPECT_EQ(Committed().metadata, "");
  EXPECT_EQ(Ask(DeleteGroupsRequest{{"g"}}).groups.at(0).error, Code::kNone);
  EXPECT_THAT(Must(log_->ListBookmarks()), testing::IsEmpty());
  ASSERT_EQ(Commit(1, {}, "note"), Code::kNone);
  EXPECT_EQ(Ask(DeleteTopicsRequest{{"t"}}).topics.at(0).error, Code::kNone);
  EXPECT_THAT(Must(log_->ListBookmarks()), testing::IsEmpty());
}

TEST_F(Transactions, OffsetThatWasSetLaterWinsWhicheverCommitsFirst) {
  const WireProducer producer = Init();
  ASSERT_EQ(SendOffset(producer, 10, {}, "earlier"), Code::kNone);
  ASSERT_EQ(Commit(4, {}, "between"), Code::kNone);
  ASSERT_EQ(Commit(5, {}, "later"), Code::kNone);
  ASSERT_EQ(End(producer), Code::kNone);
  EXPECT_EQ(Committed().offset, 5);
  EXPECT_EQ(Committed().metadata, "later");
}

TEST_F(Transactions, GroupWhoseNameFitsNoBookmarkCommitsNothing) {
  const std::string group(4090, 'g');
  EXPECT_EQ(Only(Ask(OffsetCommitRequest{group, {}, -1, {{"t", {{0, 1, -1, "note"}}}}})).error,
            Code::kInvalidGroupId);
  EXPECT_THAT(Must(log_->ListGroups()), testing::IsEmpty());
}

TEST_F(Transactions, OffsetsOfAStaleMemberAreRefused) {
  const WireProducer producer = Init();
  const Membership old = Joined("instance");
  const Membership member = Joined("instance");
  const Membership behind = {member.generation - 1, member.id};
  const Membership stranger = {member.generation, "stranger"};
  EXPECT_EQ(SendOffset(producer, 1, old), Code::kFencedInstanceId);
  EXPECT_EQ(SendOffset(producer, 1, {.instance_id = "instance"}), Code::kFencedInstanceId);
  EXPECT_EQ(SendOffset(producer, 1, behind), Code::kIllegalGeneration);
  EXPECT_EQ(SendOffset(producer, 1, stranger), Code::kUnknownMemberId);
  EXPECT_EQ(Commit(1, old), Code::kFencedInstanceId);
  EXPECT_EQ(Commit(1, behind), Code::kIllegalGeneration);
  EXPECT_EQ(Commit(1), Code::kUnknownMemberId);
  EXPECT_EQ(Committed().offset, -1);
  EXPECT_EQ(Commit(2, member), Code::kNone);
  EXPECT_EQ(SendOffset(producer, 3, member), Code::kNone);
  EXPECT_EQ(SendOffset(producer, 4), Code::kNone);  // It names nobody.
}

}  // namespace
}  // namespace oncelog::broker
