#include "embedded/producer.h"

#include <mutex>
#include <optional>
#include <utility>

#include "base/checks.h"
#include "base/refusals.h"
#include "base/shortage.h"
#include "embedded/consumer.h"
#include "embedded/sender.h"
#include "format/codec.h"

namespace oncelog::embedded {
namespace {

// The order of a producer's calls. Sender does the sending.
class LogProducer final : public Producer {
 public:
  LogProducer(std::shared_ptr<engine::Engine> engine, const ProducerOptions& options)
      : engine_(std::move(engine)),
        transactional_id_(options.transactional_id),
        timeout_(options.transaction_timeout),
        sender_(std::make_shared<Sender>(*engine_, options)),
        phase_(transactional_id_.empty() ? Phase::kPlain : Phase::kUninitialised) {}

  ~LogProducer() override {
    if (engine_->core.forked()) {
      new std::shared_ptr(sender_);  // NOLINT(*-unused-*,*Leaks): its locks may never be released.
      return;
    }
    Guard guard(sender_->mutex);
    if (sender_->transaction) OrOutOfMemory([&] { return Abort(); }).IgnoreError();
    Stop(MakeError(Error::kClosed, "the producer is being destroyed; send with another"));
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
    return Call([&](Guard& guard) {
      sender_->SendAll();
      sender_->AwaitSent(guard);
      if (transactional_id_.empty() || phase_ == Phase::kCommitting) return sender_->TakeError();
      if (phase_ != Phase::kOpen || sender_->error.ok()) return absl::OkStatus();
      return std::exchange(told_why_doomed_, true) ? CheckWritable("Flush()")
                                                   : Note(sender_->error);
    });
  }

  absl::Status InitTransactions() override {
    return Call([&](Guard&) -> absl::Status {
      RETURN_IF_ERROR(Expect(Phase::kUninitialised, "InitTransactions()"));
      ASSIGN_OR_RETURN(const ProducerIdentity identity,
                       engine_->transactions.Init(transactional_id_, timeout_));
      engine_->expiry.Hold(identity.id);
      identity_ = identity;
      phase_ = Phase::kReady;
      return absl::OkStatus();
    });
  }

  absl::Status BeginTransaction() override {
    return Call([&](Guard&) {
      RETURN_IF_ERROR(Expect(Phase::kReady, "BeginTransaction()"));
      RETURN_IF_ERROR(Note(sender_->Retry([&] { return Begin(); })));
      phase_ = Phase::kOpen;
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
    return InTransaction("SetBookmark()", [&](TransactionId id) {
      return engine_->transactions.SetBookmark(id, name, value);
    });
  }

  absl::Status CommitTransaction() override {
    return Call([&](Guard&) { return Commit(); });
  }

  absl::Status AbortTransaction() override {
    return Call([&](Guard&) {
      RETURN_IF_ERROR(Expect(Phase::kOpen, "AbortTransaction()"));
      return Abort();
    });
  }

 private:
  using Guard = std::unique_lock<os::LightMutex>;
  enum class Phase : std::uint8_t { kPlain, kUninitialised, kReady, kOpen, kCommitting, kStopped };

  // Runs `body` under the producer's lock, and then the callbacks that it made due.
  template <typename Body>
  absl::Status Call(const Body& body) {
    if (engine_->core.forked()) return engine_->core.CheckOpen();
    Guard guard(sender_->mutex);
    absl::Status status = engine_->core.CheckOpen();
    if (phase_ == Phase::kStopped) status = stopped_;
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
      if ((phase_ != Phase::kPlain && phase_ != Phase::kOpen) || !sender_->error.ok()) [[unlikely]]
        return phase_ == Phase::kPlain ? sender_->error : CheckWritable("Send()");
      const absl::Status status = OrOutOfMemory([&]() __attribute__((always_inline)) {
        return sender_->Add(topic, partition, record, sent);
      });
      if (!status.ok()) return Note(status);
    }
    if (sent) sender_->deliveries.Run(/*wait=*/false);
    return absl::OkStatus();
  }

  absl::Status Expect(Phase wanted, std::string_view call) const {
    if (phase_ == wanted) return absl::OkStatus();
    const auto refuse = [&](std::string_view why) {
      return Fail(Error::kInvalidState, "%s is out of place: %s", call, why);
    };
    if (wanted == Phase::kUninitialised && identity_ && phase_ != Phase::kStopped)
      return InitializedAlready();
    switch (phase_) {
      case Phase::kPlain:
        return refuse("this producer has no transactional id; set one in its options");
      case Phase::kUninitialised:
        return refuse("call InitTransactions() first");
      case Phase::kReady:
        return refuse("no transaction is open; call BeginTransaction() next");
      case Phase::kOpen:
        return refuse("a transaction is open; commit or abort it first");
      case Phase::kCommitting:
        return refuse("the outcome of a commit is unknown; call CommitTransaction() again");
      case Phase::kStopped:
        break;
    }
    return stopped_;
  }

  absl::Status CheckWritable(std::string_view call) {
    RETURN_IF_ERROR(Expect(Phase::kOpen, call));
    if (sender_->error.ok()) return absl::OkStatus();
    const absl::Status cause = Note(sender_->error);
    const Error kind = ErrorOf(cause);
    // An abort would not help where the producer or the log is finished.
    const bool finished = phase_ == Phase::kStopped || kind == Error::kClosed || kind == Error::kIo;
    if (finished || kind == Error::kTransactionAborted) return cause;
    return Fail(Error::kTransactionAborted,
                "an earlier failure doomed the transaction; abort it and do its work again (%s)",
                MessageOf(cause));
  }

  // An error dooms the open transaction. The log forgets a fenced transaction once the new holder
  // has ended one, so that is asked apart.
  absl::Status Note(absl::Status status) {
    if (status.ok() || !identity_) return status;
    if (ErrorOf(status) != Error::kOutcomeUnknown) {
      const absl::Status holder = CheckHolder();
      if (ErrorOf(holder) == Error::kFenced) Stop(status = holder);
    }
    if (sender_->transaction) sender_->FailAll(status);
    return status;
  }

  absl::Status CheckHolder() const {
    return OrOutOfMemory([&] { return engine_->transactions.OpenOf(*identity_).status(); });
  }

  // Every later call gives `why`.
  void Stop(absl::Status why) {
    phase_ = Phase::kStopped;
    stopped_ = std::move(why);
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
  absl::Status InTransaction(std::string_view call, const Body& body) {
    return Call([&](Guard&) {
      RETURN_IF_ERROR(CheckWritable(call));
      return Note(sender_->Retry([&] { return body(*sender_->transaction); }));
    });
  }

  absl::Status SendOffsets(Consumer& consumer, const Offsets* offsets) {
    return InTransaction("SendOffsetsToTransaction()", [&](TransactionId id) {
      auto* own = dynamic_cast<LogConsumer*>(&consumer);
      if (own != nullptr && own->Reads(*engine_)) return own->WriteOffsets(id, offsets);
      return ForeignConsumer();
    });
  }

  absl::Status Commit() {
    if (phase_ != Phase::kCommitting) {
      RETURN_IF_ERROR(Expect(Phase::kOpen, "CommitTransaction()"));
      sender_->SendAll();
      RETURN_IF_ERROR(CheckWritable("CommitTransaction()"));
    }
    const absl::Status status = engine_->transactions.Commit(*sender_->transaction);
    if (status.ok()) return Finish();
    if (ErrorOf(status) == Error::kOutcomeUnknown) phase_ = Phase::kCommitting;
    if (RemedyFor(status) == Remedy::kRetry || ErrorOf(status) == Error::kIo) return status;
    phase_ = Phase::kOpen;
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
    phase_ = Phase::kReady;
    return absl::OkStatus();
  }

  const std::shared_ptr<engine::Engine> engine_;
  const std::string transactional_id_;
  const Duration timeout_;
  const std::shared_ptr<Sender> sender_;

  // The sender's mutex guards these.
  Phase phase_;
  std::optional<ProducerIdentity> identity_;
  absl::Status stopped_;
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
