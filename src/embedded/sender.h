// A producer's batches on their way to the log: linger, sequences, retries and delivery.
#ifndef ONCELOG_EMBEDDED_SENDER_H_
#define ONCELOG_EMBEDDED_SENDER_H_

#include <memory>
#include <optional>
#include <string_view>
#include <utility>

#include "absl/functional/function_ref.h"
#include "embedded/accumulator.h"
#include "engine/open/engine.h"
#include "oncelog/limits.h"
#include "oncelog/producer.h"
#include "os/light_mutex.h"

namespace oncelog::embedded {

// The linger timers know it by weak pointers.
class Sender final : public engine::LingerTimers::Task,
                     public std::enable_shared_from_this<Sender> {
 public:
  Sender(engine::Engine& engine, const ProducerOptions& options)
      : engine_(engine), options_(options), accumulator_(engine.store) {}

  // Sets `sent` if a batch left, so that there may be callbacks to run.
  // An error means that the record was not accepted.
  [[gnu::always_inline]] absl::Status Add(std::string_view topic, std::optional<int> partition,
                                          const Record& record, bool& sent)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex) {
    // Clang does not see that the lambda runs under the lock.
    return OrOutOfMemory([&]() __attribute__((always_inline)) ABSL_NO_THREAD_SAFETY_ANALYSIS {
      PartitionBatch* batch = nullptr;
      RETURN_IF_ERROR(accumulator_.Route(topic, partition, record, batch));
      if (!lingering_) [[unlikely]]
        RETURN_IF_ERROR(Linger());
      if (batch->size == 0 && options_.on_delivery) PrepareDelivery(*batch);
      batch->Add(record);
      sent = batch->size >= send_at_ || batch->summary.max_bytes >= kMostBeforeSending;
      if (sent) [[unlikely]]
        Send(*batch);
      return absl::OkStatus();
    });
  }

  // Appends every batch; or after an error in a transaction, fails them.
  void SendAll() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex);
  // Drops every batch. That dooms a transaction, which must not commit without them.
  void FailAll(const absl::Status& cause) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex);

  // Waits until all that was appended can be read. It lets go of the mutex meanwhile.
  void AwaitSent() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex);

  // Clears `error`, unless a failed sync has finished the producer, and returns what it was.
  absl::Status TakeError() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex) {
    return std::exchange(error, after_failed_sync_);
  }

  // Repeats a call whose answer was lost, as far as the options allow.
  absl::Status Retry(absl::FunctionRef<absl::Status()> call) const;

  // Gives up the identity that plain batches were sent under.
  void Retire() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex);

  // As CallbackQueue::Run(), for on_delivery. That may call the producer.
  void RunDeliveries(bool wait) ABSL_LOCKS_EXCLUDED(mutex) {
    if (options_.on_delivery) deliveries_.Run(wait);
  }

  bool Fire() override;
  absl::Status FireAtClose() override;

  os::LightMutex mutex{os::LockRank::kProducer};
  std::optional<TransactionId> transaction ABSL_GUARDED_BY(mutex);  // That batches belong to.
  absl::Status error ABSL_GUARDED_BY(mutex);  // The first of any batch, until the owner clears it.

 private:
  using Outcome = engine::Appender::Outcome;

  // With this much and the largest record, a batch is still within its limit.
  static constexpr std::size_t kMostBeforeSending = limits::kBatchBytes / 4;

  // No record is accepted without a timer, and none is given once Close() has begun to send what
  // producers hold. Where records do not linger, it never falls due.
  absl::Status Linger() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex);
  void Send(PartitionBatch& batch) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex);
  absl::StatusOr<Outcome> Append(PartitionBatch& batch) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex);
  absl::Status TakeIdentity() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex);
  static void PrepareDelivery(PartitionBatch& batch);
  // Empties the batch, and has on_delivery told of its records. It needs no memory.
  void Finish(PartitionBatch& batch, Outcome outcome);
  // Asks for the sync that the batch waits for, which then runs on_delivery.
  void DeliverAfterSync(PartitionBatch& batch) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex);
  void RemindOfDeliveries() ABSL_LOCKS_EXCLUDED(mutex);

  engine::Engine& engine_;
  const ProducerOptions options_;
  const std::size_t send_at_ = options_.linger > Duration::zero() ? options_.batch_bytes : 0;
  engine::CallbackQueue deliveries_{engine_.context.progress, /*nests=*/false};
  Accumulator accumulator_ ABSL_GUARDED_BY(mutex);
  std::optional<ProducerIdentity> identity_ ABSL_GUARDED_BY(mutex);
  bool lingering_ ABSL_GUARDED_BY(mutex) = false;
  engine::Position sent_ ABSL_GUARDED_BY(mutex) = 0;  // What AwaitSent() waits for.
  absl::Status after_failed_sync_ ABSL_GUARDED_BY(mutex);
};

}  // namespace oncelog::embedded

#endif  // ONCELOG_EMBEDDED_SENDER_H_
