// A mirror whose topic on the cluster is deleted and created again.
#include "oncelog/mirror.h"

#include <functional>
#include <memory>
#include <string>

#include "conformance/helpers.h"
#include "kafka/admin/history.h"
#include "kafka/local_cluster.h"
#include "oncelog/log.h"

namespace oncelog::test {
namespace {

// The parameter is whether the mirror that copied the old topic lives on, or is created again.
class ReplacedOnKafka : public testing::TestWithParam<bool> {
 protected:
  // Copies "a b c".
  void Begin(Backend& from, Backend& to) {
    create_ = [&] { return Must(Mirror::Create(from, to, {.name = name_, .topics = {name_}})); };
    ASSERT_OK(from.CreateTopic(name_));
    Append(from, "a b c");
    mirror_ = create_();
    ASSERT_OK(mirror_->RunUntilIdle());
    ASSERT_EQ(Read(to), "a b c");
  }

  // Through another backend, as an operator would.
  void Replace(const std::string& words) {
    const auto other = LocalCluster::Shared().Connect();
    ASSERT_OK(other->DeleteTopic(name_));
    ASSERT_OK(other->CreateTopic(name_));
    if (!words.empty()) Append(*other, words);
    if (!GetParam()) CreateMirrorAgain();
  }
  void CreateMirrorAgain() {
    mirror_.reset();
    mirror_ = create_();
  }

  void Append(Backend& backend, const std::string& words) {
    Put(*Must(backend.NewProducer()), {name_, 0}, words);
  }
  std::string Read(Backend& backend) { return Drain(*Assigned(backend, {{name_, 0}})); }

  const std::string name_ = Unique("replaced");
  const std::unique_ptr<Backend> kafka_ = LocalCluster::Shared().Connect();
  const std::unique_ptr<Log> log_ = Must(Log::OpenInMemory());
  std::function<std::unique_ptr<Mirror>()> create_;
  std::unique_ptr<Mirror> mirror_;
};

// Without topic ids, only a shorter topic can be told from the old one.
TEST_P(ReplacedOnKafka, SourceIsRefusedUntilRealigned) {
  Begin(*kafka_, *log_);
  const std::string words = kafka::kHasTopicIds ? "v w x y z" : "x";
  Replace(words);
  EXPECT_ERROR(mirror_->RunUntilIdle(), kInvalidState, "the source topic");
  EXPECT_EQ(Read(*log_), "a b c");
  ASSERT_OK(kafka::kHasTopicIds ? mirror_->Realign(name_) : mirror_->Realign(name_, {0}));
  ASSERT_OK(mirror_->RunUntilIdle());
  EXPECT_EQ(Read(*log_), "a b c " + words);
}

TEST_P(ReplacedOnKafka, EmptyDestinationIsRefusedUntilRealigned) {
  Begin(*log_, *kafka_);
  Replace("");
  Append(*log_, "d");
  EXPECT_ERROR(mirror_->RunUntilIdle(), kInvalidState, "the destination topic");
  ASSERT_OK(mirror_->Realign(name_));
  ASSERT_OK(mirror_->RunUntilIdle());
  EXPECT_EQ(Read(*kafka_), "a b c d");
}

TEST_P(ReplacedOnKafka, DestinationWithOtherRecordsIsRefused) {
  Begin(*log_, *kafka_);
  Replace(kafka::kHasTopicIds ? "u v w x y z" : "x");
  Append(*log_, "d");
  EXPECT_ERROR(mirror_->RunUntilIdle(), kInvalidState, "the destination topic");
}

INSTANTIATE_TEST_SUITE_P(, ReplacedOnKafka, testing::Bool(), [](const auto& lives) {
  return lives.param ? "LivesOn" : "CreatedAgain";
});

}  // namespace
}  // namespace oncelog::test
