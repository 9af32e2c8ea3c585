#include "stream/processor/dispatcher.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "base/refusals.h"
#include "base/status.h"
#include "stream/refused_record.h"

namespace oncelog::stream {
namespace {

constexpr std::size_t kExpiriesForACall = 20;

absl::Status CheckHasOnTimer(const ProcessorOptions& options) {
  if (options.on_timer) return absl::OkStatus();
  return MakeError(Error::kInvalidState,
                   "this processor cannot fire timers; set ProcessorOptions::on_timer");
}

}  // namespace

Dispatcher::Dispatcher(const Parts& parts, Processor::Handler handler)
    : options_(parts.options),
      runner_(parts.runner),
      transactor_(parts.transactor),
      changelog_(parts.changelog),
      assignment_(parts.assignment),
      source_(parts.source),
      handler_(std::move(handler)),
      effects_(changelog_.backend(), CheckHasOnTimer(options_)) {}

absl::StatusOr<bool> Dispatcher::Process(const Records& records) {
  if (records.empty()) {
    // The positions may have passed markers or aborted records. Committing them alone writes no
    // marker to any topic, so this ends even if an output is also an input.
    Offsets offsets;
    RETURN_IF_ERROR(AddPositions(offsets));
    if (offsets.empty()) return true;
    RETURN_IF_ERROR(transactor_.Begin());
    RETURN_IF_ERROR(CommitWith(offsets));
  }
  if (assignment_.stateful()) horizon_ = changelog_.backend().WallTime();
  for (Attempt attempt = {records.begin(), records.size()}; attempt.left > 0;) {
    const std::size_t left = attempt.left;
    RETURN_IF_ERROR(Complete(attempt));
    if (attempt.left == left && runner_.stopping()) return false;
    attempt = {attempt.next, attempt.left};
  }
  return true;
}

absl::StatusOr<bool> Dispatcher::FireDue() {
  ASSIGN_OR_RETURN(std::vector<Shard*> due, assignment_.Due());
  if (due.empty()) return false;
  std::ranges::rotate(due, due.begin() + static_cast<std::ptrdiff_t>(first_due_++ % due.size()));
  horizon_ = changelog_.backend().WallTime();
  Attempt attempt = {.due = due};
  RETURN_IF_ERROR(Complete(attempt));
  return attempt.left_due;
}

// Repeats the attempt until some of its work is committed.
absl::Status Dispatcher::Complete(Attempt& attempt) {
  for (const Attempt start = attempt;; attempt = start) {
    absl::Status status = Transact(attempt);
    if (status.ok()) {
      if (!attempt.failed.ok()) return runner_.Final(Located(attempt, attempt.failed));
      limit_ = std::min(2 * limit_, largest());
      return status;
    }
    if (attempt.refused || ErrorOf(status) == Error::kTransactionAborted) {
      limit_ = ((attempt.calls > 0 ? attempt.calls : limit_) + 1) / 2;
    }
    if (!attempt.refused || attempt.calls == 0) return status;
    RollBack();
    RETURN_IF_ERROR(transactor_.EndTransaction());
    if (attempt.calls > 1) continue;
    attempt.next = start.next;
    if (attempt.timer || !GoesToOnError(status) || IsBlamed(*start.next)) {
      RETURN_IF_ERROR(CheckStillHeld(attempt));
      return Located(attempt, status);
    }
    const StoredRecord& record = *start.next;
    blame_ = {{std::string(record.topic), record.partition}, record.offset, std::move(status)};
  }
}

// Commits up to `limit_` calls, or those before the first that fails.
absl::Status Dispatcher::Transact(Attempt& attempt) {
  RETURN_IF_ERROR(transactor_.Begin());
  attempt.expiries_left = kExpiriesForACall * limit_;
  RETURN_IF_ERROR(attempt.due.empty() ? HandleRecords(attempt) : HandleDue(attempt));
  if (!attempt.failed.ok() && attempt.calls == 1) {
    RollBack();
    RETURN_IF_ERROR(transactor_.EndTransaction());
    return CheckStillHeld(attempt);
  }

  // If it is the commit that first hears of a refused record, it says only that the transaction is
  // aborted. The next attempt then waits for its sends here, and learns why.
  absl::Status sent = transactor_.CheckSends(changelog_.Send());
  attempt.refused = RefusesARecord(sent);
  RETURN_IF_ERROR(sent);
  if (attempt.left == 0) {
    RETURN_IF_ERROR(AddPositions(attempt.offsets));
    EnlistNeighbours(attempt.offsets);
  }
  return CommitWith(attempt.offsets);
}

absl::Status Dispatcher::HandleRecords(Attempt& attempt) {
  TopicPartition input;
  Shard* shard = nullptr;
  Offset* position = nullptr;
  for (; attempt.left > 0 && attempt.calls < limit_; --attempt.left, ++attempt.next) {
    const StoredRecord& record = *attempt.next;
    if (record.partition != input.partition || record.topic != input.topic) [[unlikely]] {
      input = {std::string(record.topic), record.partition};
      position = &(attempt.offsets[input] = record.offset);
      shard = assignment_.ShardOf(input);
      if (shard != nullptr) changelog_.Enlist(*shard);
      if (shard == nullptr && assignment_.stateful()) {
        return MakeError(Error::kTransactionAborted, "a rebalance took a partition; poll again");
      }
    }
    State* const state = shard != nullptr ? &shard->state : nullptr;
    absl::Status refusal = on_record_time() ? CheckNotAhead(record) : absl::OkStatus();
    const Timestamp at = refusal.ok() ? record.timestamp : Timestamp::min();
    if (state != nullptr && state->soonest() <= DueBefore(*state, at)) [[unlikely]] {
      ASSIGN_OR_RETURN(const bool is_clear, FireBefore(at, *shard, attempt));
      if (!is_clear || attempt.calls == limit_) break;
    }
    attempt.timer.reset();
    ++attempt.calls;
    attempt.failed = Handle(record, std::move(refusal), state, TimeFor(state, at));
    RETURN_IF_ERROR(Finish(shard, attempt));
    if (!attempt.failed.ok()) break;
    if (on_record_time()) state->AdvanceClock(at);
    *position = record.offset + 1;
  }
  return absl::OkStatus();
}

// All that was polled is committed, so the committed offsets are the positions.
absl::Status Dispatcher::HandleDue(Attempt& attempt) {
  for (Shard* shard : attempt.due) {
    const TopicPartition input = assignment_.InputOf(*shard);
    attempt.offsets[input] = assignment_.CommittedIn(input);
    changelog_.Enlist(*shard);
    ASSIGN_OR_RETURN(const bool is_clear, FireBefore(Timestamp::min(), *shard, attempt));
    attempt.left_due = !is_clear;
    if (attempt.left_due) break;
  }
  return absl::OkStatus();
}

// On record time the clock moves from one timer to the next, so that each sees the keys that had
// not expired by its own time, however long the input was silent.
absl::StatusOr<bool> Dispatcher::FireBefore(Timestamp at, Shard& shard, Attempt& attempt) {
  State& state = shard.state;
  while (true) {
    const std::optional<PackedEntry> due =
        state.ExpireUpToTimer(DueBefore(state, at), attempt.expiries_left);
    RETURN_IF_ERROR(changelog_.Check(shard));
    if (!due) return attempt.expiries_left > 0;
    if (attempt.calls == limit_) return false;
    const Entry timer = **due;
    ++attempt.calls;
    attempt.timer = {std::string(timer.name()), assignment_.InputOf(shard)};
    Context& context = effects_.Begin(&state, TimeFor(&state, *timer.due));
    attempt.failed = context.CancelTimer(timer.name());
    attempt.failed.Update(options_.on_timer ? options_.on_timer(timer.name(), *timer.due, context)
                                            : CheckHasOnTimer(options_));
    RETURN_IF_ERROR(Finish(&shard, attempt));
    if (!attempt.failed.ok()) return false;
    if (on_record_time()) state.AdvanceClock(*timer.due);
  }
}

// None on the wall clock. Where no record has set the clock yet, the time is that of the epoch.
std::optional<Timestamp> Dispatcher::TimeFor(const State* state, Timestamp at_least) const {
  if (!on_record_time()) return std::nullopt;
  const Timestamp time = std::max(state->clock(), at_least);
  return time == Timestamp::min() ? Timestamp() : time;
}

absl::Status Dispatcher::CheckNotAhead(const StoredRecord& record) {
  const Timestamp now = changelog_.backend().WallTime();
  if (record.timestamp <= Later(now, options_.max_time_ahead)) return absl::OkStatus();
  return Fail(
      Error::kInvalidArgument,
      "its timestamp, %d ms since 1970, is %d s ahead of the wall clock, and would expire keys "
      "and fire timers early; check its unit, set it aside with on_error, or raise max_time_ahead",
      record.timestamp.time_since_epoch().count(),
      std::chrono::duration_cast<std::chrono::seconds>(record.timestamp - now).count());
}

absl::Status Dispatcher::Handle(const StoredRecord& record, absl::Status refusal, State* state,
                                std::optional<Timestamp> time) {
  Context& context = effects_.Begin(state, time);
  if (IsBlamed(record)) refusal = blame_->why;
  absl::Status failure = refusal.ok() ? handler_(record, context) : std::move(refusal);
  if (failure.ok()) [[likely]] {
    return failure;
  }
  if (!effects_.misuse().ok()) return effects_.misuse();  // However the handler worded it.
  if (!GoesToOnError(failure) || (state != nullptr && !state->failure().ok())) return failure;
  effects_.Reject();
  return options_.on_error(record, failure, context);
}

absl::Status Dispatcher::Finish(Shard* shard, Attempt& attempt) {
  if (shard != nullptr && !shard->state.is_ready()) RETURN_IF_ERROR(changelog_.Check(*shard));
  if (!attempt.failed.ok()) {
    effects_.Reject();
    return absl::OkStatus();
  }
  horizon_ = std::max(horizon_, effects_.set_overdue());
  absl::Status sent = effects_.Accept(transactor_.producer());
  if (sent.ok()) [[likely]] {
    return sent;
  }
  sent = transactor_.CheckSends(std::move(sent));
  attempt.refused = IsRefusal(sent);
  return sent;
}

// If the partition was lost after the poll, the restored state may be from after the call, whose
// failure then means nothing. The only way to ask both backends whether we still hold it is to add
// an offset to a transaction, so we begin one, add the offset, and abort it.
absl::Status Dispatcher::CheckStillHeld(const Attempt& attempt) {
  if (!assignment_.stateful()) return absl::OkStatus();
  Offsets offsets = attempt.offsets;
  if (attempt.due.empty()) {  // A request that the network delays can land in a later transaction.
    offsets = {{{std::string(attempt.next->topic), attempt.next->partition}, attempt.next->offset}};
  }
  RETURN_IF_ERROR(transactor_.Begin());
  RETURN_IF_ERROR(transactor_.producer().SendOffsetsToTransaction(source_.member(), offsets));
  return transactor_.EndTransaction();
}

// Only once every polled record is done. If they are then not committed, a rewind follows.
absl::Status Dispatcher::AddPositions(Offsets& offsets) {
  ASSIGN_OR_RETURN(const Offsets positions, source_.TakeMovedPositions());
  assignment_.AddUncommitted(positions, offsets);
  return absl::OkStatus();
}

// The states of several inputs lie in one partition of the topic. An idle one that takes part in
// the others' transactions need not read their records at its next start.
void Dispatcher::EnlistNeighbours(Offsets& offsets) {
  if (options_.share_state || options_.inputs.size() == 1) return;
  for (std::size_t i = changelog_.enlisted().size(); i-- > 0;) {
    for (const std::string& topic : options_.inputs) {
      const TopicPartition input = {topic, changelog_.enlisted()[i]->partition};
      Shard* const shard = assignment_.ShardOf(input);
      if (shard == nullptr || !shard->state.is_ready()) continue;
      offsets.try_emplace(input, assignment_.CommittedIn(input));
      changelog_.Enlist(*shard);
    }
  }
}

absl::Status Dispatcher::CommitWith(const Offsets& offsets) {
  RETURN_IF_ERROR(transactor_.producer().SendOffsetsToTransaction(source_.member(), offsets));
  RETURN_IF_ERROR(transactor_.Commit());
  for (const Shard* shard : changelog_.enlisted()) assignment_.NoteChanged(*shard);
  changelog_.Commit();
  assignment_.NoteCommitted(offsets);
  return absl::OkStatus();
}

void Dispatcher::RollBack() {
  effects_.Reject();
  changelog_.RollBack();
}

absl::Status Dispatcher::Located(const Attempt& attempt, const absl::Status& failure) const {
  if (!attempt.timer) return FailureAt(*attempt.next, failure);
  const auto& [name, input] = *attempt.timer;
  const std::string topic = options_.share_state ? "the inputs'" : Quoted(input.topic);
  return Reworded(failure, Formatted("at the timer %s of %s partition %d: %s", Quoted(name), topic,
                                     input.partition, failure.message()));
}

bool Dispatcher::IsBlamed(const StoredRecord& record) const {
  return blame_ && blame_->offset == record.offset &&
         blame_->partition.partition == record.partition && blame_->partition.topic == record.topic;
}

bool Dispatcher::GoesToOnError(const absl::Status& failure) const {
  return options_.on_error && IsRecordsFault(failure);
}

}  // namespace oncelog::stream
