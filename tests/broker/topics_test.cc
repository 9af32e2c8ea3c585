// Metadata, and the admin calls for topics.
#include "broker/fixture.h"

namespace oncelog::broker {
namespace {

class Topics : public NodeTest {
 protected:
  Code Create(CreateTopicsRequest::Topic topic, bool validate_only = false) {
    return Ask(CreateTopicsRequest{{std::move(topic)}, 0, validate_only}).topics.at(0).error;
  }

  Code Change(SettingChange change) {
    IncrementalAlterConfigsRequest request;
    request.resources = {{ResourceType::kTopic, "t", {std::move(change)}}};
    return Ask(request).results.at(0).error;
  }

  NullableString SettingOf(const std::string& topic, const std::string& name) {
    const DescribeConfigsRequest request = {{{ResourceType::kTopic, topic, {name}}}};
    return Ask(request).results.at(0).entries.at(0).setting.value;
  }
};

TEST_F(Topics, AreCreatedOnDemandOnlyIfBothSidesAllowIt) {
  const auto find = [&](const std::string& name, bool allow) {
    return Ask(MetadataRequest{{{name}}, allow}).topics.at(0).error;
  };
  EXPECT_EQ(find("new", false), Code::kUnknownTopicOrPartition);
  EXPECT_EQ(find("new", true), Code::kNone);
  EXPECT_EQ(find("bad name", true), Code::kInvalidTopic);
  Restart({.auto_create_topics = false});
  EXPECT_EQ(find("newer", true), Code::kUnknownTopicOrPartition);
  EXPECT_EQ(Ask(MetadataRequest()).topics.size(), 2U);
  EXPECT_EQ(Ask(MetadataRequest{std::vector<std::string>()}).topics.size(), 0U);
  EXPECT_EQ(Ask(MetadataRequest{std::vector<std::string>()}, 0).topics.size(), 2U);
}

TEST_F(Topics, CreationIsCheckedAndTakesAnyReplicationFactor) {
  EXPECT_EQ(Create({"t"}), Code::kTopicAlreadyExists);
  EXPECT_EQ(Create({"a/b"}), Code::kInvalidTopic);
  EXPECT_EQ(Create({"new", 0}), Code::kInvalidPartitions);
  for (const Setting& bad : std::vector<Setting>{{"retention.msec", "1"},
                                                 {"retention.ms", "1d"},
                                                 {"cleanup.policy", "compacted"},
                                                 {"message.timestamp.type", "Now"}}) {
    EXPECT_EQ(Create({.name = "new", .settings = {bad}}), Code::kInvalidConfig) << bad.name;
  }
  EXPECT_EQ(Create({"new"}, /*validate_only=*/true), Code::kNone);
  EXPECT_ERROR(log_->OptionsOf("new"), kUnknownTopic);
  EXPECT_EQ(
      Create({"new", 4, 3, {}, {{"cleanup.policy", "compact,delete"}, {"retention.ms", "5"}}}),
      Code::kNone);
  EXPECT_EQ(Must(log_->OptionsOf("new")), (TopicOptions{.partitions = 4, .compact = true}));
  EXPECT_EQ(SettingOf("new", "retention.ms"), "5");
}

TEST_F(Topics, OnlyGrow) {
  const auto widen = [&](int to) {
    return Ask(CreatePartitionsRequest{{{"t", to}}}).topics.at(0).error;
  };
  EXPECT_EQ(widen(2), Code::kInvalidPartitions);
  EXPECT_EQ(widen(3), Code::kNone);
  EXPECT_EQ(Must(log_->OptionsOf("t")).partitions, 3);
}

TEST_F(Topics, SettingsTakeEffectAndGoWithTheirTopic) {
  using enum SettingChange::Operation;
  EXPECT_EQ(Change({"max.message.bytes", kSet, "10"}), Code::kNone);
  EXPECT_EQ(Only(Ask(Producing(BatchOf("a")))).error, Code::kMessageTooLarge);
  EXPECT_EQ(Change({"max.message.bytes", kDelete}), Code::kNone);
  EXPECT_EQ(Only(Ask(Producing(BatchOf("a")))).error, Code::kNone);
  EXPECT_EQ(Change({"cleanup.policy", kAppend, "compact"}), Code::kInvalidConfig);
  EXPECT_EQ(Change({"preallocate", kSet, std::string(5000, 'x')}), Code::kInvalidConfig);
  EXPECT_EQ(Change({"retention.ms", kSet, "5"}), Code::kNone);
  ASSERT_OK(log_->DeleteTopic("t"));
  ASSERT_OK(log_->CreateTopic("t", {.compact = true, .retention = Duration(77)}));
  EXPECT_EQ(SettingOf("t", "retention.ms"), "77");
  EXPECT_EQ(Change({"cleanup.policy", kSubtract, "delete"}), Code::kNone);
  EXPECT_EQ(SettingOf("t", "cleanup.policy"), "compact");
}

TEST_F(Topics, LogAppendTimeStampsRecordsAndARetryIsStillFound) {
  ASSERT_EQ(Change({"message.timestamp.type", {}, "LogAppendTime"}), Code::kNone);
  const std::string batch =
      BatchOf("a", {.producer = Ask(InitProducerIdRequest()).producer, .base_sequence = 0});
  const std::int64_t stamp = Only(Ask(Producing(batch))).log_append_time_ms;
  EXPECT_GT(stamp, 1'000'000'000'000);
  EXPECT_TRUE(test::Eventually([&] { return log_->WallTime() > Timestamp(Duration(stamp)); }));
  EXPECT_EQ(Only(Ask(Producing(batch))).log_append_time_ms, stamp);
  EXPECT_EQ(Stored(), "a");
  BatchHeader fetched;
  Decoder(Only(Ask(Fetching(0))).records.data).Visit(fetched);
  EXPECT_EQ(fetched.attributes, BatchHeader::kLogAppendTime);
  EXPECT_EQ(fetched.max_timestamp, stamp);
}

}  // namespace
}  // namespace oncelog::broker
