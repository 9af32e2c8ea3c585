// A Producer on librdkafka: the order of its calls, and what dooms a transaction.
#ifndef ONCELOG_KAFKA_PRODUCER_H_
#define ONCELOG_KAFKA_PRODUCER_H_

#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "kafka/cluster.h"
#include "kafka/producer_session.h"
#include "oncelog/producer.h"

namespace oncelog::kafka {

class KafkaProducer final : public Producer {
 public:
  static absl::StatusOr<std::unique_ptr<Producer>> Create(std::shared_ptr<Cluster> cluster,
                                                          ProducerOptions options);

  KafkaProducer(std::shared_ptr<Cluster> cluster, ProducerOptions options)
      : cluster_(std::move(cluster)), options_(std::move(options)), session_(*cluster_, options_) {}
  ~KafkaProducer() override;

  absl::Status Send(std::string_view topic, const Record& record) override {
    return SendTo(topic, std::nullopt, record);
  }
  absl::Status Send(std::string_view topic, int partition, const Record& record) override {
    return SendTo(topic, partition, record);
  }
  absl::Status Flush() override;
  absl::Status InitTransactions() override;
  absl::Status BeginTransaction() override;
  absl::Status SendOffsetsToTransaction(Consumer& consumer) override {
    return SendOffsets(consumer, nullptr);
  }
  absl::Status SendOffsetsToTransaction(Consumer& consumer, const Offsets& offsets) override {
    return SendOffsets(consumer, &offsets);
  }
  absl::Status SetBookmark(std::string_view name, std::string_view value) override;
  absl::Status CommitTransaction() override;
  absl::Status AbortTransaction() override;

  std::shared_ptr<Sender> sender() const { return session_.sender(); }

 private:
  enum class Phase {
    kNew,
    kReady,
    kOpen,
    kDoomed,   // Only an abort can follow, and it may have been started.
    kInDoubt,  // Only the commit's repetition can follow.
  };

  bool transactional() const { return !options_.transactional_id.empty(); }
  Deadline NewDeadline() const { return Deadline(options_.call_timeout); }

  Phase phase() const;
  void Enter(Phase phase);
  absl::Status Require(Phase wanted) const;
  absl::Status CheckUsable() const;
  absl::StatusOr<std::unique_lock<std::mutex>> TakeControl();
  absl::Status DoomIfFailed(absl::Status status);
  absl::Status AbortedIfFailed(absl::Status status);

  absl::Status SendTo(std::string_view topic, std::optional<int> partition, const Record& record);
  absl::Status SendOffsets(Consumer& consumer, const Offsets* offsets);
  absl::Status AddOffsets(Consumer& consumer, const Offsets* offsets);
  absl::Status DeliverAll(Deadline deadline);

  const std::shared_ptr<Cluster> cluster_;
  const ProducerOptions options_;

  // Held by each transaction call throughout, since librdkafka allows one at a time.
  std::mutex control_;
  // Sent with the commit, so that they hold up the topic's readers only for that long.
  std::map<std::string, std::string> bookmarks_;
  bool has_bookmark_topic_ = false;

  mutable std::mutex mutex_;  // Guards these two, and is never held across a call.
  Phase phase_ = Phase::kNew;
  absl::Status doom_;

  ProducerSession session_;  // Last, because on_delivery may use the others.
};

}  // namespace oncelog::kafka

#endif  // ONCELOG_KAFKA_PRODUCER_H_
