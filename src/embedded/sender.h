// A producer's batches on their way to the log: linger, sequences, retries and delivery.
#ifndef ONCELOG_EMBEDDED_SENDER_H_
#define ONCELOG_EMBEDDED_SENDER_H_

#include <memory>
#include <mutex>
#include <optional>
#include <string_view>
#include <utility>

#include "absl/functional/function_ref.h"
#include "embedded/accumulator.h"
#include "embedded/deliveries.h"
#include "engine/engine.h"
#include "oncelog/limits.h"
#include "oncelog/producer.h"
#include "os/light_mutex.h"

namespace oncelog::embedded {

// Timers and completions know it by weak pointers. Calls need `mutex` unless they say otherwise; it
// is taken before the log's lock.
class Sender final : public engine::Timers::Task, public std::enable_shared_from_this<Sender> {
 public:
  Sender(engine::Engine& engine, const ProducerOptions& options)
      : deliveries(options.on_delivery),
        engine_(engine),
        options_(options),
        accumulator_(engine.core) {}

  // Sets `sent` if a batch left, so that there may be callbacks to run.
  // An error means that the record was not accepted.
  [[gnu::always_inline]] absl::Status Add(std::string_view topic, std::optional<int> partition,
                                          const Record& record, bool& sent) {
    Lane* lane = nullptr;
    RETURN_IF_ERROR(accumulator_.Route(topic, partition, record, lane));
    if (!lingering_) [[unlikely]]
      RETURN_IF_ERROR(Linger());
    if (lane->size == 0) deliveries.Prepare(lane->id, lane->ticket);
    lane->Add(record);
    sent = lane->size >= send_at_ || lane->summary.max_bytes >= kMostBeforeSending;
    if (sent) [[unlikely]]
      Send(*lane);
    return absl::OkStatus();
  }

  // Appends every batch; or after an error in a transaction, fails them.
  void SendAll();
  // Drops every batch. That dooms a transaction, which must not commit without them.
  void FailAll(const absl::Status& cause);

  // Waits until all that was appended can be read. It lets go of `lock` meanwhile.
  void AwaitSent(std::unique_lock<os::LightMutex>& lock);

  // Clears `error`, unless a failed sync has finished the producer, and returns what it was.
  absl::Status TakeError() { return std::exchange(error, after_failed_sync_); }

  // Repeats a call whose answer was lost, as far as the options allow.
  absl::Status Retry(absl::FunctionRef<absl::Status()> call) const;

  // Gives up the identity that plain batches were sent under.
  void Retire();

  // These take the mutex themselves.
  bool Fire() override;
  absl::Status FireAtClose() override;

  os::LightMutex mutex{os::LockRank::kProducer};
  Deliveries deliveries;
  std::optional<TransactionId> transaction;  // That batches belong to.
  absl::Status error;                        // The first of any batch, until the owner clears it.

 private:
  // With this much and the largest record, a batch is still within its limit.
  static constexpr std::size_t kMostBeforeSending = limits::kBatchBytes / 4;

  // Close() finds held records, and a Send() under way, by their timer, so none is accepted without
  // one. Where records do not linger, it never falls due.
  absl::Status Linger();
  void Send(Lane& lane);
  absl::StatusOr<Offset> Append(Lane& lane, engine::Position& position);
  // Needs only the log's lock, and may release it.
  void WatchDurability(engine::Lock& lock, engine::Position position);
  void OnDurable();  // Needs neither lock.

  engine::Engine& engine_;
  const ProducerOptions options_;
  const std::size_t send_at_ = options_.linger > Duration::zero() ? options_.batch_bytes : 0;
  Accumulator accumulator_;
  std::optional<ProducerIdentity> identity_;
  bool lingering_ = false;
  engine::Position sent_ = 0;
  absl::Status after_failed_sync_;

  // The log's lock guards these.
  engine::Position to_watch_ = 0;
  bool watching_ = false;
};

}  // namespace oncelog::embedded

#endif  // ONCELOG_EMBEDDED_SENDER_H_
