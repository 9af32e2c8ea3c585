#include "embedded/producer.h"

#include <mutex>
#include <optional>
#include <utility>

#include "base/checks.h"
#include "base/refusals.h"
#include "base/shortage.h"
#include "client/producer_phases.h"
#include "embedded/consumer.h"
#include "embedded/sender.h"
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
        phases_(!transactional_id_.empty()) {}

  ~LogProducer() override {
    if (engine_->core.forked()) {
      new std::shared_ptr(sender_);  // NOLINT(*-unused-*,*Leaks): its locks may never be released.
      return;
    }
    Guard guard(sender_->mutex);
    if (sender_->transaction) OrOutOfMemory([&] { return Abort(); }).IgnoreError();
    phases_.Stop(MakeError(Error::kClosed, "the producer is being destroyed; send with another"));
    if (transactional_id_.empty()) {
      sender_->SendAll();
      sender_->AwaitSent(guard);
    }
    sender_->Retire();
    if (identity_) engine_->expiry.Release(identity_->id);
    guard.unlock();
    sender_->deliveries.Run(/*wait=*/true);
  }
  LogProducer(const LogProducer&) = delete;
  LogProducer& operator=(const LogProducer&) = delete;

  absl::Status Send(std::string_view topic, const Record& record) override {
    return Add(topic, std::nullopt, record);
  }
  absl::Status Send(std::string_view topic, int partition, const Record& record) override {
    return Add(topic, partition, record);
  }

  absl::Status Flush() override {
    return Locked([&](Guard& guard) {
      sender_->SendAll();
      sender_->AwaitSent(guard);
      const Phase phase = phases_.phase();
      if (phase == Phase::kPlain || phase == Phase::kInDoubt) return sender_->TakeError();
      if (!phases_.in_transaction() || sender_->error.ok()) return absl::OkStatus();
      return std::exchange(told_why_doomed_, true) ? CheckWritable(Call::kFlush)
                                                   : Note(sender_->error);
    });
  }

  absl::Status InitTransactions() override {
    return Locked([&](Guard&) -> absl::Status {
      RETURN_IF_ERROR(phases_.Check(Call::kInit));
      ASSIGN_OR_RETURN(const ProducerIdentity identity,
                       engine_->transactions.Init(transactional_id_, timeout_));
      engine_->expiry.Hold(identity.id);
      identity_ = identity;
      phases_.OnInitialized();
      return absl::OkStatus();
    });
  }

  absl::Status BeginTransaction() override {
    return Locked([&](Guard&) {
      RETURN_IF_ERROR(phases_.Check(Call::kBegin));
      RETURN_IF_ERROR(Note(sender_->Retry([&] { return Begin(); })));
      phases_.OnBegun();
      return absl::OkStatus();
    });
  }

  absl::Status SendOffsetsToTransaction(Consumer& consumer) override {
    return SendOffsets(consumer, nullptr);
  }
  absl::Status SendOffsetsToTransaction(Consumer& consumer, const Offsets& offsets) override {
    return SendOffsets(consumer, &offsets);
  }

  absl::Status SetBookmark(std::string_view name, std::string_view value) override {
    return InTransaction(Call::kSetBookmark, [&](TransactionId id) {
      return engine_->transactions.SetBookmark(id, name, value);
    });
  }

  absl::Status CommitTransaction() override {
    return Locked([&](Guard&) { return Commit(); });
  }

  absl::Status AbortTransaction() override {
    return Locked([&](Guard&) {
      RETURN_IF_ERROR(phases_.Check(Call::kAbort));
      return Abort();
    });
  }

 private:
  using Guard = std::unique_lock<os::LightMutex>;

  // Runs `body` under the producer's lock, and then the callbacks that it made due.
  template <typename Body>
  absl::Status Locked(const Body& body) {
    if (engine_->core.forked()) return engine_->core.CheckOpen();
    Guard guard(sender_->mutex);
    absl::Status status = engine_->core.CheckOpen();
    if (phases_.phase() == Phase::kStopped) status = phases_.Check(Call::kFlush);
    if (status.ok()) {
      status = OrOutOfMemory([&] { return body(guard); });
    } else {
      sender_->FailAll(status);
    }
    guard.unlock();
    sender_->deliveries.Run(/*wait=*/!engine::CallbackScope::active());
    return status;
  }

  [[gnu::always_inline]] absl::Status Add(std::string_view topic, std::optional<int> partition,
                                          const Record& record) {
    RETURN_IF_ERROR(engine_->core.CheckOpen());
    bool sent = false;
    {
      const std::lock_guard guard(sender_->mutex);
      if (!phases_.Allows(Call::kSend) || !sender_->error.ok()) [[unlikely]]
        return phases_.phase() == Phase::kPlain ? sender_->error : CheckWritable(Call::kSend);
      const absl::Status status = OrOutOfMemory([&]() __attribute__((always_inline)) {
        return sender_->Add(topic, partition, record, sent);
      });
      if (!status.ok()) return Note(status);
    }
    if (sent) sender_->deliveries.Run(/*wait=*/false);
    return absl::OkStatus();
  }

  // Check(), after taking note of a batch that has failed meanwhile, perhaps on a timer's thread.
  absl::Status CheckWritable(Call call) {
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
  absl::Status Note(absl::Status status) {
    if (status.ok() || !identity_) return status;
    if (ErrorOf(status) != Error::kOutcomeUnknown) {
      const absl::Status holder = CheckHolder();
      if (ErrorOf(holder) == Error::kFenced) phases_.Stop(status = holder);
    }
    if (sender_->transaction) sender_->FailAll(status);
    phases_.OnFailure(sender_->error);
    return status;
  }

  absl::Status CheckHolder() const {
    return OrOutOfMemory([&] { return engine_->transactions.OpenOf(*identity_).status(); });
  }

  absl::Status Begin() {
    const absl::StatusOr<TransactionId> begun = engine_->transactions.Begin(*identity_);
    sender_->transaction = begun.ok() ? std::optional(*begun) : std::nullopt;
    if (ErrorOf(begun.status()) == Error::kOutcomeUnknown) {
      sender_->transaction = engine_->transactions.OpenOf(*identity_).value_or(std::nullopt);
    }
    return sender_->transaction ? absl::OkStatus() : begun.status();
  }

  template <typename Body>
  absl::Status InTransaction(Call call, const Body& body) {
    return Locked([&](Guard&) {
      RETURN_IF_ERROR(CheckWritable(call));
      return Note(sender_->Retry([&] { return body(*sender_->transaction); }));
    });
  }

  absl::Status SendOffsets(Consumer& consumer, const Offsets* offsets) {
    return InTransaction(Call::kSendOffsets, [&](TransactionId id) {
      auto* own = dynamic_cast<LogConsumer*>(&consumer);
      if (own != nullptr && own->Reads(*engine_)) return own->WriteOffsets(id, offsets);
      return ForeignConsumer();
    });
  }

  absl::Status Commit() {
    if (phases_.can_abort()) sender_->SendAll();
    RETURN_IF_ERROR(CheckWritable(Call::kCommit));
    const absl::Status status = engine_->transactions.Commit(*sender_->transaction);
    if (status.ok()) return Finish();
    if (ErrorOf(status) == Error::kOutcomeUnknown) phases_.OnCommitInDoubt();
    if (RemedyFor(status) == Remedy::kRetry || ErrorOf(status) == Error::kIo) return status;
    phases_.OnCommitRefused(status);
    return Note(status);
  }

  absl::Status Abort() {
    sender_->FailAll(MakeError(Error::kTransactionAborted,
                               "the transaction was aborted before this record was sent"));
    const absl::Status status = engine_->transactions.Abort(*sender_->transaction);
    RETURN_IF_ERROR(Note(status));
    RETURN_IF_ERROR(Finish());
    const absl::Status holder = CheckHolder();
    return ErrorOf(holder) == Error::kFenced ? Note(holder) : absl::OkStatus();
  }

  absl::Status Finish() {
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

  // The sender's mutex guards these.
  client::ProducerPhases phases_;
  std::optional<ProducerIdentity> identity_;
  bool told_why_doomed_ = false;  // A repeated Flush() must ask for the abort instead.
};

}  // namespace

absl::StatusOr<std::unique_ptr<Producer>> NewProducer(std::shared_ptr<engine::Engine> engine,
                                                      const ProducerOptions& options) {
  RETURN_IF_ERROR(CheckProducerOptions(options));
  RETURN_IF_ERROR(format::CheckCodec(options.compression.value_or(Compression::kNone)));
  engine::Lock lock;
  RETURN_IF_ERROR(engine->core.Enter(lock, engine::Access::kWrite));
  lock.unlock();
  return std::make_unique<LogProducer>(std::move(engine), options);
}

}  // namespace oncelog::embedded
