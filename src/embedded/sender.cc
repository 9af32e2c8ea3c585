#include "embedded/sender.h"

#include <algorithm>
#include <condition_variable>

#include "base/ids.h"
#include "base/shortage.h"
#include "oncelog/limits.h"

namespace oncelog::embedded {

absl::Status Sender::Linger() {
  const os::Instant due =
      send_at_ > 0 ? os::After(engine_.core.clock().Now(), options_.linger) : os::kNever;
  lingering_ = engine_.timers.Schedule(due, weak_from_this());
  return lingering_ ? absl::OkStatus()
                    : MakeError(Error::kClosed, "the log is closing; open it again");
}

void Sender::SendAll() {
  for (const std::shared_ptr<Lane>& lane : accumulator_.filled()) {
    if (lane->size > 0) Send(*lane);
    lane->listed = false;
  }
  accumulator_.filled().clear();
}

void Sender::FailAll(const absl::Status& cause) {
  if (transaction) error.Update(cause);
  for (const std::shared_ptr<Lane>& lane : accumulator_.filled()) {
    if (lane->size > 0) deliveries.Add(lane->ticket, lane->summary.count, cause, 0);
    lane->Clear();
  }
}

void Sender::Send(Lane& lane) {
  engine::Position position = 0;
  absl::StatusOr<Offset> offset = transaction && !error.ok() ? error : Append(lane, position);
  if (!offset.ok() && !transaction) {
    offset = Dropped(offset.status());
    engine_.timers.KeepForClose(weak_from_this());  // Close() reports it unless a Flush() has.
  }
  error.Update(offset.status());
  sent_ = std::max(sent_, position);
  // In a transaction an offset promises nothing, so it need not wait.
  const bool waits = offset.ok() && !transaction && engine_.core.awaits_sync;
  deliveries.Add(lane.ticket, lane.summary.count, std::move(offset), waits ? position : 0);
  lane.Clear();
  if (!waits) return;
  engine::Lock lock = engine_.core.Acquire();
  WatchDurability(lock, position);
}

absl::StatusOr<Offset> Sender::Append(Lane& lane, engine::Position& position) {
  if (!transaction && options_.idempotent && !identity_) {
    RETURN_IF_ERROR(Retry([&]() -> absl::Status {
      ASSIGN_OR_RETURN(const ProducerIdentity identity, engine_.producers.Init(""));
      engine_.expiry.Hold(identity.id);
      identity_ = identity;
      return absl::OkStatus();
    }));
  }
  const std::int64_t owner =
      transaction ? NumberOf(*transaction) : NumberOf(identity_.value_or(ProducerIdentity()).id);
  if (std::exchange(lane.sequence_owner, owner) != owner) lane.sequence = 0;
  const engine::Encoded encoded = {
      {lane.room.data(), lane.size}, lane.summary, options_.compression, lane.stream};
  const engine::Batch batch = {lane.id,
                               identity_ ? &*identity_ : nullptr,
                               transaction ? &*transaction : nullptr,
                               lane.sequence,
                               {},
                               &encoded};
  Appended appended;
  const absl::Status status = Retry([&]() -> absl::Status {
    ASSIGN_OR_RETURN(appended, engine_.writer.AppendUnacknowledged(batch, position));
    return absl::OkStatus();
  });
  // The next batch must not be taken for this one, so it goes under a new identity.
  if (ErrorOf(status) == Error::kOutcomeUnknown) Retire();
  RETURN_IF_ERROR(status);
  lane.sequence += static_cast<Sequence>(lane.summary.count);
  return appended.first_offset.value_or(0);  // A retry is never older than five batches.
}

absl::Status Sender::Retry(absl::FunctionRef<absl::Status()> call) const {
  absl::Status status = OrOutOfMemory(call);
  if (status.ok()) return status;
  os::Clock& clock = engine_.core.clock();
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

// One completion at a time wakes the sync, and then runs the callbacks. After a failure or Close()
// there is no sync to wait for.
void Sender::WatchDurability(engine::Lock& lock, engine::Position position) {
  const storage::Journal& journal = *engine_.core.journal;
  const bool failed = !journal.failure().ok();
  deliveries.Reach(journal.durable(), failed ? engine_.core.UnknownOutcome() : absl::OkStatus());
  to_watch_ = std::max(to_watch_, position);
  if (failed || to_watch_ <= journal.durable() || std::exchange(watching_, true)) return;
  auto on_durable = [weak = weak_from_this()](const absl::Status&) {
    if (const auto sender = weak.lock()) sender->OnDurable();
  };
  const bool added = HadMemoryFor([&] {
    engine_.completions.ReserveSlot();
    engine_.completions.Add(engine::StatusCallback(std::move(on_durable)), absl::OkStatus());
  });
  if (added) return;
  watching_ = false;
  const engine::Position awaited = to_watch_;
  const absl::Status status = engine_.core.Acknowledge(lock, awaited);
  deliveries.Reach(status.ok() ? awaited : 0, status);
}

void Sender::OnDurable() {
  engine::Lock lock = engine_.core.Acquire();
  watching_ = false;
  WatchDurability(lock, to_watch_);
  if (lock) lock.unlock();
  deliveries.Run(/*wait=*/false);
}

void Sender::AwaitSent(std::unique_lock<os::LightMutex>& lock) {
  const engine::Position position = sent_;
  if (!engine_.core.awaits_sync || position == 0) return;
  lock.unlock();
  engine::Lock log_lock = engine_.core.Acquire();
  const absl::Status status = engine_.core.Acknowledge(log_lock, position);
  if (status.ok()) {
    deliveries.Reach(position, status);
  } else {
    OnDurable();
  }
  lock.lock();
  if (sent_ == position) sent_ = 0;
  if (status.ok()) return;
  // A refusal must not hide that earlier records may be stored.
  error = status;
  after_failed_sync_ = engine::Core::Unconfirmed(status);
}

void Sender::Retire() {
  const std::optional<ProducerIdentity> identity = std::exchange(identity_, std::nullopt);
  if (!identity) return;
  engine_.expiry.Release(identity->id);
  // If this fails, it expires.
  OrOutOfMemory([&] { return engine_.producers.Close(*identity); }).IgnoreError();
}

bool Sender::Fire() {
  std::unique_lock lock(mutex, std::try_to_lock);
  if (!lock) return false;  // Its holder may be waiting for the disk, and other timers should not.
  lingering_ = false;
  SendAll();
  lock.unlock();
  deliveries.Run(/*wait=*/false);
  return true;
}

absl::Status Sender::FireAtClose() {
  std::unique_lock lock(mutex);
  lingering_ = false;
  absl::Status status;
  if (transaction) {
    FailAll(MakeError(Error::kClosed, "the log was closed before the transaction's commit"));
  } else if (options_.transactional_id.empty()) {
    SendAll();
    AwaitSent(lock);
    status = error;
  }
  lock.unlock();
  deliveries.Run(/*wait=*/false);
  return status;
}

}  // namespace oncelog::embedded
