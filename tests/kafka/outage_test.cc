// Handles that are in use when the only broker dies, and when it comes back.
#include <atomic>

#include "conformance/helpers.h"
#include "kafka/local_cluster.h"

namespace oncelog::test {
namespace {

TEST(Outage, EachHandleSaysWhatIsKnownAndThenGoesOn) {
  const LocalCluster cluster(1);
  const auto backend = cluster.Connect({{"default.api.timeout.ms", "3000"}});
  const TopicPartition partition = {"t", 0};
  ASSERT_OK(Persist([&] { return backend->CreateTopic("t"); }));
  const auto begun = [&](const char* id) {
    auto producer = Must(backend->NewProducer({.transactional_id = id,
                                               .transaction_timeout = std::chrono::minutes(10),
                                               .call_timeout = std::chrono::seconds(3)}));
    EXPECT_OK(Persist([&] { return producer->InitTransactions(); }));
    EXPECT_OK(producer->BeginTransaction());
    Put(*producer, partition, id);
    return producer;
  };
  std::atomic<int> failed_deliveries = 0;
  const auto count_failures = [&](const auto& /*to*/, const auto& offset) {
    failed_deliveries += offset.ok() ? 0 : 1;
  };
  auto plain = Must(backend->NewProducer(
      {.call_timeout = std::chrono::seconds(3), .on_delivery = count_failures}));
  Put(*plain, partition, "plain");
  const auto in_doubt = begun("in-doubt");
  const auto unflushed = begun("unflushed");
  const auto member = Must(backend->NewConsumer({.group = "g"}));
  auto leaver = Must(backend->NewConsumer({.group = "other"}));
  for (Consumer* consumer : {member.get(), leaver.get()}) {
    ASSERT_OK(Persist([&] { return backend->CommittedOffsets("g").status(); }));
    ASSERT_OK(consumer->Subscribe({"t"}));
    EXPECT_EQ(PollSome(*consumer), "plain");
  }

  cluster.Kill(1);
  {
    const std::jthread committing([&] {
      EXPECT_ERROR(in_doubt->CommitTransaction(), kOutcomeUnknown);
      EXPECT_ERROR(in_doubt->AbortTransaction(), kInvalidState, "CommitTransaction() again");
    });
    const std::jthread aborting([&] {
      EXPECT_OK(unflushed->Send("t", {.value = "never"}));
      EXPECT_ERROR(unflushed->CommitTransaction(), kTransactionAborted, "unavailable");
      EXPECT_ERROR(unflushed->AbortTransaction(), kUnavailable);
    });
    const std::jthread flushing([&] {
      EXPECT_OK(plain->Send("t", {.value = "never"}));
      EXPECT_EQ(RemedyFor(plain->Flush()), Remedy::kRetry);
      plain.reset();
      EXPECT_EQ(failed_deliveries, 1);
    });
    const std::jthread leaving([&] { leaver.reset(); });
    EXPECT_ERROR(PollForError(*member), kUnavailable, cluster.address());
    EXPECT_ERROR(member->Commit(), kOutcomeUnknown);
  }
  cluster.Restart(1);

  ASSERT_OK(Persist([&] { return in_doubt->CommitTransaction(); }));
  ASSERT_OK(Persist([&] { return unflushed->AbortTransaction(); }));
  ASSERT_OK(CommitInTheEnd(*unflushed, partition, "again"));
  EXPECT_EQ(Drain(*Assigned(*backend, {partition})), "plain in-doubt again");
  EXPECT_TRUE(Drain(*member).ends_with("in-doubt again"));
  ASSERT_OK(Persist([&] { return member->Commit(); }));
  EXPECT_EQ(Must(backend->CommittedOffsets("g")), Must(member->Positions()));
}

// The first request about a group makes the broker create its coordinator, which is not ready then.
TEST(Outage, GroupCallWaitsForACoordinatorThatIsStillLoading) {
  const LocalCluster cluster(1);
  const auto backend = cluster.Connect();
  EXPECT_EQ(Must(backend->CommittedOffsets("g")), Offsets());
  ASSERT_OK(backend->CreateTopic("t"));
  const Offsets offsets = {{{"t", 0}, 0}};
  ASSERT_OK(backend->ResetOffsets("g", offsets));
  cluster.Kill(1);
  cluster.Restart(1);
  EXPECT_EQ(Must(backend->CommittedOffsets("g")), offsets);
}

// The request that opens the transaction dies with the broker, which then refuses the abort.
TEST(Outage, ProducerOutlivesAnAbortOfWhatTheCoordinatorNeverHeardOf) {
  const LocalCluster cluster(1);
  const auto backend = cluster.Connect();
  const TopicPartition partition = {"t", 0};
  ASSERT_OK(backend->CreateTopic("t"));
  const auto producer = Must(
      backend->NewProducer({.transactional_id = "p", .call_timeout = std::chrono::seconds(3)}));
  ASSERT_OK(Persist([&] { return producer->InitTransactions(); }));
  ASSERT_OK(CommitInTheEnd(*producer, partition, "before"));

  cluster.Pause(1);
  ASSERT_OK(producer->BeginTransaction());
  EXPECT_OK(producer->Send("t", {.value = "never"}));
  std::this_thread::sleep_for(Duration(500));
  cluster.Kill(1);
  EXPECT_FALSE(producer->Flush().ok());
  EXPECT_ERROR(producer->AbortTransaction(), kUnavailable);
  cluster.Restart(1);
  ASSERT_OK(Persist([&] { return producer->AbortTransaction(); }));
  ASSERT_OK(CommitInTheEnd(*producer, partition, "after"));
  EXPECT_EQ(Drain(*Assigned(*backend, {partition})), "before after");
}

// The broker stores a record after librdkafka has given up on the answer, and the abort drops the
// retry. Left alone, librdkafka gives the next record that sequence number, and the broker
// acknowledges it as a duplicate: a commit that lacks its record.
TEST(Outage, RecordAfterALostAnswerAndAnAbortIsNotMistakenForIt) {
  const LocalCluster cluster(1);
  const auto backend =
      cluster.Connect({{"socket.timeout.ms", "1000"}, {"delivery.timeout.ms", "60000"}});
  const TopicPartition partition = {"t", 0};
  ASSERT_OK(backend->CreateTopic("t"));
  const auto producer = Must(
      backend->NewProducer({.transactional_id = "p", .call_timeout = std::chrono::seconds(3)}));
  ASSERT_OK(Persist([&] { return producer->InitTransactions(); }));
  ASSERT_OK(producer->BeginTransaction());
  Put(*producer, partition, "answered");

  cluster.Pause(1);
  EXPECT_OK(producer->Send("t", {.value = "unanswered"}));
  EXPECT_ERROR(producer->Flush(), kUnavailable);
  EXPECT_ERROR(producer->AbortTransaction(), kUnavailable);
  cluster.Resume(1);
  ASSERT_OK(Persist([&] { return producer->AbortTransaction(); }));

  EXPECT_OK(CommitInTheEnd(*producer, partition, "committed"));
  EXPECT_EQ(Drain(*Assigned(*backend, {partition})), "committed");
  EXPECT_EQ(Drain(*Assigned(*backend, {partition}, {.isolation = Isolation::kReadUncommitted})),
            "answered unanswered committed");
}

}  // namespace
}  // namespace oncelog::test
