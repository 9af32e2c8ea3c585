// A GoogleTest of a program that uses plain librdkafka, and knows nothing of oncelog. The test
// broker loses the reply to its commit, on cue.
#include <librdkafka/rdkafka.h>
#include <oncelog/broker.h>
#include <oncelog/matchers.h>

#include <memory>
#include <string>

namespace {

// ---- The program under test.

// Frees the error. True if there was none.
bool Succeeded(rd_kafka_error_t* error) {
  if (error == nullptr) return true;
  rd_kafka_error_destroy(error);
  return false;
}

// Books a payment's two entries, both or neither. Returns whether it knows that they are booked.
bool Pay(const std::string& brokers, std::string debit, std::string credit) {
  rd_kafka_conf_t* settings = rd_kafka_conf_new();
  rd_kafka_conf_set(settings, "bootstrap.servers", brokers.c_str(), nullptr, 0);
  rd_kafka_conf_set(settings, "transactional.id", "till-7", nullptr, 0);
  const std::unique_ptr<rd_kafka_t, void (*)(rd_kafka_t*)> producer(
      rd_kafka_new(RD_KAFKA_PRODUCER, settings, nullptr, 0), rd_kafka_destroy);
  const std::unique_ptr<rd_kafka_topic_t, void (*)(rd_kafka_topic_t*)> ledger(
      rd_kafka_topic_new(producer.get(), "ledger", nullptr), rd_kafka_topic_destroy);
  const auto send = [&](std::string& entry) {
    return rd_kafka_produce(ledger.get(), 0, RD_KAFKA_MSG_F_COPY, entry.data(), entry.size(),
                            nullptr, 0, nullptr) == 0;
  };
  // With no time limit, librdkafka repeats a commit until it learns the outcome.
  return Succeeded(rd_kafka_init_transactions(producer.get(), -1)) &&
         Succeeded(rd_kafka_begin_transaction(producer.get())) && send(debit) && send(credit) &&
         Succeeded(rd_kafka_commit_transaction(producer.get(), -1));
}

// ---- Its tests.

using oncelog::harness::Broker;
using oncelog::harness::Call;
using oncelog::harness::Fault;
using oncelog::harness::ReadAll;
using oncelog::harness::ValuesAre;

TEST(Pay, BooksOnceThoughTheReplyToItsCommitIsLost) {
  const auto log = oncelog::Log::OpenInMemory().value();
  const auto broker = Broker::Start(*log).value();
  broker->FailNext(Call::kCommitTransaction, Fault::kLoseAck);

  EXPECT_TRUE(Pay(broker->address(), "ada -20", "bob +20"));

  EXPECT_EQ(broker->PendingFaults(), 0);
  EXPECT_THAT(ReadAll(*log, "ledger"), ValuesAre("ada -20", "bob +20"));
}

TEST(Pay, BooksNothingOnceAnotherInstanceHasTakenOver) {
  const auto log = oncelog::Log::OpenInMemory().value();
  const auto broker = Broker::Start(*log).value();
  broker->FailNext(Call::kCommitTransaction, Fault::kFence);

  EXPECT_FALSE(Pay(broker->address(), "ada -20", "bob +20"));

  EXPECT_THAT(ReadAll(*log, "ledger"), ValuesAre());
}

}  // namespace
