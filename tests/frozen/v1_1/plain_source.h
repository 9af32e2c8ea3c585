// A source that keeps no history of its records, as Kafka keeps none.
#ifndef ONCELOG_TESTS_FROZEN_V1_1_PLAIN_SOURCE_H_
#define ONCELOG_TESTS_FROZEN_V1_1_PLAIN_SOURCE_H_

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "apps.h"
#include "oncelog/oncelog.h"

namespace oncelog::frozen {

class PlainSource : public Backend {
 public:
  // Its topic "rows" has a record for each letter.
  explicit PlainSource(std::string_view letters) {
    log_->CreateTopic("rows").IgnoreError();
    for (const char& letter : letters) {
      log_->Append({"rows", 0}, {{"key", std::string_view(&letter, 1), {}, Second(1)}}).value();
    }
  }

  absl::StatusOr<std::unique_ptr<Producer>> NewProducer(ProducerOptions options) override {
    return log_->NewProducer(std::move(options));
  }
  absl::StatusOr<std::unique_ptr<Consumer>> NewConsumer(ConsumerOptions options) override {
    return log_->NewConsumer(std::move(options));
  }
  absl::Status CreateTopic(std::string_view name, const TopicOptions& options) override {
    return log_->CreateTopic(name, options);
  }
  absl::Status AlterTopic(std::string_view name, const TopicOptions& options) override {
    return log_->AlterTopic(name, options);
  }
  absl::Status DeleteTopic(std::string_view name) override { return log_->DeleteTopic(name); }
  absl::StatusOr<std::map<std::string, TopicOptions>> ListTopics() override {
    return log_->ListTopics();
  }
  absl::StatusOr<Watermarks> WatermarksOf(const TopicPartition& partition) override {
    return log_->WatermarksOf(partition);
  }
  absl::StatusOr<Offset> OffsetForTime(const TopicPartition& partition, Timestamp at) override {
    return log_->OffsetForTime(partition, at);
  }
  absl::Status DeleteBefore(const TopicPartition& partition, Offset offset) override {
    return log_->DeleteBefore(partition, offset);
  }
  absl::StatusOr<std::vector<std::string>> ListGroups() override { return log_->ListGroups(); }
  absl::StatusOr<Offsets> CommittedOffsets(std::string_view group) override {
    return log_->CommittedOffsets(group);
  }
  absl::Status ResetOffsets(std::string_view group, const Offsets& offsets) override {
    return log_->ResetOffsets(group, offsets);
  }
  absl::StatusOr<std::optional<std::string>> Bookmark(std::string_view name) override {
    return log_->Bookmark(name);
  }

 private:
  const std::unique_ptr<Log> log_ = Log::OpenInMemory().value();
};

inline absl::Status FillTableFrom(std::string_view letters, Table& table) {
  PlainSource source(letters);
  return FillTable(source, table);
}

}  // namespace oncelog::frozen

#endif  // ONCELOG_TESTS_FROZEN_V1_1_PLAIN_SOURCE_H_
