// Handles that are in use when the only broker dies, and when it comes back.
//
// The handles give up soon, so that their calls end while the broker is away. A live broker on a
// busy machine may take longer than that, so every step that needs it follows the remedies until it
// works.
#include <atomic>
#include <chrono>
#include <memory>
#include <string>
#include <thread>

#include "absl/strings/match.h"
#include "conformance/helpers.h"
#include "kafka/local_cluster.h"
#include "support/readable.h"

namespace oncelog::test {
namespace {

constexpr std::chrono::seconds kHaste(3);

std::unique_ptr<Producer> HastyProducer(Backend& backend, const std::string& id) {
  auto producer = Must(backend.NewProducer(
      {.transactional_id = id, .transaction_timeout = kOutlastsTheTest, .call_timeout = kHaste}));
  EXPECT_OK(Persist([&] { return producer->InitTransactions(); }));
  return producer;
}

// Sends the record outside a transaction or inside the open one, and waits for the answer.
absl::Status Deliver(Producer& producer, const std::string& topic, const std::string& value) {
  absl::Status status = producer.Send(topic, {.value = value});
  status.Update(producer.Flush());
  return status;
}

// A hasty producer whose open transaction has stored `value`.
std::unique_ptr<Producer> HalfWay(Backend& backend, const std::string& id, const std::string& topic,
                                  const std::string& value) {
  std::unique_ptr<Producer> producer;
  EXPECT_TRUE(Eventually([&] {
    producer = HastyProducer(backend, id);
    return producer->BeginTransaction().ok() && Deliver(*producer, topic, value).ok();
  }));
  return producer;
}

// Polls until the last value is `last`, and returns all the values.
std::string ReadThrough(Consumer& consumer, const std::string& last) {
  std::string words;
  Records records;
  EXPECT_TRUE(Eventually([&] {
    EXPECT_OK(Persist([&] { return consumer.Poll(Duration(5), records); }));
    for (const StoredRecord& record : records) AppendValuesTo(words)(record);
    return words.ends_with(last) || testing::Test::HasFailure();
  }));
  return words;
}

class Outage : public testing::Test {
 protected:
  std::string Read(const std::string& topic, Isolation isolation = Isolation::kReadCommitted) {
    return Drain(*Assigned(*patient_, {{topic, 0}}, {.isolation = isolation}));
  }

  static std::unique_ptr<Consumer> MemberThatHasRead(Backend& backend, const std::string& group) {
    auto member =
        Must(backend.NewConsumer({.group = group, .max_poll_interval = kOutlastsTheTest}));
    EXPECT_OK(Persist([&] { return member->Subscribe({"t"}); }));
    EXPECT_EQ(ReadThrough(*member, "plain"), "plain");
    return member;
  }

  const LocalCluster cluster_{1};
  const std::unique_ptr<Backend> patient_ = cluster_.Connect();
};

TEST_F(Outage, EachHandleSaysWhatIsKnownAndThenGoesOn) {
  for (const char* topic : {"t", "other"}) ASSERT_OK(patient_->CreateTopic(topic));
  Put(*Must(patient_->NewProducer()), {"t", 0}, "plain");
  // The session outlasts the slowest restart.
  const auto backend =
      cluster_.Connect({{"default.api.timeout.ms", "3000"}, {"session.timeout.ms", "600000"}});
  std::atomic<int> failed_deliveries = 0;
  const auto count_failures = [&](const auto& /*to*/, const auto& offset) {
    failed_deliveries += offset.ok() ? 0 : 1;
  };
  auto plain = Must(backend->NewProducer({.call_timeout = kHaste, .on_delivery = count_failures}));
  ASSERT_OK(Persist([&] { return Deliver(*plain, "other", "first"); }));
  failed_deliveries = 0;
  const auto in_doubt = HalfWay(*backend, "in-doubt", "t", "in-doubt");
  const auto unflushed = HalfWay(*backend, "unflushed", "t", "unflushed");
  const auto member = MemberThatHasRead(*backend, "g");
  auto leaver = MemberThatHasRead(*backend, "other");

  cluster_.Kill(1);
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
      EXPECT_OK(plain->Send("other", {.value = "never"}));
      EXPECT_EQ(RemedyFor(Persist([&] { return plain->Flush(); })), Remedy::kResend);
      plain.reset();
      EXPECT_EQ(failed_deliveries, 1);
    });
    const std::jthread leaving([&] { leaver.reset(); });
    EXPECT_ERROR(PollForError(*member), kUnavailable, cluster_.address());
    // An event loop hears of it too. Its poll starts the next ping, and a later one has the answer.
    const int ready = Must(member->ReadyDescriptor());
    absl::Status polled;
    int polls = 0;
    for (Records records; polled.ok() && IsReadable(ready, std::chrono::minutes(2)); ++polls) {
      polled = member->Poll(Duration(0), records);
    }
    EXPECT_ERROR(polled, kUnavailable, cluster_.address());
    EXPECT_GT(polls, 1);
    EXPECT_ERROR(member->Commit(), kOutcomeUnknown);
  }
  cluster_.Restart(1);

  ASSERT_OK(Persist([&] { return in_doubt->CommitTransaction(); }));
  ASSERT_OK(Persist([&] { return unflushed->AbortTransaction(); }));
  ASSERT_OK(CommitInTheEnd(*unflushed, {"t", 0}, "again"));
  EXPECT_EQ(Read("t"), "plain in-doubt again");
  EXPECT_FALSE(absl::StrContains(Read("other"), "never"));
  EXPECT_TRUE(ReadThrough(*member, "again").ends_with("in-doubt again"));
  ASSERT_OK(Persist([&] { return member->Commit(); }));
  EXPECT_EQ(Must(patient_->CommittedOffsets("g")), Must(member->Positions()));
}

// The first request about a group makes the broker create its coordinator, which is not ready then.
TEST_F(Outage, GroupCallWaitsForACoordinatorThatIsStillLoading) {
  EXPECT_EQ(Must(patient_->CommittedOffsets("g")), Offsets());
  ASSERT_OK(patient_->CreateTopic("t"));
  const Offsets offsets = {{{"t", 0}, 0}};
  ASSERT_OK(patient_->ResetOffsets("g", offsets));
  cluster_.Kill(1);
  cluster_.Restart(1);
  EXPECT_EQ(Must(patient_->CommittedOffsets("g")), offsets);
}

// The request that opens the transaction dies with the broker, which then refuses the abort.
TEST_F(Outage, ProducerOutlivesAnAbortOfWhatTheCoordinatorNeverHeardOf) {
  ASSERT_OK(patient_->CreateTopic("t"));
  const auto producer = HastyProducer(*patient_, "p");
  ASSERT_OK(CommitInTheEnd(*producer, {"t", 0}, "before"));

  cluster_.Pause(1);
  ASSERT_OK(producer->BeginTransaction());
  EXPECT_OK(producer->Send("t", {.value = "never"}));
  EXPECT_FALSE(producer->Flush().ok());
  cluster_.Kill(1);
  EXPECT_ERROR(producer->AbortTransaction(), kUnavailable);
  cluster_.Restart(1);
  ASSERT_OK(Persist([&] { return producer->AbortTransaction(); }));
  ASSERT_OK(CommitInTheEnd(*producer, {"t", 0}, "after"));
  EXPECT_EQ(Read("t"), "before after");
}

// The broker stores a record after librdkafka has given up on the answer, and the abort drops the
// retry. Left alone, librdkafka gives the next record that sequence number, and the broker
// acknowledges it as a duplicate: a commit that lacks its record.
TEST_F(Outage, RecordAfterALostAnswerAndAnAbortIsNotMistakenForIt) {
  const auto backend =
      cluster_.Connect({{"socket.timeout.ms", "1000"}, {"delivery.timeout.ms", "60000"}});
  // The broker may drop the request with its connection instead. Then the stage is set again.
  bool stored_unanswered = false;
  for (int attempt = 0; attempt < 10 && !stored_unanswered; ++attempt) {
    const std::string topic = Unique("t");
    ASSERT_OK(patient_->CreateTopic(topic));
    const auto producer = HalfWay(*backend, topic, topic, "answered");

    cluster_.Pause(1);
    EXPECT_OK(producer->Send(topic, {.value = "unanswered"}));
    EXPECT_ERROR(producer->Flush(), kUnavailable);
    EXPECT_ERROR(producer->AbortTransaction(), kUnavailable);
    cluster_.Resume(1);
    ASSERT_OK(Persist([&] { return producer->AbortTransaction(); }));

    ASSERT_OK(CommitInTheEnd(*producer, {topic, 0}, "committed"));
    ASSERT_EQ(Read(topic), "committed");
    stored_unanswered = absl::StrContains(Read(topic, Isolation::kReadUncommitted),
                                          "answered unanswered committed");
  }
  EXPECT_TRUE(stored_unanswered);
}

}  // namespace
}  // namespace oncelog::test
