// History tokens on a real broker. What they can tell depends on whether librdkafka has topic ids.
#include "kafka/admin/history.h"

#include <memory>
#include <optional>
#include <string>

#include "conformance/helpers.h"
#include "kafka/local_cluster.h"

namespace oncelog::test {
namespace {

// The verdict that takes a topic's id.
Continuity ById(Continuity verdict) { return kafka::kHasTopicIds ? verdict : Continuity::kUnknown; }

class KafkaHistory : public testing::Test {
 protected:
  void SetUp() override { Create("a b c"); }

  // Through another backend, as an operator would.
  void Create(const std::string& words) {
    ASSERT_OK(other_->CreateTopic(name_));
    Put(*Must(other_->NewProducer()), partition_, words);
  }
  void Replace(const std::string& words) {
    ASSERT_OK(other_->DeleteTopic(name_));
    Create(words);
  }

  const std::unique_ptr<Backend> backend_ = LocalCluster::Shared().Connect();
  const std::unique_ptr<Backend> other_ = LocalCluster::Shared().Connect();
  const std::string name_ = Unique("history");
  const TopicPartition partition_ = {name_, 0};
};

TEST_F(KafkaHistory, OutlastsAppendsDeletionsAndMorePartitions) {
  const std::string token = Must(backend_->HistoryAt(partition_, 2));
  Put(*Must(other_->NewProducer()), partition_, "d");
  ASSERT_OK(other_->DeleteBefore(partition_, 4));
  ASSERT_OK(other_->AlterTopic(name_, {.partitions = 2}));
  EXPECT_EQ(Must(backend_->HistoryAt(partition_, 2)), token);
  EXPECT_EQ(Must(backend_->CheckHistory(partition_, 2, token)), ById(Continuity::kSame));
  EXPECT_OK(backend_->HistoryAt({name_, 1}, 0));
}

TEST_F(KafkaHistory, DiffersInAShorterTopic) {
  const std::string token = Must(backend_->HistoryAt(partition_, 3));
  Replace("x");
  EXPECT_EQ(Must(backend_->CheckHistory(partition_, 3, token)), Continuity::kDiffers);
  EXPECT_EQ(Must(backend_->DivergedAt(partition_, 3, token)),
            kafka::kHasTopicIds ? std::optional<Offset>(0) : std::nullopt);
  EXPECT_ERROR(backend_->DeleteBeforeIfSame(partition_, 3, token), kInvalidState);
}

TEST_F(KafkaHistory, DiffersInALongerTopicByItsId) {
  const std::string at_start = Must(backend_->HistoryAt(partition_, 0));
  const std::string at_end = Must(backend_->HistoryAt(partition_, 3));
  Replace("w x y z");
  EXPECT_EQ(Must(backend_->CheckHistory(partition_, 0, at_start)), ById(Continuity::kDiffers));
  EXPECT_EQ(Must(backend_->CheckHistory(partition_, 3, at_end)), ById(Continuity::kDiffers));
}

TEST_F(KafkaHistory, DiffersOnAnotherCluster) {
  EXPECT_EQ(Must(backend_->CheckHistory(partition_, 2, "kafka1.b3RoZXI..2")), Continuity::kDiffers);
}

// As after librdkafka is upgraded.
TEST_F(KafkaHistory, TokenWithoutATopicIdIsStillTaken) {
  std::string token = Must(backend_->HistoryAt(partition_, 0));
  token = token.substr(0, token.find('.', token.find('.') + 1)) + "..";
  EXPECT_EQ(Must(backend_->CheckHistory(partition_, 3, token + "3")), Continuity::kUnknown);
  EXPECT_EQ(Must(backend_->CheckHistory(partition_, 4, token + "4")), Continuity::kDiffers);
}

TEST_F(KafkaHistory, BadArgumentsAreRefused) {
  const std::string token = Must(backend_->HistoryAt(partition_, 3));
  for (const Offset offset : {-1, 4}) {
    EXPECT_ERROR(backend_->HistoryAt(partition_, offset), kOffsetOutOfRange);
  }
  EXPECT_ERROR(backend_->HistoryAt({name_, 1}, 0), kUnknownTopic);
  EXPECT_ERROR(backend_->HistoryAt({"no such topic", 0}, 0), kUnknownTopic);
  EXPECT_ERROR(backend_->CheckHistory(partition_, 2, token), kInvalidArgument, "offset 3");
  EXPECT_ERROR(backend_->CheckHistory(partition_, 3, "kafka1.3"), kInvalidArgument);
  EXPECT_EQ(Must(backend_->CheckHistory(partition_, 3, "")), Continuity::kUnknown);
  ASSERT_OK(other_->DeleteTopic(name_));
  EXPECT_ERROR(backend_->CheckHistory(partition_, 3, token), kUnknownTopic);
}

}  // namespace
}  // namespace oncelog::test
