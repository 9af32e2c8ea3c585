// Processor, Mirror and Sink, unchanged on every backend.
#include "conformance/fixture.h"
#include "oncelog/log.h"
#include "oncelog/mirror.h"
#include "oncelog/processor.h"
#include "support/word_table.h"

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

TEST_P(Conformance, ProcessorSetsNoRecordAsideForAMissingTopicOrPartition) {
  const std::string output = Unique("output");
  const auto on_error = [](const StoredRecord&, const absl::Status& why, Context&) {
    ADD_FAILURE() << why;
    return absl::OkStatus();
  };
  const auto forward = [&](const StoredRecord& record, Context& context) {
    return context.Send(output, record.value == "c" ? 1 : 0, record);
  };
  Put(first_, "a b c d");
  const auto processor = Must(Processor::Create(
      *backend_,
      {.group = group_, .transactional_id = id_, .inputs = {topic_}, .on_error = on_error},
      forward));
  EXPECT_ERROR(processor->RunUntilIdle(), kUnknownTopic, "at offset 0");
  ASSERT_OK(backend_->CreateTopic(output));
  EXPECT_ERROR(processor->RunUntilIdle(), kUnknownTopic, "at offset 2");
  EXPECT_EQ(Read({output, 0}), "a b");
  ASSERT_OK(backend_->AlterTopic(output, {.partitions = 2}));
  ASSERT_OK(processor->RunUntilIdle());
  EXPECT_EQ(Read({output, 0}), "a b d");
  EXPECT_EQ(Read({output, 1}), "c");
}

TEST_P(Conformance, ProcessorRefusesAnotherGroupsStateAndAnInputThatOutgrewItsOwn) {
  const std::string state = Unique("state");
  const auto append = [](const StoredRecord& record, Context& context) {
    return context.Put("all", context.Get("all").value_or("") + std::string(*record.value));
  };
  const auto run = [&](const std::string& group) {
    const ProcessorOptions options = {
        .group = group, .transactional_id = group, .inputs = {topic_}, .state_topic = state};
    return Must(Processor::Create(*backend_, options, append))->RunUntilIdle();
  };
  Put(first_, "a");
  ASSERT_OK(run(group_));
  EXPECT_ERROR(run(Unique("other")), kInvalidState, "its own state_topic");

  ASSERT_OK(backend_->AlterTopic(topic_, {.partitions = 3}));
  Put(first_, "b");
  EXPECT_ERROR(run(group_), kInvalidState, "give that topic 3 partitions");
  ASSERT_OK(backend_->AlterTopic(state, {.partitions = 3, .compact = true}));
  ASSERT_OK(run(group_));
  EXPECT_EQ(Read({state, 0}), "a ab");
}

// The member stands for that of an instance which took the id first, and joined the group last.
TEST_P(Conformance, ProcessorThatHoldsItsIdTakesItsPlaceInTheGroupBack) {
  const std::string output = NewTopic();
  const auto forward = [&](const StoredRecord& record, Context& context) {
    return context.Send(output, record);
  };
  const auto processor = Must(Processor::Create(
      *backend_, {.group = group_, .transactional_id = id_, .inputs = {topic_}}, forward));
  Put(first_, "a");
  ASSERT_OK(processor->RunUntilIdle());
  const auto latecomer = Member({.instance_id = id_});
  EXPECT_EQ(Drain(*latecomer), "");
  Put(first_, "b");
  ASSERT_OK(processor->RunUntilIdle());
  EXPECT_EQ(Read({output, 0}), "a b");
  EXPECT_ERROR(PollForError(*latecomer), kFenced);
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

TEST_P(Conformance, SinkCopiesWhatIsCommittedAndRefusesAReplacedTopic) {
  WordTable table;
  const auto start = [&] {
    return Must(Sink::Create(*backend_, {.topics = {topic_}}, table.Writer()));
  };
  Put(first_, "a b");
  const auto old = start();
  ASSERT_OK(old->RunUntilIdle());
  const auto producer = Begun();
  test::Put(*producer, first_, "aborted");
  ASSERT_OK(producer->AbortTransaction());
  Put(first_, "c");
  ExpectMarks(first_, {0, 5, 5});
  ASSERT_OK(start()->RunUntilIdle());
  EXPECT_ERROR(old->RunUntilIdle(), kFenced);

  ASSERT_OK(backend_->DeleteTopic(topic_));
  ASSERT_OK(backend_->CreateTopic(topic_, {.partitions = 2}));
  test::Put(*Must(backend_->NewProducer()), first_, "1 2 3 4 5 6");
  EXPECT_ERROR(start()->RunUntilIdle(), kInvalidState, "replaced");
  EXPECT_EQ(table.words, "a b c");
}

}  // namespace
}  // namespace oncelog::test
