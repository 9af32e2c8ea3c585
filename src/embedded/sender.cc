#include "embedded/sender.h"

#include <algorithm>

#include "base/ids.h"
#include "base/shortage.h"
#include "engine/write/producers.h"

namespace oncelog::embedded {

absl::Status Sender::Linger() {
  const os::Instant due =
      send_at_ > 0 ? os::After(engine_.context.clock().Now(), options_.linger) : os::kNever;
  lingering_ = engine_.maintenance.linger_timers.Schedule(due, weak_from_this());
  return lingering_ ? absl::OkStatus()
                    : MakeError(Error::kClosed, "the log is closing; open it again");
}

void Sender::SendAll() {
  for (const std::shared_ptr<PartitionBatch>& batch : accumulator_.filled()) {
    if (batch->size > 0) Send(*batch);
    batch->listed = false;
  }
  accumulator_.filled().clear();
}

void Sender::FailAll(const absl::Status& cause) {
  if (transaction) error.Update(cause);
  for (const std::shared_ptr<PartitionBatch>& batch : accumulator_.filled()) {
    if (batch->size > 0) Finish(*batch, Outcome(cause));
  }
}

void Sender::Send(PartitionBatch& batch) {
  absl::StatusOr<Outcome> outcome = transaction && !error.ok() ? error : Append(batch);
  if (outcome.ok()) {
    Finish(batch, *std::move(outcome));
    if (!transaction && sent_ != 0) DeliverAfterSync(batch);
    return;
  }
  const absl::Status failure = transaction ? outcome.status() : Dropped(outcome.status());
  error.Update(failure);
  Finish(batch, Outcome(failure));
}

absl::StatusOr<Sender::Outcome> Sender::Append(PartitionBatch& batch) {
  if (!transaction && options_.idempotent && !identity_) RETURN_IF_ERROR(TakeIdentity());
  const std::int64_t owner =
      transaction ? NumberOf(*transaction) : NumberOf(identity_.value_or(ProducerIdentity()).id);
  if (std::exchange(batch.sequence_owner, owner) != owner) batch.sequence = 0;
  const engine::Encoded encoded = {
      {batch.room.data(), batch.size}, batch.summary, options_.compression, batch.stream};
  const engine::Batch request = {batch.id,
                                 identity_ ? &*identity_ : nullptr,
                                 transaction ? &*transaction : nullptr,
                                 batch.sequence,
                                 {},
                                 &encoded};
  absl::StatusOr<Outcome> outcome;
  engine::Position readable_at = 0;
  const absl::Status status =
      Retry([&] { return (outcome = engine_.appender.Submit(request, readable_at)).status(); });
  sent_ = std::max(sent_, readable_at);
  // The next batch must not be taken for this one, so it goes under a new identity.
  if (ErrorOf(status) == Error::kOutcomeUnknown) Retire();
  RETURN_IF_ERROR(status);
  batch.sequence += static_cast<Sequence>(batch.summary.count);
  return outcome;
}

absl::Status Sender::TakeIdentity() {
  ProducerIdentity identity = {};
  RETURN_IF_ERROR(Retry([&]() -> absl::Status {
    ASSIGN_OR_RETURN(identity, engine_.store.Change(engine::InitProducer, std::nullopt).Await());
    engine_.maintenance.expiry.Hold(identity.id);
    return absl::OkStatus();
  }));
  identity_ = identity;
  return absl::OkStatus();
}

void Sender::Retire() {
  const std::optional<ProducerIdentity> identity = std::exchange(identity_, std::nullopt);
  if (!identity) return;
  engine_.maintenance.expiry.Release(identity->id);
  // If this fails, it expires.
  engine_.store.Change(engine::CloseProducer, *identity).Await().IgnoreError();
}

absl::Status Sender::Retry(absl::FunctionRef<absl::Status()> call) const {
  absl::Status status = OrOutOfMemory(call);
  if (status.ok()) return status;
  os::Clock& clock = engine_.context.clock();
  const os::Instant deadline = os::After(clock.Now(), options_.call_timeout);
  absl::Status unknown;
  Duration pause(0);
  for (int retries = 0;; ++retries, pause = std::clamp(2 * pause, Duration(1), Duration(1000))) {
    const Error kind = ErrorOf(status);
    if (kind == Error::kOutcomeUnknown) unknown.Update(status);
    if (kind != Error::kOutcomeUnknown && kind != Error::kUnavailable) break;
    if (retries >= options_.retries || clock.Now() >= deadline) break;
    os::Signal never;
    clock.Wait(never, std::min(deadline, clock.Now() + pause));
    status = OrOutOfMemory(call);
  }
  // That a transaction has ended settles it. Any other refusal says nothing of the earlier try.
  const Error kind = ErrorOf(status);
  const bool settled = status.ok() || kind == Error::kFenced || kind == Error::kTransactionAborted;
  return settled || unknown.ok() ? status : unknown;
}

void Sender::PrepareDelivery(PartitionBatch& batch) {
  engine::CallbackQueue::Reserve(batch.ticket);
  engine::CallbackQueue::Reserve(batch.reminder);
  batch.delivery = std::make_unique<Delivery>(Delivery{batch.id});
}

void Sender::Finish(PartitionBatch& batch, Outcome outcome) {
  if (options_.on_delivery) {
    batch.delivery->count = batch.summary.count;
    // It is small enough for a Callback to hold without memory of its own.
    auto deliver = [this, delivery = std::move(batch.delivery)](absl::StatusOr<Appended> appended) {
      // A retry is never older than five batches, so its offset is known.
      absl::StatusOr<Offset> offset =
          appended.ok() ? absl::StatusOr<Offset>(appended->first_offset.value_or(0))
                        : appended.status();
      for (std::size_t i = 0; i < delivery->count; ++i) {
        HadMemoryFor([&] { options_.on_delivery(delivery->partition, offset); });
        if (offset.ok()) ++*offset;
      }
    };
    engine::Store::Then(std::move(outcome), {std::move(deliver)}, deliveries_, batch.ticket);
  }
  batch.Clear();
}

void Sender::DeliverAfterSync(PartitionBatch& batch) {
  if (!options_.on_delivery) return engine_.context.RequestSync(sent_);
  auto remind = [weak = weak_from_this()](const absl::Status& /*synced*/) {
    if (const std::shared_ptr<Sender> sender = weak.lock()) sender->RemindOfDeliveries();
  };
  engine_.store.WhenSynced(sent_, absl::OkStatus(), /*is_change=*/false, {std::move(remind)},
                           batch.reminder);
}

// In a harness, the mutex may be held by an instance that is stalled. That one then runs the
// deliveries itself, once it has let go.
void Sender::RemindOfDeliveries() {
  if (engine_.context.admits_one_thread()) {
    if (!mutex.try_lock()) return;
    mutex.unlock();
  }
  RunDeliveries(/*wait=*/false);
}

void Sender::AwaitSent() {
  const engine::Position position = sent_;
  if (position == 0) return;
  const absl::Status status = os::Without(mutex, [&] { return engine_.store.Wait({position}); });
  if (sent_ == position) sent_ = 0;
  if (status.ok()) return;
  // A refusal must not hide that earlier records may be stored.
  error = status;
  after_failed_sync_ = engine::Unconfirmed(status);
}

bool Sender::Fire() {
  if (options_.on_delivery && !engine_.context.MayCallHost()) return false;
  // Its holder may be waiting for the disk, and other timers should not.
  if (!mutex.try_lock()) return false;
  {
    const os::Lock lock(mutex, std::adopt_lock);
    lingering_ = false;
    SendAll();
  }
  RunDeliveries(/*wait=*/false);
  return true;
}

absl::Status Sender::FireAtClose() {
  absl::Status status;
  {
    const os::Lock lock(mutex);
    lingering_ = false;
    if (transaction) {
      FailAll(MakeError(Error::kClosed, "the log was closed before the transaction's commit"));
    } else if (options_.transactional_id.empty()) {
      SendAll();
      AwaitSent();
      status = error;  // Close() reports it unless a Flush() has.
    }
  }
  RunDeliveries(/*wait=*/false);
  return status;
}

}  // namespace oncelog::embedded
