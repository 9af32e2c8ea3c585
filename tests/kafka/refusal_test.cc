// Records that only the broker can refuse, and so after Send() has accepted them.
#include <chrono>
#include <cstddef>
#include <functional>
#include <memory>
#include <ostream>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "conformance/helpers.h"
#include "kafka/admin/topics.h"
#include "kafka/local_cluster.h"
#include "oncelog/processor.h"

namespace oncelog::test {
namespace {

std::shared_ptr<kafka::Cluster> NewAdminCluster() {
  return Must(kafka::Cluster::Create({{"bootstrap.servers", LocalCluster::Shared().address()}}));
}

struct RefusalCase {
  const char* name;
  Duration ahead;  // Of the bad record's timestamp.
  std::size_t size;
  Error error;
  const char* cure;
};

std::ostream& operator<<(std::ostream& out, const RefusalCase& bad) { return out << bad.name; }

class Refusal : public testing::TestWithParam<RefusalCase> {
 protected:
  void SetUp() override {
    const auto cluster = NewAdminCluster();
    ASSERT_OK(kafka::TopicAdmin(*cluster, cluster->NewDeadline())
                  .CreateIfMissing(name_, {.compression = Compression::kLz4},
                                   {{"max.message.bytes", "10000"}}));
  }

  // The bad record for "bad", and else one with this value.
  Record RecordOf(std::string_view word) const {
    if (word != "bad") return {.value = word};
    const auto now = std::chrono::time_point_cast<Duration>(std::chrono::system_clock::now());
    return {.value = bad_value_, .timestamp = now + GetParam().ahead};
  }

  static void ExpectRefusal(const absl::Status& status) {
    EXPECT_TRUE(Is(status, GetParam().error, GetParam().cure));
  }

  const std::unique_ptr<Backend> backend_ = LocalCluster::Shared().Connect();
  const std::string name_ = Unique("refusal");
  const std::string bad_value_ = std::string(GetParam().size, 'v');
};

TEST_P(Refusal, ReachesTheFlushAndEachDeliveryOfItsBatch) {
  std::vector<absl::Status> deliveries;
  const auto note = [&](const TopicPartition& /*to*/, const absl::StatusOr<Offset>& offset) {
    deliveries.push_back(offset.status());
  };
  const auto producer =
      Must(backend_->NewProducer({.linger = std::chrono::minutes(1), .on_delivery = note}));
  ASSERT_OK(producer->Send(name_, 0, RecordOf("first")));
  ASSERT_OK(producer->Flush());
  for (const char* word : {"a", "bad", "b"}) ASSERT_OK(producer->Send(name_, 0, RecordOf(word)));
  ExpectRefusal(producer->Flush());
  ASSERT_EQ(deliveries.size(), 4U);
  ExpectRefusal(deliveries[2]);
  EXPECT_EQ(ErrorOf(deliveries[1]), GetParam().error);
  EXPECT_EQ(ErrorOf(deliveries[3]), GetParam().error);
}

TEST_P(Refusal, IsToldByWhicheverCallOfTheTransactionMeetsItFirst) {
  const auto consumer = Assigned(*backend_, {{name_, 0}}, {.group = name_});
  const std::vector<std::pair<Error, std::function<absl::Status(Producer&)>>> calls = {
      {GetParam().error, [](Producer& producer) { return producer.Flush(); }},
      {GetParam().error,
       [&](Producer& producer) {
         absl::Status status;
         while (status.ok()) status = producer.Send(name_, RecordOf("more"));
         return status;
       }},
      {Error::kTransactionAborted, [](Producer& producer) { return producer.CommitTransaction(); }},
      {Error::kTransactionAborted,
       [&](Producer& producer) {
         return producer.SendOffsetsToTransaction(*consumer, {{{name_, 0}, 0}});
       }},
  };
  for (const auto& [error, call] : calls) {
    const auto producer = Begun(*backend_, {.transactional_id = name_, .batch_bytes = 1000});
    ASSERT_OK(producer->Send(name_, RecordOf("bad")));
    EXPECT_TRUE(Is(call(*producer), error, GetParam().cure));
    EXPECT_ERROR(producer->CommitTransaction(), kTransactionAborted, GetParam().cure);
    ASSERT_OK(producer->AbortTransaction());
  }
}

TEST_P(Refusal, StopsAProcessorAtItsRecordOrGoesToOnError) {
  const std::string input = Unique("input");
  ASSERT_OK(backend_->CreateTopic(input));
  Put(*Must(backend_->NewProducer()), {input, 0}, "a b bad c d");
  const auto forward = [&](const StoredRecord& record, Context& context) {
    return context.Send(name_, RecordOf(*record.value));
  };
  ProcessorOptions options = {.group = name_, .transactional_id = name_, .inputs = {input}};
  const absl::Status stopped = Must(Processor::Create(*backend_, options, forward))->RunUntilIdle();
  ExpectRefusal(stopped);
  EXPECT_TRUE(Is(stopped, GetParam().error, "at offset 2"));
  EXPECT_EQ(Drain(*Assigned(*backend_, {{name_, 0}})), "a b");

  options.on_error = [&](const StoredRecord& /*record*/, const absl::Status& why,
                         Context& context) {
    ExpectRefusal(why);
    return context.Send(name_, RecordOf("aside"));
  };
  ASSERT_OK(Must(Processor::Create(*backend_, options, forward))->RunUntilIdle());
  EXPECT_EQ(Drain(*Assigned(*backend_, {{name_, 0}})), "a b aside c d");
}

INSTANTIATE_TEST_SUITE_P(
    , Refusal,
    testing::Values(
        RefusalCase{"HoursAhead", std::chrono::hours(5), 1, Error::kInvalidArgument,
                    "message.timestamp.after.max.ms"},
        RefusalCase{"Before1970", -std::chrono::years(500), 1, Error::kInvalidArgument,
                    "before 1970"},
        RefusalCase{"LargerThanTheTopicAllows", {}, 20'000, Error::kTooLarge, "max.message.bytes"}),
    testing::PrintToStringParamName());

// As an operator would, since AlterTopic() does not.
absl::Status MakeCompacted(const std::string& topic) {
  const auto cluster = NewAdminCluster();
  const kafka::Owned<rd_kafka_ConfigResource_t, rd_kafka_ConfigResource_destroy> resource(
      rd_kafka_ConfigResource_new(RD_KAFKA_RESOURCE_TOPIC, topic.c_str()));
  rd_kafka_ConfigResource_set_config(resource.get(), "cleanup.policy", "compact");
  const kafka::Client& client = cluster->admin();
  const auto send = kafka::RequestFor<rd_kafka_AlterConfigs>(resource);
  return client.Ask(RD_KAFKA_ADMIN_OP_ALTERCONFIGS, "alter", cluster->NewDeadline(), send).status();
}

// Send() refuses such a record itself if it knows that the topic is compacted.
TEST(KeylessRecord, IsRefusedWithItsBatchOnceAnotherClientHasMadeTheTopicCompacted) {
  const auto backend = LocalCluster::Shared().Connect();
  const std::string name = Unique("keyless");
  ASSERT_OK(backend->CreateTopic(name));
  std::vector<Error> errors;
  const auto note = [&](const TopicPartition& /*to*/, const absl::StatusOr<Offset>& offset) {
    errors.push_back(ErrorOf(offset.status()));
  };
  const auto producer =
      Must(backend->NewProducer({.linger = std::chrono::minutes(1), .on_delivery = note}));
  Put(*producer, {name, 0}, "keyless");
  ASSERT_OK(MakeCompacted(name));
  absl::Status flushed;
  ASSERT_TRUE(Eventually([&] {  // The partition learns of the change a moment later.
    errors.clear();
    for (const Record& record : {Record{.key = "a"}, Record{}, Record{.key = "b"}}) {
      EXPECT_OK(producer->Send(name, 0, record));
    }
    return !(flushed = producer->Flush()).ok();
  }));
  EXPECT_ERROR(flushed, kInvalidArgument, "give it a key");
  EXPECT_EQ(errors, std::vector<Error>(3, Error::kInvalidArgument));
}

}  // namespace
}  // namespace oncelog::test
