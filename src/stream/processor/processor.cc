#include "oncelog/processor.h"

#include <algorithm>
#include <cstddef>
#include <optional>
#include <string>
#include <utility>

#include "base/refusals.h"
#include "base/shortage.h"
#include "base/status.h"
#include "client/moved_positions.h"
#include "stream/effects.h"
#include "stream/processor/assignment.h"
#include "stream/processor/state_topic.h"
#include "stream/refused_record.h"
#include "stream/runner.h"
#include "stream/transactor.h"

namespace oncelog {
namespace {

using stream::FailureAt;
using stream::IsRecordsFault;
using stream::IsRefusal;

absl::Status CheckProcessorOptions(const ProcessorOptions& options, bool has_handler) {
  const auto lacks = [](const char* what) {
    return Fail(Error::kInvalidArgument, "a processor needs %s", what);
  };
  if (options.group.empty()) return lacks("a group; set ProcessorOptions::group");
  if (options.transactional_id.empty()) {
    return lacks("a transactional id; set ProcessorOptions::transactional_id");
  }
  if (options.inputs.empty()) return lacks("a topic to read; set ProcessorOptions::inputs");
  if (options.max_records_per_transaction < 1) {
    return lacks("a max_records_per_transaction of at least 1");
  }
  if (std::ranges::count(options.inputs, options.state_topic) > 0 && !options.state_topic.empty()) {
    return lacks("a state topic that is not one of its inputs");
  }
  return has_handler ? absl::OkStatus() : lacks("a handler");
}

}  // namespace

// One poll is one transaction. A send that is refused dooms its transaction, and may be reported at
// a later record's send; so after an abort, transactions shrink, and a record takes the blame only
// if it is refused in a transaction of its own.
class Processor::Impl {
 public:
  Impl(Backend& backend, ProcessorOptions options, Handler handler)
      : backend_(backend),
        options_(std::move(options)),
        handler_(std::move(handler)),
        runner_(options_.on_retry),
        transactor_(backend,
                    {.transactional_id = options_.transactional_id,
                     .transaction_timeout = options_.transaction_timeout,
                     .call_timeout = options_.call_timeout},
                    runner_),
        state_topic_(backend, options_),
        assignment_(backend, options_, state_topic_) {}

  absl::Status Start();
  absl::Status Run(stream::Runner::Until until);
  void Stop() { runner_.Stop(); }

 private:
  // One transaction's share of the polled records.
  struct Attempt {
    Records::Iterator next;
    std::size_t left = 0;      // From `next` on.
    absl::Status failed = {};  // Why `next` cannot be done.
    bool refused = false;
  };
  // A record whose output the backend refused, to be handed to on_error when it comes again.
  struct Blame {
    TopicPartition partition;
    Offset offset;
    absl::Status why;
  };

  absl::Status Join();
  absl::StatusOr<stream::Progress> Turn(stream::Runner::Until until, Duration wait);
  absl::StatusOr<stream::Progress> Step(Duration wait);
  absl::Status Recover();
  absl::Status CheckHoldsId();
  absl::Status ProcessPolled();
  absl::Status Transact(Attempt& attempt);
  absl::Status CheckStillHeld(const StoredRecord& record);
  absl::Status HandleRecords(Attempt& attempt, Offsets& offsets);
  absl::Status Handle(const StoredRecord& record);
  bool IsBlamed(const StoredRecord& record) const;
  bool GoesToOnError(const absl::Status& failure) const {
    return options_.on_error && IsRecordsFault(failure);
  }
  absl::Status AddPositions(Offsets& offsets);
  absl::Status CommitWith(const Offsets& offsets);

  std::size_t largest() const { return options_.max_records_per_transaction; }

  Backend& backend_;
  const ProcessorOptions options_;
  Handler handler_;
  stream::Runner runner_;
  stream::Transactor transactor_;
  stream::StateTopic state_topic_;
  stream::Assignment assignment_;
  stream::Effects effects_;
  Records records_;
  std::size_t limit_ = largest();  // Records in the next transaction.
  bool interrupted_ = false;       // The consumer and the state may be ahead of what is committed.
  bool displaced_ = false;         // Another member may have taken the consumer's instance id.
  std::optional<Blame> blame_;
  std::unique_ptr<Consumer> consumer_;  // Last, because its callback uses the others.
};

absl::Status Processor::Impl::Start() {
  if (!options_.state_topic.empty()) RETURN_IF_ERROR(state_topic_.Provide());
  RETURN_IF_ERROR(transactor_.Connect());
  return Join();
}

absl::Status Processor::Impl::Join() {
  const auto on_assignment = [this](absl::Span<const TopicPartition> partitions) {
    assignment_.Replace(partitions);
    blame_.reset();
  };
  ASSIGN_OR_RETURN(std::unique_ptr<Consumer> consumer,
                   backend_.NewConsumer({.group = options_.group,
                                         .reset = options_.reset,
                                         .max_poll_records = options_.max_records_per_transaction,
                                         .on_assignment = on_assignment,
                                         .instance_id = options_.transactional_id,
                                         .max_poll_interval = options_.max_poll_interval}));
  RETURN_IF_ERROR(consumer->Subscribe(options_.inputs));
  consumer_ = std::move(consumer);
  return absl::OkStatus();
}

// An instance takes its id twice, for its producer and for its place in the group, and two that
// start at once may each win one. The producer decides: the instance that has it takes the place
// back.
absl::Status Processor::Impl::Run(stream::Runner::Until until) {
  blame_.reset();  // The host may have removed the cause.
  return runner_.Run(until, [&](Duration wait) -> absl::StatusOr<stream::Progress> {
    absl::StatusOr<stream::Progress> progress;
    if (!HadMemoryFor([&] { progress = Turn(until, wait); })) {
      // The state may be half changed, so it is dropped, and restored by the next turn.
      effects_.Forget();
      assignment_.DropStates();
      interrupted_ = true;
      return OutOfMemory();
    }
    if (ErrorOf(progress.status()) != Error::kFenced || runner_.is_final()) return progress;
    displaced_ = interrupted_ = true;
    RETURN_IF_ERROR(Recover());
    return Fail(Error::kTransactionAborted,
                "another member of group %s used the id %s, which this processor holds, so it has "
                "joined again; if that keeps happening, give each its own id",
                Quoted(options_.group), Quoted(options_.transactional_id));
  });
}

absl::StatusOr<stream::Progress> Processor::Impl::Turn(stream::Runner::Until until, Duration wait) {
  RETURN_IF_ERROR(Recover());
  interrupted_ = true;
  absl::StatusOr<stream::Progress> progress = Step(wait);
  if (!progress.ok()) {
    // Nobody should have to wait for our transaction. If this fails, the next step tells.
    Recover().IgnoreError();
    return progress;
  }
  if (*progress == stream::Progress::kWorked || until != stream::Runner::Until::kIdle) {
    return progress;
  }
  return stream::WhyIdle(backend_, *consumer_, assignment_.held());
}

absl::Status Processor::Impl::Recover() {
  if (!interrupted_) return absl::OkStatus();
  effects_.RollBack();
  if (transactor_.in_doubt()) assignment_.MarkStale();
  RETURN_IF_ERROR(transactor_.EndTransaction());
  RETURN_IF_ERROR(transactor_.Connect());
  if (displaced_) {
    RETURN_IF_ERROR(CheckHoldsId());
    RETURN_IF_ERROR(Join());
    displaced_ = false;
  }
  RETURN_IF_ERROR(consumer_->Rewind());
  interrupted_ = false;
  return absl::OkStatus();
}

// kFenced if a newer instance has the transactional id. Kafka tells only when a transaction reaches
// it, so we begin one, add an offset for a consumer outside the group, and abort it. That is the
// committed offset, since a request that the network delays can land in a later transaction.
absl::Status Processor::Impl::CheckHoldsId() {
  const TopicPartition any = {options_.inputs.front(), 0};
  ASSIGN_OR_RETURN(Offsets committed, backend_.CommittedOffsets(options_.group));
  RETURN_IF_ERROR(transactor_.Begin());
  const auto add_offset = [&] {
    ASSIGN_OR_RETURN(const auto outsider, backend_.NewConsumer({.group = options_.group}));
    RETURN_IF_ERROR(outsider->Assign({any}));
    return transactor_.producer().SendOffsetsToTransaction(*outsider, {{any, committed[any]}});
  };
  absl::Status status = add_offset();
  status.Update(transactor_.EndTransaction());
  return status;
}

absl::StatusOr<stream::Progress> Processor::Impl::Step(Duration wait) {
  RETURN_IF_ERROR(consumer_->Poll(wait, records_));
  ASSIGN_OR_RETURN(const bool prepared, assignment_.Prepare(records_, *consumer_, runner_));
  if (!prepared) return stream::Progress::kWorked;  // The next step rewinds.
  if (!records_.empty()) {
    RETURN_IF_ERROR(ProcessPolled());
    interrupted_ = false;
    return stream::Progress::kWorked;
  }
  // The positions may have passed markers or aborted records. Committing them alone writes no
  // marker to any topic, so this ends even if an output is also an input.
  Offsets offsets;
  RETURN_IF_ERROR(AddPositions(offsets));
  if (!offsets.empty()) {
    RETURN_IF_ERROR(transactor_.Begin());
    RETURN_IF_ERROR(CommitWith(offsets));
  }
  interrupted_ = false;
  return stream::Progress::kWaiting;
}

absl::Status Processor::Impl::ProcessPolled() {
  Attempt start = {.next = records_.begin(), .left = records_.size()};
  while (start.left > 0) {
    Attempt attempt = start;
    const std::size_t size = std::min(limit_, start.left);
    absl::Status status = Transact(attempt);
    if (attempt.refused || ErrorOf(status) == Error::kTransactionAborted) limit_ = (size + 1) / 2;
    if (status.ok()) {
      if (!attempt.failed.ok()) return runner_.Final(FailureAt(*attempt.next, attempt.failed));
      limit_ = std::min(2 * limit_, largest());
      start = {.next = attempt.next, .left = attempt.left};
      continue;
    }
    if (!attempt.refused) return status;
    effects_.RollBack();
    RETURN_IF_ERROR(transactor_.EndTransaction());
    if (size > 1) continue;
    const StoredRecord& record = *start.next;
    if (!GoesToOnError(status) || IsBlamed(record)) {
      RETURN_IF_ERROR(CheckStillHeld(record));
      return FailureAt(record, status);
    }
    blame_ = {{std::string(record.topic), record.partition}, record.offset, std::move(status)};
  }
  return absl::OkStatus();
}

// Commits up to `limit_` records, or those before the first that fails.
absl::Status Processor::Impl::Transact(Attempt& attempt) {
  RETURN_IF_ERROR(transactor_.Begin());
  Offsets offsets;
  RETURN_IF_ERROR(HandleRecords(attempt, offsets));
  if (offsets.empty()) {
    RETURN_IF_ERROR(transactor_.EndTransaction());
    return CheckStillHeld(*attempt.next);
  }

  // If it is the commit that first hears of a refused record, it says only that the transaction is
  // aborted. The next attempt then waits for its sends here, and learns why.
  absl::Status sent = transactor_.CheckSends(state_topic_.Save(effects_, transactor_.producer()));
  attempt.refused = RefusesARecord(sent);
  RETURN_IF_ERROR(sent);
  if (attempt.left == 0) RETURN_IF_ERROR(AddPositions(offsets));
  return CommitWith(offsets);
}

// If the partition was lost after the poll, the restored state may be from after `record`, whose
// failure then means nothing. The only way to ask both backends whether we still hold it is to add
// an offset to a transaction, so we begin one, add the offset, and abort it.
absl::Status Processor::Impl::CheckStillHeld(const StoredRecord& record) {
  if (options_.state_topic.empty()) return absl::OkStatus();
  const Offsets offsets = {{{std::string(record.topic), record.partition}, record.offset}};
  RETURN_IF_ERROR(transactor_.Begin());
  RETURN_IF_ERROR(transactor_.producer().SendOffsetsToTransaction(*consumer_, offsets));
  return transactor_.EndTransaction();
}

absl::Status Processor::Impl::HandleRecords(Attempt& attempt, Offsets& offsets) {
  Producer& producer = transactor_.producer();
  TopicPartition input;
  Offset* position = nullptr;
  for (std::size_t n = std::min(limit_, attempt.left); n > 0; --n, --attempt.left, ++attempt.next) {
    const StoredRecord& record = *attempt.next;
    if (record.partition != input.partition || record.topic != input.topic) [[unlikely]] {
      input = {std::string(record.topic), record.partition};
      effects_.Select(assignment_.StateOf(input));
      position = nullptr;
    }
    attempt.failed = Handle(record);
    if (!attempt.failed.ok()) break;
    if (absl::Status sent = effects_.Accept(producer); !sent.ok()) {
      sent = transactor_.CheckSends(std::move(sent));
      attempt.refused = IsRefusal(sent);
      return sent;
    }
    if (position == nullptr) position = &offsets[input];
    *position = record.offset + 1;
  }
  return absl::OkStatus();
}

bool Processor::Impl::IsBlamed(const StoredRecord& record) const {
  return blame_ && blame_->offset == record.offset &&
         blame_->partition.partition == record.partition && blame_->partition.topic == record.topic;
}

absl::Status Processor::Impl::Handle(const StoredRecord& record) {
  absl::Status failure = IsBlamed(record) ? blame_->why : handler_(record, effects_.context());
  if (failure.ok()) [[likely]] {
    return failure;
  }
  if (effects_.lacked_state()) failure = stream::NoState();  // However the handler worded it.
  effects_.Reject();
  if (!GoesToOnError(failure)) return failure;
  failure = options_.on_error(record, failure, effects_.context());
  if (!failure.ok()) effects_.Reject();
  return failure;
}

// Only once every polled record is done. If they are then not committed, a rewind follows.
absl::Status Processor::Impl::AddPositions(Offsets& offsets) {
  ASSIGN_OR_RETURN(const Offsets positions, client::TakeMovedPositions(*consumer_));
  assignment_.AddUncommitted(positions, offsets);
  return absl::OkStatus();
}

absl::Status Processor::Impl::CommitWith(const Offsets& offsets) {
  RETURN_IF_ERROR(transactor_.producer().SendOffsetsToTransaction(*consumer_, offsets));
  RETURN_IF_ERROR(transactor_.Commit());
  effects_.Commit();
  assignment_.NoteCommitted(offsets);
  return absl::OkStatus();
}

absl::StatusOr<std::unique_ptr<Processor>> Processor::Create(Backend& backend,
                                                             ProcessorOptions options,
                                                             Handler handler) {
  RETURN_IF_ERROR(CheckProcessorOptions(options, handler != nullptr));
  auto impl = std::make_unique<Impl>(backend, std::move(options), std::move(handler));
  RETURN_IF_ERROR(impl->Start());
  return std::unique_ptr<Processor>(new Processor(std::move(impl)));
}

Processor::Processor(std::unique_ptr<Impl> impl) : impl_(std::move(impl)) {}
Processor::~Processor() = default;

absl::Status Processor::Run() { return impl_->Run(stream::Runner::Until::kStopped); }
absl::Status Processor::RunUntilIdle() { return impl_->Run(stream::Runner::Until::kIdle); }
void Processor::Stop() { impl_->Stop(); }

}  // namespace oncelog
