// Topics, watermarks and deletion.
#include "conformance/fixture.h"
#include "oncelog/limits.h"

namespace oncelog::test {
namespace {

TEST_P(Conformance, EnsureTopicCreatesWhatIsMissingAndKeepsWhatAnOperatorSet) {
  const std::string name = Unique("topic");
  ASSERT_OK(backend_->EnsureTopic(name, {.partitions = 2}));
  EXPECT_EQ(Must(backend_->OptionsOf(name)), (TopicOptions{.partitions = 2}));
  Put({name, 1}, "a");

  const TopicOptions altered = {.partitions = 3, .retention = std::chrono::hours(5)};
  ASSERT_OK(backend_->AlterTopic(name, altered));
  EXPECT_OK(backend_->EnsureTopic(name, {.partitions = 2}));
  EXPECT_OK(backend_->EnsureTopic(name, {.partitions = 9}));
  EXPECT_EQ(Must(backend_->OptionsOf(name)), altered);
  EXPECT_EQ(Read({name, 1}), "a");

  EXPECT_ERROR(backend_->EnsureTopic(name, {.compact = true}), kInvalidState, "is not compacted");
  EXPECT_ERROR(backend_->EnsureTopic(NewTopic({.compact = true})), kInvalidState, "is compacted");
  EXPECT_ERROR(backend_->EnsureTopic(name, {.partitions = 0}), kInvalidArgument);
  EXPECT_ERROR(backend_->EnsureTopic("no blanks"), kInvalidArgument);
}

TEST_P(Conformance, TopicsKeepTheirOptions) {
  const TopicOptions all = {.partitions = 3,
                            .compact = true,
                            .retention = std::chrono::hours(5),
                            .retention_bytes = 1 << 30,
                            .compression = Compression::kZstd,
                            .tombstone_retention = std::chrono::minutes(7)};
  const std::string name = NewTopic(all);
  auto topics = Must(backend_->ListTopics());
  EXPECT_EQ(topics[name], all);
  EXPECT_EQ(topics[topic_], (TopicOptions{.partitions = 2})) << "nothing expires unless asked";
  EXPECT_EQ(Must(backend_->OptionsOf(name)), all);
  EXPECT_ERROR(backend_->OptionsOf(Unique("missing")), kUnknownTopic);
  EXPECT_OK(backend_->CreateTopic(name, all));
  EXPECT_ERROR(backend_->CreateTopic(name, {.partitions = 3}), kInvalidState);

  const TopicOptions altered = {.partitions = 4, .compact = true};
  ASSERT_OK(backend_->AlterTopic(name, altered));
  EXPECT_EQ(Must(backend_->ListTopics())[name], altered);
  EXPECT_EQ(Must(backend_->WatermarksOf({name, 3})), Watermarks());
  EXPECT_ERROR(backend_->AlterTopic(name, {.partitions = 3, .compact = true}), kInvalidArgument);
  EXPECT_ERROR(backend_->AlterTopic(name, {.partitions = 4}), kInvalidArgument);
}

TEST_P(Conformance, BadTopicsAreRefused) {
  for (const std::string_view name :
       {std::string_view("a\0b", 3), {""}, {".."}, {"a b"}, {"^a.*"}}) {
    EXPECT_ERROR(backend_->CreateTopic(name), kInvalidArgument);
    EXPECT_ERROR(backend_->WatermarksOf({std::string(name), 0}), kUnknownTopic);
  }
  const std::string name = Unique("bad");
  EXPECT_ERROR(backend_->CreateTopic(std::string(limits::kTopicNameBytes + 1, 't')), kTooLarge);
  EXPECT_ERROR(backend_->CreateTopic(name, {.partitions = 0}), kInvalidArgument);
  EXPECT_ERROR(backend_->CreateTopic(name, {.partitions = -1}), kInvalidArgument);
  EXPECT_ERROR(backend_->CreateTopic(name, {.partitions = 100'001}), kTooLarge);
  EXPECT_ERROR(backend_->CreateTopic(name, {.retention = Duration(-1)}), kInvalidArgument);
}

TEST_P(Conformance, NothingCreatesAMissingTopic) {
  const std::string name = Unique("missing");
  for (const TopicPartition& missing : {TopicPartition{name, 0}, {topic_, 2}, {topic_, -1}}) {
    EXPECT_ERROR(backend_->WatermarksOf(missing), kUnknownTopic);
    EXPECT_ERROR(backend_->OffsetForTime(missing, Timestamp()), kUnknownTopic);
    EXPECT_ERROR(backend_->DeleteBefore(missing, 0), kUnknownTopic);
    EXPECT_ERROR(backend_->ResetOffsets(group_, {{missing, 0}}), kUnknownTopic);
    EXPECT_ERROR(Must(backend_->NewConsumer())->Assign({missing}), kUnknownTopic);
    EXPECT_ERROR(Must(backend_->NewProducer())->Send(missing.topic, missing.partition, {}),
                 kUnknownTopic);
  }
  EXPECT_ERROR(backend_->AlterTopic(name, {}), kUnknownTopic);
  EXPECT_ERROR(backend_->DeleteTopic(name), kUnknownTopic);
  EXPECT_ERROR(backend_->IdentityOf(name), kUnknownTopic);
  EXPECT_ERROR(Must(backend_->NewConsumer({.group = group_}))->Subscribe({name}), kUnknownTopic);
  EXPECT_FALSE(Must(backend_->ListTopics()).contains(name));
}

TEST_P(Conformance, DeletedTopicStartsAfresh) {
  Put(first_, "a b");
  ASSERT_OK(backend_->ResetOffsets(group_, {{first_, 2}}));
  ASSERT_OK(backend_->DeleteTopic(topic_));
  EXPECT_FALSE(Must(backend_->ListTopics()).contains(topic_));
  ExpectCommitted({});
  ASSERT_OK(backend_->CreateTopic(topic_));
  Put(first_, "c");
  EXPECT_EQ(Read(first_), "c");
  ExpectMarks(first_, {0, 1, 1});
}

TEST_P(Conformance, DeleteBeforeRaisesTheStart) {
  Put(first_, "a b c");
  ASSERT_OK(backend_->DeleteBefore(first_, 2));
  ASSERT_OK(backend_->DeleteBefore(first_, 1));
  EXPECT_ERROR(backend_->DeleteBefore(first_, -1), kOffsetOutOfRange);
  EXPECT_ERROR(backend_->DeleteBefore(first_, 4), kOffsetOutOfRange);
  EXPECT_EQ(Must(backend_->WatermarksOf(first_)), (Watermarks{2, 3, 3}));
  EXPECT_EQ(Read(first_), "c");
}

TEST_P(Conformance, OffsetForTimeFindsTheFirstRecordThatLate) {
  const auto producer = Must(backend_->NewProducer());
  for (const int time : {100, 300, 200, 400}) {
    ASSERT_OK(producer->Send(topic_, 0, {.timestamp = Timestamp(Duration(time))}));
  }
  ASSERT_OK(producer->Flush());
  for (const auto& [time, offset] :
       {std::pair{-1, 0}, {100, 0}, {101, 1}, {200, 1}, {301, 3}, {401, 4}}) {
    EXPECT_EQ(Must(backend_->OffsetForTime(first_, Timestamp(Duration(time)))), offset) << time;
  }
}

TEST_P(Conformance, HandlesOutliveTheirBackend) {
  const auto producer = Must(backend_->NewProducer());
  const auto consumer = Assigned(*backend_, {first_});
  EXPECT_FALSE(Must(backend_->IdentityOf(topic_)).empty());
  backend_.reset();
  Records records;
  EXPECT_ERROR(producer->Send(topic_, {}), kClosed);
  EXPECT_ERROR(consumer->Poll(Duration(0), records), kClosed);
}

}  // namespace
}  // namespace oncelog::test
