// A log behind a network that can be down.
#ifndef ONCELOG_TESTS_STREAM_REMOTE_H_
#define ONCELOG_TESTS_STREAM_REMOTE_H_

#include <functional>

#include "oncelog/oncelog.h"

namespace oncelog::test {

class Remote : public Backend {
  Log& log_;
  const bool with_history_;

  template <typename Result, typename... Parameters, typename... Arguments>
  Result Reach(Result (Log::*call)(Parameters...), const Arguments&... arguments) {
    if (down) return MakeError(Error::kUnavailable, "the network is down");
    return (log_.*call)(arguments...);
  }

 public:
  // Without it, the backend has neither identities nor histories, like one written for release 1.0.
  static constexpr bool kWithHistory = true;
  explicit Remote(Log& log, bool with_history = false) : log_(log), with_history_(with_history) {}

  bool down = false;
  std::string identity;  // Of every topic, if there is no history.
  std::function<void()> before_delete = [] {};
  std::function<void()> before_sync = [] {};
  std::function<void()> before_new_consumer = [] {};
  std::function<void()> before_look_up = [] {};  // Of a bookmark or a history.

  absl::StatusOr<std::unique_ptr<Producer>> NewProducer(ProducerOptions options) override {
    return Reach(&Log::NewProducer, options);
  }
  absl::StatusOr<std::unique_ptr<Consumer>> NewConsumer(ConsumerOptions options) override {
    before_new_consumer();
    return Reach(&Log::NewConsumer, options);
  }
  absl::Status CreateTopic(std::string_view name, const TopicOptions& options) override {
    return Reach(&Log::CreateTopic, name, options);
  }
  absl::Status AlterTopic(std::string_view name, const TopicOptions& options) override {
    return Reach(&Log::AlterTopic, name, options);
  }
  absl::Status DeleteTopic(std::string_view name) override {
    return Reach(&Log::DeleteTopic, name);
  }
  absl::StatusOr<std::map<std::string, TopicOptions>> ListTopics() override {
    return Reach(&Log::ListTopics);
  }
  absl::StatusOr<Watermarks> WatermarksOf(const TopicPartition& partition) override {
    return Reach(&Log::WatermarksOf, partition);
  }
  absl::StatusOr<Offset> OffsetForTime(const TopicPartition& partition, Timestamp at) override {
    return Reach(&Log::OffsetForTime, partition, at);
  }
  absl::Status DeleteBefore(const TopicPartition& partition, Offset offset) override {
    return Reach(&Log::DeleteBefore, partition, offset);
  }
  absl::StatusOr<std::vector<std::string>> ListGroups() override { return Reach(&Log::ListGroups); }
  absl::StatusOr<Offsets> CommittedOffsets(std::string_view group) override {
    return Reach(&Log::CommittedOffsets, group);
  }
  absl::Status ResetOffsets(std::string_view group, const Offsets& offsets) override {
    return Reach(&Log::ResetOffsets, group, offsets);
  }
  absl::StatusOr<std::optional<std::string>> Bookmark(std::string_view name) override {
    before_look_up();
    return Reach(&Log::Bookmark, name);
  }
  absl::Status Sync() override {
    const std::function<void()> hook = before_sync;  // A copy, since it may replace itself.
    hook();
    return Reach(&Log::Sync);
  }
  absl::StatusOr<std::string> IdentityOf(std::string_view topic) override {
    return with_history_ ? Reach(&Log::IdentityOf, topic) : identity;
  }
  absl::StatusOr<std::string> HistoryAt(const TopicPartition& partition, Offset offset) override {
    before_look_up();
    return with_history_ ? Reach(&Log::HistoryAt, partition, offset) : std::string();
  }
  absl::StatusOr<Continuity> CheckHistory(const TopicPartition& partition, Offset offset,
                                          std::string_view token) override {
    return Reach(&Log::CheckHistory, partition, offset, token);
  }
  Timestamp WallTime() override { return log_.WallTime(); }
  bool RunWithoutThread(std::function<bool()> step) override { return log_.RunWithoutThread(step); }
  bool HistoryCoversRecords() const override { return with_history_; }
  absl::Status DeleteBeforeIfSame(const TopicPartition& partition, Offset offset,
                                  std::string_view token) override {
    before_delete();
    return Reach(&Log::DeleteBeforeIfSame, partition, offset, token);
  }
};

}  // namespace oncelog::test

#endif  // ONCELOG_TESTS_STREAM_REMOTE_H_
