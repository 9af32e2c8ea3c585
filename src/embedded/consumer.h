// The Consumer of a Log.
#ifndef ONCELOG_EMBEDDED_CONSUMER_H_
#define ONCELOG_EMBEDDED_CONSUMER_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "client/moved_positions.h"
#include "embedded/poller.h"
#include "embedded/subscription.h"
#include "engine/open/engine.h"
#include "oncelog/consumer.h"

namespace oncelog::embedded {

class LogConsumer final : public Consumer, public client::TracksMoves {
 public:
  LogConsumer(std::shared_ptr<engine::Engine> engine, ConsumerOptions options);
  ~LogConsumer() override;
  LogConsumer(const LogConsumer&) = delete;
  LogConsumer& operator=(const LogConsumer&) = delete;

  absl::Status Subscribe(std::vector<std::string> topics) override;
  absl::Status Assign(std::vector<TopicPartition> partitions) override;
  absl::Status Poll(Duration timeout, Records& records) override;
  absl::Status Seek(const TopicPartition& partition, Offset offset) override;
  absl::Status Rewind() override;
  absl::StatusOr<Offsets> Positions() override;
  absl::StatusOr<bool> AtEnd() override;
  absl::Status Commit() override;
  absl::Status Pause(absl::Span<const TopicPartition> partitions) override;
  absl::Status Resume(absl::Span<const TopicPartition> partitions) override;
  void Wakeup() override;
  absl::StatusOr<int> ReadyDescriptor() override;
  absl::StatusOr<Offsets> TakeMovedPositions() override;

  bool Reads(const engine::Engine& engine) const { return engine_.get() == &engine; }

  // Writes `offsets`, or else the positions, in one step with the check that they are still its
  // own.
  absl::Status WriteOffsets(std::optional<TransactionId> transaction, const Offsets* offsets);

 private:
  // Store::Peek(), after the subscription has learnt of any rebalance.
  template <typename Body>
  auto Peek(const Body& body) -> std::invoke_result_t<Body, engine::ReadAccess&>;
  // The same for a call that changes what the next poll gives.
  template <typename Body>
  absl::Status Steer(const Body& body);
  absl::Status CommitAndPoll(Duration timeout, Records& records);
  void UpdateReadiness();
  Offsets PositionsForInterceptor();

  const std::shared_ptr<engine::Engine> engine_;
  engine::Store& store_ = engine_->store;
  const ConsumerOptions options_;
  const std::uint64_t serial_;
  Subscription subscription_{options_};
  Places& places_ = subscription_.places();
  Poller poller_{*engine_, options_, subscription_};
  os::Mutex wakeup_mutex_{os::LockRank::kWakeup};
  os::Instant auto_commit_due_;
  os::Instant polled_at_ = {};  // When the last poll began.
  std::shared_ptr<engine::Lookout::Duty> lookout_;
};

absl::StatusOr<std::unique_ptr<Consumer>> NewConsumer(std::shared_ptr<engine::Engine> engine,
                                                      ConsumerOptions options);

}  // namespace oncelog::embedded

#endif  // ONCELOG_EMBEDDED_CONSUMER_H_
