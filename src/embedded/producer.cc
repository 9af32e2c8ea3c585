#include "embedded/producer.h"

#include <optional>
#include <utility>

#include "base/checks.h"
#include "base/refusals.h"
#include "base/shortage.h"
#include "client/producer_phases.h"
#include "embedded/consumer.h"
#include "embedded/sender.h"
#include "embedded/visit.h"
#include "engine/write/transactions.h"
#include "format/codec.h"

namespace oncelog::embedded {
namespace {

using client::Call;
using client::Phase;

// ProducerPhases keeps the order of the calls, and Sender does the sending.
class LogProducer final : public Producer {
 public:
  LogProducer(std::shared_ptr<engine::Engine> engine, const ProducerOptions& options)
      : engine_(std::move(engine)),
        transactional_id_(options.transactional_id),
        timeout_(options.transaction_timeout),
        sender_(std::make_shared<Sender>(*engine_, options)),
        phases_(!transactional_id_.empty()) {
    // For Close(), which sends what the producer holds and reports what it has dropped.
    engine_->maintenance.linger_timers.Schedule(os::kNever, sender_);
  }

  ~LogProducer() override {
    if (engine_->context.forked()) {
      new std::shared_ptr(sender_);  // NOLINT(*-unused-*,*Leaks): its locks may never be released.
      return;
    }
    Stop();
    sender_->RunDeliveries(/*wait=*/true);
  }
  LogProducer(const LogProducer&) = delete;
  LogProducer& operator=(const LogProducer&) = delete;

  absl::Status Send(std::string_view topic, const Record& record) override {
    return Add(topic, std::nullopt, record);
  }
  absl::Status Send(std::string_view topic, int partition, const Record& record) override {
    return Add(topic, partition, record);
  }

  absl::Status Flush() override { return Locked(__func__, &LogProducer::SendAndWait); }
  absl::Status InitTransactions() override { return Locked(__func__, &LogProducer::Init); }
  absl::Status BeginTransaction() override { return Locked(__func__, &LogProducer::Begin); }
  absl::Status CommitTransaction() override { return Locked(__func__, &LogProducer::Commit); }
  absl::Status AbortTransaction() override { return Locked(__func__, &LogProducer::Abort); }

  absl::Status SendOffsetsToTransaction(Consumer& consumer) override {
    return SendOffsets(consumer, nullptr);
  }
  absl::Status SendOffsetsToTransaction(Consumer& consumer, const Offsets& offsets) override {
    return SendOffsets(consumer, &offsets);
  }

  absl::Status SetBookmark(std::string_view name, std::string_view value) override {
    return Locked(
        __func__, &LogProducer::AddToTransaction, Call::kSetBookmark,
        [&](TransactionId id) { return engine::SetBookmark(engine_->store, id, name, value); });
  }

 private:
  // Runs `method` under the producer's lock, for the call `name`, and then the callbacks that it
  // made due. Those may wait for another thread, so they come after the visit.
  template <typename Method, typename... Args>
  absl::Status Locked(const char* name, Method method, const Args&... args) {
    if (engine_->context.forked()) return engine_->context.CheckOpen();
    absl::Status status;
    {
      const Visit visit(*engine_, Visit::Kind::kOfProducer, name);
      const os::Lock lock(sender_->mutex);
      status = engine_->context.CheckOpen();
      if (phases_.phase() == Phase::kStopped) status = phases_.Check(Call::kFlush);
      if (status.ok()) {
        status = OrOutOfMemory([&] { return (this->*method)(args...); });
      } else {
        sender_->FailAll(status);
      }
    }
    sender_->RunDeliveries(/*wait=*/!engine::CallbackQueue::InCallback());
    return status;
  }

  [[gnu::always_inline]] absl::Status Add(std::string_view topic, std::optional<int> partition,
                                          const Record& record) {
    bool sent = false;
    {
      const Visit visit(*engine_, Visit::Kind::kSend, "Send");
      RETURN_IF_ERROR(engine_->context.CheckOpen());
      const os::Lock lock(sender_->mutex);
      if (!phases_.Allows(Call::kSend) || !sender_->error.ok()) [[unlikely]]
        return phases_.phase() == Phase::kPlain ? sender_->error : CheckWritable(Call::kSend);
      const absl::Status status = sender_->Add(topic, partition, record, sent);
      if (!status.ok()) return Note(status);
    }
    if (sent) sender_->RunDeliveries(/*wait=*/false);
    return absl::OkStatus();
  }

  absl::Status SendOffsets(Consumer& consumer, const Offsets* offsets) {
    return Locked("SendOffsetsToTransaction", &LogProducer::AddToTransaction, Call::kSendOffsets,
                  [&](TransactionId id) {
                    auto* own = dynamic_cast<LogConsumer*>(&consumer);
                    if (own != nullptr && own->Reads(*engine_))
                      return own->WriteOffsets(id, offsets);
                    return ForeignConsumer();
                  });
  }

  void Stop() {
    const Visit visit(*engine_, Visit::Kind::kInfallible);
    const os::Lock lock(sender_->mutex);
    if (sender_->transaction) OrOutOfMemory([&] { return EndByAbort(); }).IgnoreError();
    phases_.Stop(MakeError(Error::kClosed, "the producer is being destroyed; send with another"));
    if (transactional_id_.empty()) {
      sender_->SendAll();
      sender_->AwaitSent();
    }
    sender_->Retire();
    if (identity_) engine_->maintenance.expiry.Release(identity_->id);
  }

  absl::Status SendAndWait() ABSL_EXCLUSIVE_LOCKS_REQUIRED(sender_->mutex) {
    sender_->SendAll();
    sender_->AwaitSent();
    const Phase phase = phases_.phase();
    if (phase == Phase::kPlain || phase == Phase::kInDoubt) return sender_->TakeError();
    if (!phases_.in_transaction() || sender_->error.ok()) return absl::OkStatus();
    return std::exchange(told_why_doomed_, true) ? CheckWritable(Call::kFlush)
                                                 : Note(sender_->error);
  }

  absl::Status Init() ABSL_EXCLUSIVE_LOCKS_REQUIRED(sender_->mutex) {
    RETURN_IF_ERROR(phases_.Check(Call::kInit));
    ASSIGN_OR_RETURN(const ProducerIdentity identity,
                     engine::InitHolder(engine_->store, transactional_id_, timeout_));
    engine_->maintenance.expiry.Hold(identity.id);
    identity_ = identity;
    phases_.OnInitialized();
    return absl::OkStatus();
  }

  // Check(), after taking note of a batch that has failed meanwhile, perhaps on a timer's thread.
  absl::Status CheckWritable(Call call) ABSL_EXCLUSIVE_LOCKS_REQUIRED(sender_->mutex) {
    if (phases_.can_abort() && !sender_->error.ok()) {
      const absl::Status cause = Note(sender_->error);
      // The log is finished, so an abort would not help.
      if (ErrorOf(cause) == Error::kClosed || ErrorOf(cause) == Error::kIo) return cause;
    }
    return phases_.Check(call);
  }

  // An error dooms the open transaction. The log keeps only the last outcome of each transactional
  // id, so a fenced producer may be told "forgotten" instead of kFenced. Check the epoch directly,
  // and stop for good if it was fenced.
  absl::Status Note(absl::Status status) ABSL_EXCLUSIVE_LOCKS_REQUIRED(sender_->mutex) {
    if (status.ok() || !identity_) return status;
    if (ErrorOf(status) != Error::kOutcomeUnknown) {
      const absl::Status holder = CheckHolder();
      if (ErrorOf(holder) == Error::kFenced) phases_.Stop(status = holder);
    }
    if (sender_->transaction) sender_->FailAll(status);
    phases_.OnFailure(sender_->error);
    return status;
  }

  absl::Status CheckHolder() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(sender_->mutex) {
    return engine::OpenOf(engine_->store, *identity_).status();
  }

  absl::Status Begin() ABSL_EXCLUSIVE_LOCKS_REQUIRED(sender_->mutex) {
    RETURN_IF_ERROR(phases_.Check(Call::kBegin));
    std::optional<TransactionId> id;
    RETURN_IF_ERROR(Note(sender_->Retry([&, identity = *identity_] {
      const absl::StatusOr<TransactionId> begun = engine::Begin(engine_->store, identity);
      if (begun.ok()) id = *begun;
      if (ErrorOf(begun.status()) == Error::kOutcomeUnknown) {
        id = engine::OpenOf(engine_->store, identity).value_or(std::nullopt);
      }
      return id ? absl::OkStatus() : begun.status();
    })));
    sender_->transaction = id;
    phases_.OnBegun();
    return absl::OkStatus();
  }

  absl::Status AddToTransaction(Call call, absl::FunctionRef<absl::Status(TransactionId)> add)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(sender_->mutex) {
    RETURN_IF_ERROR(CheckWritable(call));
    return Note(sender_->Retry([&, id = *sender_->transaction] { return add(id); }));
  }

  absl::Status Commit() ABSL_EXCLUSIVE_LOCKS_REQUIRED(sender_->mutex) {
    if (phases_.can_abort()) sender_->SendAll();
    RETURN_IF_ERROR(CheckWritable(Call::kCommit));
    const absl::Status status = engine::Commit(engine_->store, *sender_->transaction);
    if (status.ok()) return Finish();
    if (ErrorOf(status) == Error::kOutcomeUnknown) phases_.OnCommitInDoubt();
    if (RemedyFor(status) == Remedy::kRetry || ErrorOf(status) == Error::kIo) return status;
    phases_.OnCommitRefused(status);
    return Note(status);
  }

  absl::Status Abort() ABSL_EXCLUSIVE_LOCKS_REQUIRED(sender_->mutex) {
    RETURN_IF_ERROR(phases_.Check(Call::kAbort));
    return EndByAbort();
  }

  absl::Status EndByAbort() {
    sender_->mutex.AssertHeld();
    sender_->FailAll(MakeError(Error::kTransactionAborted,
                               "the transaction was aborted before this record was sent"));
    RETURN_IF_ERROR(Note(engine::Abort(engine_->store, *sender_->transaction)));
    RETURN_IF_ERROR(Finish());
    const absl::Status holder = CheckHolder();
    return ErrorOf(holder) == Error::kFenced ? Note(holder) : absl::OkStatus();
  }

  absl::Status Finish() ABSL_EXCLUSIVE_LOCKS_REQUIRED(sender_->mutex) {
    sender_->transaction.reset();
    sender_->error = absl::OkStatus();
    told_why_doomed_ = false;
    phases_.OnEnded();
    return absl::OkStatus();
  }

  const std::shared_ptr<engine::Engine> engine_;
  const std::string transactional_id_;
  const Duration timeout_;
  const std::shared_ptr<Sender> sender_;

  client::ProducerPhases phases_ ABSL_GUARDED_BY(sender_->mutex);
  std::optional<ProducerIdentity> identity_ ABSL_GUARDED_BY(sender_->mutex);
  // A repeated Flush() must ask for the abort instead.
  bool told_why_doomed_ ABSL_GUARDED_BY(sender_->mutex) = false;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Producer>> NewProducer(std::shared_ptr<engine::Engine> engine,
                                                      ProducerOptions options) {
  RETURN_IF_ERROR(CheckProducerOptions(options));
  RETURN_IF_ERROR(format::CheckCodec(options.compression.value_or(Compression::kNone)));
  RETURN_IF_ERROR(engine->store.CheckWritable());
  InterceptCallback(engine->context, options.on_delivery);
  return std::make_unique<LogProducer>(std::move(engine), options);
}

}  // namespace oncelog::embedded
