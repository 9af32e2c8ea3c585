#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_format.h"
#include "gmock/gmock.h"
#include "oncelog/consumer.h"
#include "oncelog/producer.h"
#include "support/status.h"

namespace oncelog {
namespace {

using Refusals = std::vector<std::pair<Properties, std::string>>;

TEST(Properties, OneMapServesProducerAndConsumer) {
  const Properties properties = {{"bootstrap.servers", "broker:9092"},
                                 {"sasl.login.refresh.window.factor", "0.8"},
                                 {"key.serializer", "StringSerializer"},
                                 {"transactional.id", "settle-1"},
                                 {"transaction.timeout.ms", " 9000 "},
                                 {"enable.idempotence", "True"},
                                 {"acks", "ALL"},
                                 {"retries", "7"},
                                 {"max.in.flight.requests.per.connection", "5"},
                                 {"max.block.ms", "1500"},
                                 {"queue.buffering.max.ms", "0"},
                                 {"batch.size", "16384"},
                                 {"compression.type", "zstd"},
                                 {"group.id", "settle"},
                                 {"group.instance.id", "host-a"},
                                 {"isolation.level", "read_uncommitted"},
                                 {"auto.offset.reset", "none"},
                                 {"enable.auto.commit", "true"},
                                 {"max.poll.records", "10"},
                                 {"max.poll.interval.ms", "20000"}};
  const ProducerOptions producer = test::Must(ProducerOptions::From(properties));
  EXPECT_EQ(producer.transactional_id, "settle-1");
  EXPECT_EQ(producer.transaction_timeout, Duration(9000));
  EXPECT_TRUE(producer.idempotent);
  EXPECT_EQ(producer.retries, 7);
  EXPECT_EQ(producer.call_timeout, Duration(1500));
  EXPECT_EQ(producer.linger, Duration(0));
  EXPECT_EQ(producer.batch_bytes, 16384);
  EXPECT_EQ(producer.compression, Compression::kZstd);

  const ConsumerOptions consumer = test::Must(ConsumerOptions::From(properties));
  EXPECT_EQ(consumer.group, "settle");
  EXPECT_EQ(consumer.instance_id, "host-a");
  EXPECT_EQ(consumer.isolation, Isolation::kReadUncommitted);
  EXPECT_EQ(consumer.reset, OffsetReset::kFail);
  EXPECT_TRUE(consumer.auto_commit);
  EXPECT_EQ(consumer.max_poll_records, 10);
  EXPECT_EQ(consumer.max_poll_interval, Duration(20000));
}

TEST(Properties, TakesTheValuesOfEitherClient) {
  const Properties properties = {{"max.block.ms", "9223372036854775807"},
                                 {"linger.ms", "0.5"},
                                 {"compression.type", "snappy"},
                                 {"enable.idempotence", "0"},
                                 {"group.id", "g"},
                                 {"enable.auto.commit", "t"}};
  const ProducerOptions producer = test::Must(ProducerOptions::From(properties));
  EXPECT_EQ(producer.call_timeout, Duration::max());
  EXPECT_EQ(producer.linger, Duration(1));
  EXPECT_EQ(producer.compression, std::nullopt);
  EXPECT_FALSE(producer.idempotent);
  EXPECT_TRUE(test::Must(ConsumerOptions::From(properties)).auto_commit);
}

TEST(Properties, SharesItsMapWithSerializersAndSchemaRegistries) {
  for (const char* name :
       {"specific.avro.reader", "auto.register.schemas", "use.latest.version",
        "latest.compatibility.strict", "value.subject.name.strategy", "bearer.auth.token",
        "json.fail.invalid.schema", "schema.reflection", "rule.executors.a.class",
        "spring.json.trusted.packages", "key.serializer.encoding", "apicurio.registry.url"}) {
    EXPECT_OK(ProducerOptions::From({{name, "x"}}));
  }
}

TEST(Properties, IdempotenceGivesWayUnlessAskedFor) {
  EXPECT_TRUE(test::Must(ProducerOptions::From({})).idempotent);
  for (const Properties& properties : std::vector<Properties>{
           {{"acks", "1"}},
           {{"retries", "0"}},
           {{"enable.idempotence", "false"}, {"max.in.flight.requests.per.connection", "9"}}}) {
    EXPECT_FALSE(test::Must(ProducerOptions::From(properties)).idempotent);
  }
}

TEST(Properties, RefusesWhatKafkaRefuses) {
  for (const auto& [properties, text] : Refusals{
           {{{"enable.idempotence", "true"}, {"acks", "1"}}, "'acks' set to all"},
           {{{"enable.idempotence", "true"}, {"retries", "0"}}, "'retries' above 0"},
           {{{"max.in.flight.requests.per.connection", "6"}}, "5 or less"},
           {{{"transactional.id", "t"}, {"enable.idempotence", "false"}}, "'enable.idempotence'"},
           {{{"transactional.id", "t"}, {"acks", "0"}}, "'transactional.id' needs 'acks'"},
           {{{"transactional.id", ""}}, "not empty"},
           {{{"acks", "2"}}, "'acks' cannot be '2'; give one of all, -1, 0, 1"},
           {{{"linger.ms", "5ms"}}, "'linger.ms' cannot be '5ms'"},
           {{{"linger.ms", "-1"}}, "from 0"},
           {{{"linger.ms", "nan"}}, "from 0"},
           {{{"max.block.ms", "9223372036854775808"}}, "to 9223372036854775807"},
           {{{"transaction.timeout.ms", "99999999999"}}, "to 2147483647"},
           {{{"compression.type", "brotli"}}, "none, lz4, zstd"}}) {
    EXPECT_ERROR(ProducerOptions::From(properties), kInvalidArgument, text);
  }
  for (const auto& [properties, text] :
       Refusals{{{{"enable.auto.commit", "true"}}, "'group.id'"},
                {{{"enable.auto.commit", "yes"}}, "true, false"},
                {{{"isolation.level", "serializable"}}, "read_committed"},
                {{{"auto.offset.reset", "first"}}, "earliest"},
                {{{"max.poll.records", "0"}}, "from 1"}}) {
    EXPECT_ERROR(ConsumerOptions::From(properties), kInvalidArgument, text);
  }
}

TEST(Properties, NamesAMisspeltKey) {
  for (const auto& [typed, meant] : Properties{{"transaction.id", "transactional.id"},
                                               {"enable.idempotency", "enable.idempotence"},
                                               {"ack", "acks"},
                                               {"GROUP_ID", "group.id"},
                                               {"bootstrap.server", "bootstrap.servers"},
                                               {"sasl.pasword", "sasl.password"}}) {
    const std::string text = absl::StrFormat("'%s'; did you mean '%s'?", typed, meant);
    EXPECT_ERROR(ProducerOptions::From({{typed, "x"}}), kInvalidArgument, text);
    EXPECT_ERROR(ConsumerOptions::From({{typed, "x"}}), kInvalidArgument, text);
  }
  EXPECT_ERROR(ProducerOptions::From({{"paint.colour", "red"}}), kInvalidArgument,
               "'paint.colour'; remove");
}

TEST(Properties, NeverShowsASecret) {
  for (const Properties& properties : std::vector<Properties>{
           {{"sasl.pasword", "hunter2"}}, {{"acks", "allsasl.password=hunter2"}}}) {
    const absl::Status status = ProducerOptions::From(properties).status();
    EXPECT_ERROR(status, kInvalidArgument);
    EXPECT_THAT(status.ToString(), testing::Not(testing::HasSubstr("hunter2")));
  }
}

}  // namespace
}  // namespace oncelog
