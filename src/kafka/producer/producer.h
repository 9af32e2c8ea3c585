// A Producer on librdkafka. ProducerPhases keeps the order of its calls, and ProducerSession makes
// them.
#ifndef ONCELOG_KAFKA_PRODUCER_PRODUCER_H_
#define ONCELOG_KAFKA_PRODUCER_PRODUCER_H_

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "client/producer_phases.h"
#include "kafka/cluster/cluster.h"
#include "kafka/producer/session.h"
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
  using Call = client::Call;

  bool transactional() const { return !options_.transactional_id.empty(); }
  Deadline NewDeadline() const { return Deadline(options_.call_timeout); }

  // Runs `use(phases_)` under their lock.
  template <typename Use>
  auto WithPhases(const Use& use) {
    const std::lock_guard lock(mutex_);
    return std::invoke(use, phases_);
  }
  absl::Status Check(Call call);
  absl::Status CheckUsable() const;
  // Checks a transaction call, and keeps the others out for as long as the lock is held.
  absl::StatusOr<std::unique_lock<std::mutex>> StartCall(Call call);
  // Passes on `status`, or a graver error. A failure dooms the open transaction.
  absl::Status DoomIfFailed(absl::Status status);
  // The same for the result of a flush, where the failure is an earlier call's, so this `call` is
  // refused as in any doomed transaction.
  absl::Status CheckFlushed(Call call, absl::Status flushed);

  absl::Status SendTo(std::string_view topic, std::optional<int> partition, const Record& record);
  absl::Status SendOffsets(Consumer& consumer, const Offsets* offsets);
  absl::Status DeliverAll(Deadline deadline);

  const std::shared_ptr<Cluster> cluster_;
  const ProducerOptions options_;

  // Held by each transaction call throughout, since librdkafka allows one at a time.
  std::mutex control_;
  // Sent with the commit, so that they hold up the topic's readers only for that long.
  std::map<std::string, std::string> bookmarks_;
  bool has_bookmark_topic_ = false;

  std::mutex mutex_;  // Guards `phases_`, and is never held across a call.
  client::ProducerPhases phases_{transactional()};

  ProducerSession session_;  // Last, because on_delivery may use the others.
};

}  // namespace oncelog::kafka

#endif  // ONCELOG_KAFKA_PRODUCER_PRODUCER_H_
