// Processor and Mirror, unchanged on every backend.
#include "conformance/fixture.h"
#include "oncelog/log.h"
#include "oncelog/mirror.h"
#include "oncelog/processor.h"

namespace oncelog::test {
namespace {

std::vector<std::string> AllSpelled(Backend& backend, const TopicPartition& partition) {
  std::vector<std::string> all;
  PollToEnd(*Assigned(backend, {partition}),
            [&](const StoredRecord& record) { all.push_back(Spelled(record)); });
  return all;
}

TEST_P(Conformance, ProcessorKeepsItsStateAcrossAFailureAndARestart) {
  const std::string output = NewTopic();
  const ProcessorOptions options = {
      .group = group_, .transactional_id = id_, .inputs = {topic_}, .state_topic = Unique("state")};
  bool fail_at_c = true;
  const auto count = [&](const StoredRecord& record, Context& context) {
    const std::string word(*record.value);
    const std::string total = std::to_string(std::stoi(context.Get(word).value_or("0")) + 1);
    absl::Status status = context.Put(word, total);
    status.Update(context.Send(output, {.value = word + total}));
    return word == "c" && fail_at_c ? absl::InternalError("no c") : status;
  };
  Put(first_, "a b a c a");
  const auto before = Must(Processor::Create(*backend_, options, count));
  EXPECT_ERROR(before->RunUntilIdle(), kOther, "no c");
  EXPECT_EQ(Read({output, 0}), "a1 b1 a2");

  fail_at_c = false;
  const auto after = Must(Processor::Create(*backend_, options, count));
  ASSERT_OK(after->RunUntilIdle());
  EXPECT_ERROR(before->Run(), kFenced);
  EXPECT_EQ(Read({output, 0}), "a1 b1 a2 c1 a3");
}

TEST_P(Conformance, MirrorCopiesThereAndBack) {
  const auto home = Must(Log::OpenInMemory());
  const auto back = Must(Log::OpenInMemory());
  const std::string name = Unique("mirrored");
  const TopicOptions options = {.partitions = 2, .compact = true, .compression = Compression::kLz4};
  ASSERT_OK(home->CreateTopic(name, options));
  const auto producer =
      test::Begun(*home, {.transactional_id = id_, .transaction_timeout = kOutlastsTheTest});
  const std::vector<Header> headers = {{"h", "v"}};
  const MirrorOptions mirror = {.name = id_, .topics = {name}, .max_records_per_transaction = 7};
  std::unique_ptr<Mirror> replaced;
  for (int i = 0; i < 40; ++i) {
    ASSERT_OK(producer->Send(name, {.key = std::to_string(i), .value = "v", .headers = headers}));
    ASSERT_OK(producer->Flush());
    ASSERT_OK(i % 3 == 0 ? producer->AbortTransaction() : producer->CommitTransaction());
    ASSERT_OK(producer->BeginTransaction());
    if (i != 20) continue;
    replaced = Must(Mirror::Create(*home, *backend_, mirror));
    ASSERT_OK(replaced->RunUntilIdle());
  }
  const auto there = Must(Mirror::Create(*home, *backend_, mirror));
  EXPECT_ERROR(replaced->RunUntilIdle(), kFenced);
  ASSERT_OK(there->RunUntilIdle());
  // On Kafka the last commit's markers may take longer than a mirror waits for them.
  Drain(*Assigned(*backend_, {{name, 0}, {name, 1}}));
  ASSERT_OK(Must(Mirror::Create(*backend_, *back, mirror))->RunUntilIdle());

  EXPECT_EQ(Must(back->ListTopics())[name], options);
  for (const TopicPartition& partition : {TopicPartition{name, 0}, {name, 1}}) {
    const std::vector<std::string> original = AllSpelled(*home, partition);
    EXPECT_GT(original.size(), 7U);
    EXPECT_EQ(AllSpelled(*backend_, partition), original);
    EXPECT_EQ(AllSpelled(*back, partition), original);
  }
}

}  // namespace
}  // namespace oncelog::test
