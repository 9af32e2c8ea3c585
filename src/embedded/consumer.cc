#include "embedded/consumer.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <utility>

#include "base/checks.h"
#include "base/intervals.h"
#include "base/refusals.h"
#include "embedded/visit.h"
#include "engine/write/group_offsets.h"

namespace oncelog::embedded {

using engine::ReadAccess;

namespace {

std::atomic<std::uint64_t> consumers_made = 0;

}  // namespace

absl::StatusOr<std::unique_ptr<Consumer>> NewConsumer(std::shared_ptr<engine::Engine> engine,
                                                      ConsumerOptions options) {
  RETURN_IF_ERROR(engine->context.CheckOpen());
  RETURN_IF_ERROR(CheckConsumerOptions(options));
  InterceptCallback(engine->context, options.on_assignment);
  return std::make_unique<LogConsumer>(std::move(engine), std::move(options));
}

LogConsumer::LogConsumer(std::shared_ptr<engine::Engine> engine, ConsumerOptions options)
    : engine_(std::move(engine)),
      options_(std::move(options)),
      serial_(++consumers_made),
      auto_commit_due_(engine_->context.clock().Now() + kAutoCommitInterval) {}

LogConsumer::~LogConsumer() {
  if (engine_->context.forked()) return;
  const Visit visit(*engine_, Visit::Kind::kInfallible);
  // The first may only report a rebalance.
  if (options_.auto_commit && subscription_.started() && !Commit().ok()) Commit().IgnoreError();
  store_.Bookkeep([&](ReadAccess& log) { subscription_.End(log); });
  const os::Lock lock(wakeup_mutex_);  // The Wakeup() that led here may not have returned yet.
}

template <typename Body>
auto LogConsumer::Peek(const Body& body) -> std::invoke_result_t<Body, ReadAccess&> {
  return store_.Peek([&](ReadAccess& log) -> decltype(body(log)) {
    RETURN_IF_ERROR(subscription_.Refresh(log));
    return body(log);
  });
}

template <typename Body>
absl::Status LogConsumer::Steer(const Body& body) {
  absl::Status status = Peek(body);
  UpdateReadiness();
  return status;
}

absl::Status LogConsumer::Subscribe(std::vector<std::string> topics) {
  const Visit visit(*engine_);
  RETURN_IF_ERROR(store_.CatchUp());
  return Steer([&](ReadAccess& log) { return subscription_.Subscribe(log, std::move(topics)); });
}

absl::Status LogConsumer::Assign(std::vector<TopicPartition> partitions) {
  const Visit visit(*engine_);
  RETURN_IF_ERROR(store_.CatchUp());
  return Steer([&](ReadAccess& log) { return subscription_.Assign(log, std::move(partitions)); });
}

absl::Status LogConsumer::Poll(Duration timeout, Records& records) {
  const Visit visit(*engine_);
  records.Clear();
  absl::Status status = CommitAndPoll(timeout, records);
  poller_.readiness().TakeWakeUp();
  UpdateReadiness();
  return status;
}

absl::Status LogConsumer::CommitAndPoll(Duration timeout, Records& records) {
  const engine::Context& context = engine_->context;
  RETURN_IF_ERROR(context.CheckOpen());
  const os::Instant now = polled_at_ = context.clock().Now();
  if (options_.auto_commit && subscription_.started() && now >= auto_commit_due_) {
    auto_commit_due_ = now + kAutoCommitInterval;
    if (absl::Status status = Commit(); ErrorOf(status) != Error::kTransactionAborted) {
      RETURN_IF_ERROR(status);
    }
  }
  engine::Request::Poll poll = {serial_, options_.max_poll_records};
  const engine::Request request = {.kind = engine::Request::Kind::kPoll,
                                   .name = options_.group,
                                   .polled = &records,
                                   .poll = &poll};
  absl::Status status = context.Intercept(request, [&] {
    return OrOutOfMemory(
        [&] { return poller_.Poll(os::After(now, timeout), poll.most_records, records); });
  });
  if (const auto& interceptor = context.environment.interceptor) {
    for (const Place& place : places_.all())
      interceptor->Polled(place.id, subscription_.is_member());
  }
  if (status.ok() || records.empty()) return status;
  poller_.Undo();  // The answer was lost, so its records are still to be read.
  records.Clear();
  return status;
}

// A forked child shares the descriptor with its parent, so it leaves that alone.
void LogConsumer::Wakeup() {
  if (engine_->context.forked()) return;
  const os::Lock lock(wakeup_mutex_);
  poller_.Wake();
}

absl::StatusOr<int> LogConsumer::ReadyDescriptor() {
  const Visit visit(*engine_);
  RETURN_IF_ERROR(engine_->context.CheckOpen());
  return OrOutOfMemory([&]() -> absl::StatusOr<int> {
    const LogOptions& log_options = engine_->context.options;
    if (log_options.read_only && log_options.background_threads) {
      ASSIGN_OR_RETURN(lookout_, engine_->lookout.Start());
    }
    ASSIGN_OR_RETURN(const int descriptor, poller_.readiness().Open());
    UpdateReadiness();
    return descriptor;
  });
}

void LogConsumer::UpdateReadiness() {
  const engine::Context& context = engine_->context;
  if (!poller_.readiness().is_open() || context.forked()) return;
  if (!subscription_.started()) return poller_.UpdateReadiness(Duration::max());
  os::Instant due = options_.auto_commit ? auto_commit_due_ : os::kNever;
  // A member must poll to keep its partitions, also while there is nothing to read.
  if (subscription_.is_member()) {
    due = std::min(due, os::After(polled_at_, options_.max_poll_interval / 3));
  }
  if (context.options.read_only && lookout_ == nullptr) {
    due = std::min(due, polled_at_ + engine::Listener::kLookEvery);
  }
  poller_.UpdateReadiness(std::chrono::ceil<Duration>(due - context.clock().Now()));
}

absl::Status LogConsumer::Seek(const TopicPartition& partition, Offset offset) {
  const Visit visit(*engine_);
  engine_->context.Tell({.partitions = {&partition, 1}, .offset = offset});
  return Steer([&](ReadAccess& /*log*/) { return places_.Seek(partition, offset); });
}

absl::Status LogConsumer::Pause(absl::Span<const TopicPartition> partitions) {
  const Visit visit(*engine_);
  engine_->context.Tell({.partitions = partitions});
  return Steer([&](ReadAccess& /*log*/) { return places_.SetPaused(partitions, true); });
}

absl::Status LogConsumer::Resume(absl::Span<const TopicPartition> partitions) {
  const Visit visit(*engine_);
  engine_->context.Tell({.partitions = partitions});
  return Steer([&](ReadAccess& /*log*/) { return places_.SetPaused(partitions, false); });
}

absl::Status LogConsumer::Rewind() {
  const Visit visit(*engine_);
  RETURN_IF_ERROR(store_.CatchUp());
  RETURN_IF_ERROR(Steer([&](ReadAccess& log) {
    places_.Rewind();
    return places_.Position(log, options_).status();
  }));
  const Offsets positions = PositionsForInterceptor();
  engine_->context.Tell({.offsets = &positions});
  return absl::OkStatus();
}

absl::StatusOr<Offsets> LogConsumer::Positions() {
  const Visit visit(*engine_);
  return Peek([&](ReadAccess& log) -> absl::StatusOr<Offsets> {
    RETURN_IF_ERROR(places_.Position(log, options_).status());
    return places_.Positions();
  });
}

absl::StatusOr<Offsets> LogConsumer::TakeMovedPositions() {
  const Visit visit(*engine_);
  // Peek() may yet fail, so they are taken only once it has not.
  RETURN_IF_ERROR(Peek([&](ReadAccess& log) { return places_.Position(log, options_).status(); }));
  return OrOutOfMemory([&] { return absl::StatusOr<Offsets>(places_.TakeMoved()); });
}

absl::StatusOr<bool> LogConsumer::AtEnd() {
  const Visit visit(*engine_);
  RETURN_IF_ERROR(store_.CatchUp());
  return Peek([&](ReadAccess& log) -> absl::StatusOr<bool> {
    if (!subscription_.started()) return NothingToRead();
    RETURN_IF_ERROR(places_.Position(log, options_).status());
    RETURN_IF_ERROR(poller_.CheckNotStuck(log));
    return !subscription_.is_evicted(log) && places_.AtEnd(log, options_.isolation);
  });
}

absl::Status LogConsumer::Commit() {
  const Visit visit(*engine_);
  absl::Status status = WriteOffsets(std::nullopt, nullptr);
  if (ErrorOf(status) == Error::kTransactionAborted) places_.AcceptLoss();
  return status;
}

absl::Status LogConsumer::WriteOffsets(std::optional<TransactionId> transaction,
                                       const Offsets* offsets) {
  const auto write = [&](engine::WriteAccess& log) {
    RETURN_IF_ERROR(subscription_.Refresh(log));
    if (options_.group.empty()) return NoGroup();
    if (transaction) RETURN_IF_ERROR(CheckTransactable(options_));
    RETURN_IF_ERROR(places_.CheckCommit(options_.group, offsets));
    format::SetOffsets event = {transaction, options_.group, OrderOf(options_.isolation)};
    if (offsets == nullptr) {
      places_.AddUnsaved(log, event);
      RETURN_IF_ERROR(engine::WriteOffsets(log, std::move(event)));
      places_.NoteSaved();
      return absl::OkStatus();
    }
    places_.ForEachOffset(offsets, [&](const Place& place, Offset offset) {
      event.offsets.emplace_back(place.stream(), offset);
    });
    RETURN_IF_ERROR(engine::WriteOffsets(log, std::move(event)));
    places_.NoteCommitted(offsets);
    return absl::OkStatus();
  };
  const Offsets positions = PositionsForInterceptor();
  return store_.Perform({.kind = engine::Request::Kind::kCommitOffsets,
                         .transaction = transaction,
                         .name = options_.group,
                         .offsets = offsets != nullptr ? offsets : &positions},
                        write);
}

// They are only for a report, which can do without them.
Offsets LogConsumer::PositionsForInterceptor() {
  Offsets positions;
  if (engine_->context.intercepted()) HadMemoryFor([&] { positions = places_.Positions(); });
  return positions;
}

}  // namespace oncelog::embedded
