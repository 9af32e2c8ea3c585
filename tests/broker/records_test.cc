// Produce without transactions, Fetch, ListOffsets and DeleteRecords.
#include <poll.h>

#include "broker/fixture.h"

namespace oncelog::broker {
namespace {

class Partitions : public NodeTest {
 protected:
  WireProducer NewProducer() { return Ask(InitProducerIdRequest()).producer; }

  ProduceResponse::Partition Produce(WireProducer producer, int sequence,
                                     const std::string& words) {
    return Only(Ask(Producing(BatchOf(words, {.producer = producer, .base_sequence = sequence}))));
  }

  ListOffsetsResponse::Partition Find(std::int64_t time, bool read_committed = true) {
    return Only(
        Ask(ListOffsetsRequest{.read_committed = read_committed, .topics = {{"t", {{0, time}}}}}));
  }

  void Replace() {
    ASSERT_OK(log_->DeleteTopic("t"));
    ASSERT_OK(log_->CreateTopic("t"));
  }
};

TEST_F(Partitions, RetryIsFoundByTheLogAndGetsItsFirstOffset) {
  const WireProducer producer = NewProducer();
  EXPECT_EQ(Produce(producer, 0, "a b").base_offset, 0);
  EXPECT_EQ(Produce(producer, 2, "c").base_offset, 2);
  EXPECT_EQ(Produce(producer, 0, "a b").base_offset, 0);
  EXPECT_EQ(Produce(producer, 3, "d").base_offset, 3);
  EXPECT_EQ(Stored(), "a b c d");
  EXPECT_EQ(Must(log_->ListProducers()).at(0).next_sequences.at({"t", 0}), 4);
}

TEST_F(Partitions, GapsAndRetriesOlderThanFiveBatchesAreOutOfOrder) {
  const WireProducer producer = NewProducer();
  EXPECT_EQ(Produce(producer, 1, "x").error, Code::kOutOfOrderSequenceNumber);
  EXPECT_EQ(Produce(producer, INT32_MAX, "x").error, Code::kOutOfOrderSequenceNumber);
  for (int i = 0; i < 6; ++i) EXPECT_EQ(Produce(producer, i, "a").error, Code::kNone);
  EXPECT_EQ(Produce(producer, 0, "a").error, Code::kOutOfOrderSequenceNumber);
  EXPECT_EQ(Produce(producer, 7, "x").error, Code::kOutOfOrderSequenceNumber);
  EXPECT_EQ(Stored(), "a a a a a a");
}

TEST_F(Partitions, ClientRaisesItsOwnEpochAndStartsAgainAtZero) {
  const WireProducer old = NewProducer();
  EXPECT_EQ(Produce(old, 0, "a").error, Code::kNone);
  EXPECT_EQ(Produce({old.id, 1}, 0, "b").error, Code::kNone);
  EXPECT_EQ(Produce(old, 1, "x").error, Code::kInvalidProducerEpoch);
  EXPECT_EQ(Stored(), "a b");
  EXPECT_EQ(Must(log_->ListProducers()).size(), 1U);
}

TEST_F(Partitions, SequenceGoesOnInAReplacedTopicAndWraps) {
  const WireProducer producer = NewProducer();
  EXPECT_EQ(Produce(producer, 0, "gone").error, Code::kNone);
  Replace();
  EXPECT_EQ(Produce(producer, INT32_MAX - 1, "a b c").base_offset, 0);
  EXPECT_EQ(Produce(producer, 1, "d").base_offset, 3);
  EXPECT_EQ(Produce(producer, INT32_MAX - 1, "a b c").base_offset, 0);
  EXPECT_EQ(Stored(), "a b c d");
}

TEST_F(Partitions, RetryIsStillFoundByTheNextBrokerOnTheLog) {
  const WireProducer producer = NewProducer();
  EXPECT_EQ(Produce(producer, 0, "a").error, Code::kNone);
  Restart();
  EXPECT_EQ(Produce(producer, 0, "a").base_offset, 0);
  EXPECT_EQ(Produce(producer, 1, "b").base_offset, 1);
  EXPECT_EQ(Stored(), "a b");
}

TEST_F(Partitions, ProducerOfAnotherLogPassesForNoneOfThisOne) {
  const WireProducer old = NewProducer();
  Restart();
  const WireProducer fresh = NewProducer();
  for (int i = 0; i < 3; ++i) EXPECT_EQ(Produce(fresh, i, "a").error, Code::kNone);
  const ProduceResponse::Partition refused = Produce(old, 2, "a");
  EXPECT_EQ(refused.error, Code::kUnknownProducerId);
  EXPECT_EQ(refused.log_start_offset, 0);  // Without it, Java would retry for ever.
  EXPECT_EQ(Produce({old.id, 1}, 0, "b").base_offset, 3);
}

TEST_F(Partitions, WithoutAcksThereIsNoAnswerAndAnErrorClosesTheConnection) {
  ProduceRequest request = Producing(BatchOf("a"));
  request.acks = 0;
  const auto connection = SendBytes(Framed(request) + Framed(request));
  EXPECT_TRUE(connection->output.empty() && !connection->is_closed);
  EXPECT_EQ(Stored(), "a a");
  request.topics[0].name = "missing";
  EXPECT_TRUE(Send(request).connection->is_closed);
  request.acks = 2;
  EXPECT_EQ(Only(Ask(request)).error, Code::kInvalidRequiredAcks);
}

TEST_F(Partitions, FetchLeavesOutWhatIsAbortedAndEndsAGapWithAMarker) {
  Put("a");
  const WireProducer producer = Begun("x y");
  const FetchResponse::Partition held = Only(Ask(Fetching(0)));
  EXPECT_EQ(Shown(held), "0:a");
  EXPECT_EQ(std::pair(held.last_stable_offset, held.high_watermark), std::pair(1L, 3L));
  EXPECT_EQ(Shown(Only(Ask(Fetching(2)))), "");
  EXPECT_EQ(Shown(Only(Ask(Fetching(0, false)))), "0:a 1:x 2:y");
  ASSERT_EQ(End(producer, false), Code::kNone);
  EXPECT_EQ(Shown(Only(Ask(Fetching(0)))), "0:a 3:marker");
  EXPECT_EQ(Shown(Only(Ask(Fetching(2)))), "3:marker");
  EXPECT_EQ(Shown(Only(Ask(Fetching(0, false)))), "0:a 1:x 2:y 3:marker");
  Put("b");
  EXPECT_EQ(Shown(Only(Ask(Fetching(0)))), "0:a 4:b");
}

TEST_F(Partitions, FetchKeepsToItsLimitsButAlwaysGivesOneRecord) {
  Put("a b c");
  ASSERT_OK(log_->Append({"t", 1}, {{.value = "d"}}));
  FetchRequest request = {.topics = {{"t", {{.index = 0, .max_bytes = 1}, {.index = 1}}}}};
  const auto both = [&] {
    const auto partitions = Ask(request).topics.at(0).partitions;
    return Shown(partitions.at(0)) + "|" + Shown(partitions.at(1));
  };
  EXPECT_EQ(both(), "0:a|0:d");
  request.max_bytes = 1;
  request.min_bytes = request.max_wait_ms = 1000;  // No wait could bring that many.
  EXPECT_EQ(both(), "0:a|");
}

TEST_F(Partitions, FetchGoesOnPastOneReadOfTheLog) {
  const std::vector<Record> many(1200, {.value = "v"});
  ASSERT_OK(log_->Append({"t", 0}, many));
  EXPECT_THAT(Shown(Only(Ask(Fetching(0)))), testing::EndsWith("1198:v 1199:v"));
}

TEST_F(Partitions, FetchWaitsUntilTheLogIsWrittenToOrItsTimeIsUp) {
  pollfd ready = {Must(readiness_.Open()), POLLIN, 0};
  const auto woken = Send(Fetching(0, true, 500));
  EXPECT_EQ(Pass(Duration(100)), Duration(400));
  ASSERT_OK(log_->Append({"t", 1}, {{.value = "elsewhere"}}));
  EXPECT_EQ(poll(&ready, 1, 0), 0);
  Put("a");
  EXPECT_EQ(poll(&ready, 1, 0), 1);
  Pass({});
  EXPECT_EQ(Shown(Only(woken.answer())), "0:a");

  FetchRequest greedy = Fetching(0, true, 500);
  greedy.min_bytes = 1000;
  const auto expired = Send(greedy);
  Pass(Duration(499));
  EXPECT_TRUE(expired.waits());
  Pass(Duration(1));
  EXPECT_EQ(Shown(Only(expired.answer())), "0:a");
}

TEST_F(Partitions, FetchThatATransactionHoldsBackIsWokenByItsCommit) {
  const auto fetch = Send(Fetching(0, true, 500));
  const WireProducer producer = Begun("a");
  EXPECT_TRUE(fetch.waits());
  ASSERT_EQ(End(producer), Code::kNone);
  EXPECT_EQ(Shown(Only(fetch.answer())), "0:a 1:marker");
}

TEST_F(Partitions, FetchOutsideTheLogFailsAtOnce) {
  Put("a b");
  EXPECT_EQ(Only(Ask(DeleteRecordsRequest{{{"t", {{0, 1}}}}})).low_watermark, 1);
  for (const Offset offset : {-1, 0, 3}) {
    EXPECT_EQ(Only(Ask(Fetching(offset, true, 500))).error, Code::kOffsetOutOfRange);
  }
  EXPECT_EQ(Only(Ask(DeleteRecordsRequest{{{"t", {{0, 3}}}}})).error, Code::kOffsetOutOfRange);
  EXPECT_EQ(Only(Ask(DeleteRecordsRequest{{{"t", {{0, -1}}}}})).low_watermark, 2);
  const auto waiting = Send(Fetching(2, true, 500));
  EXPECT_EQ(Ask(DeleteTopicsRequest{{"t"}}).topics.at(0).error, Code::kNone);
  EXPECT_EQ(Only(waiting.answer()).error, Code::kUnknownTopicOrPartition);
}

TEST_F(Partitions, RecordsOfATopicThatIsOnlyCompactedAreNotDeleted) {
  ASSERT_OK(log_->CreateTopic("table", {.compact = true}));
  EXPECT_EQ(Only(Ask(DeleteRecordsRequest{{{"table", {{0, -1}}}}})).error, Code::kPolicyViolation);
}

TEST_F(Partitions, OffsetsAreFoundByTimeAsFarAsTheIsolationAllows) {
  ASSERT_EQ(Only(Ask(Producing(BatchOf("a", {.base_timestamp = 100})))).error, Code::kNone);
  const WireProducer producer = Init();
  ASSERT_EQ(AddPartition(producer), Code::kNone);
  const BatchHeader later = {.attributes = BatchHeader::kTransactional,
                             .base_timestamp = 300,
                             .producer = producer,
                             .base_sequence = 0};
  ASSERT_EQ(Only(Ask(Producing(BatchOf("b", later), "id"))).error, Code::kNone);
  EXPECT_EQ(Find(ListOffsetsRequest::kEarliest).offset, 0);
  EXPECT_EQ(Find(ListOffsetsRequest::kLatest).offset, 1);
  EXPECT_EQ(Find(ListOffsetsRequest::kLatest, false).offset, 2);
  EXPECT_EQ(Find(50).timestamp, 100);
  EXPECT_EQ(Find(200).offset, -1);
  EXPECT_EQ(Find(200, false).offset, 1);
  EXPECT_EQ(Find(301, false).offset, -1);
}

}  // namespace
}  // namespace oncelog::broker
