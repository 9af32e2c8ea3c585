// Runs one test on a log in memory, on a log on disk, and through librdkafka on real Kafka and on
// the test broker. A test never asks which.
#ifndef ONCELOG_TESTS_CONFORMANCE_FIXTURE_H_
#define ONCELOG_TESTS_CONFORMANCE_FIXTURE_H_

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "conformance/helpers.h"
#include "support/scratch.h"

namespace oncelog::test {

// "Memory", "Disk" and, if the build has them, "Kafka" and "Broker".
std::vector<std::string> BackendKinds();
// Any other kind is a log on disk too, in `directory / "log"`.
std::unique_ptr<Backend> OpenBackend(const std::string& kind, const TempDir& directory);

class Conformance : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override { ASSERT_OK(backend_->CreateTopic(topic_, {.partitions = 2})); }

  std::string NewTopic(const TopicOptions& options = {}) {
    std::string name = Unique("topic");
    EXPECT_OK(backend_->CreateTopic(name, options));
    return name;
  }

  void Put(const TopicPartition& to, const std::string& words) {
    if (plain_ == nullptr) plain_ = Must(backend_->NewProducer());
    test::Put(*plain_, to, words);
  }

  std::string Read(const TopicPartition& from, Isolation isolation = Isolation::kReadCommitted) {
    return Drain(*Assigned(*backend_, {from}, {.isolation = isolation}));
  }

  std::unique_ptr<Producer> Begun() { return test::Begun(*backend_, {.transactional_id = id_}); }

  std::unique_ptr<Consumer> Member(ConsumerOptions options = {}) {
    options.group = group_;
    auto consumer = Must(backend_->NewConsumer(std::move(options)));
    EXPECT_OK(consumer->Subscribe({topic_}));
    return consumer;
  }

  // Kafka writes a transaction's markers just after it has answered.
  void ExpectMarks(const TopicPartition& partition, const Watermarks& wanted) {
    Eventually([&] { return Must(backend_->WatermarksOf(partition)) == wanted; });
    EXPECT_EQ(Must(backend_->WatermarksOf(partition)), wanted);
  }
  void ExpectCommitted(const Offsets& wanted) {
    Eventually([&] { return Must(backend_->CommittedOffsets(group_)) == wanted; });
    EXPECT_EQ(Must(backend_->CommittedOffsets(group_)), wanted);
  }

  const TempDir directory_;
  std::unique_ptr<Backend> backend_ = OpenBackend(GetParam(), directory_);
  const std::string topic_ = Unique("topic");
  const TopicPartition first_ = {topic_, 0};
  const TopicPartition second_ = {topic_, 1};
  const std::string group_ = Unique("group");
  const std::string id_ = Unique("id");

 private:
  std::unique_ptr<Producer> plain_;
};

}  // namespace oncelog::test

#endif  // ONCELOG_TESTS_CONFORMANCE_FIXTURE_H_
