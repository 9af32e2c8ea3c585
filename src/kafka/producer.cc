#include "kafka/producer.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <utility>

#include "base/checks.h"
#include "base/status.h"
#include "kafka/bookmarks.h"
#include "kafka/consumer.h"
#include "kafka/sender.h"
#include "kafka/text.h"

namespace oncelog::kafka {
namespace {

// librdkafka loses track of a transaction call that times out before its own thread has seen it.
constexpr Duration kLeastTransactionWait(500);
// The transaction would time out anyway, so destruction does not wait long to abort it.
constexpr Duration kWaitForLastAbort = std::chrono::seconds(5);

class KafkaProducer final : public Producer {
 public:
  KafkaProducer(std::shared_ptr<Cluster> cluster, ProducerOptions options)
      : cluster_(std::move(cluster)), options_(std::move(options)) {}
  ~KafkaProducer() override;

  absl::Status NewSender();

  absl::Status Send(std::string_view topic, const Record& record) override {
    return SendTo(topic, std::nullopt, record);
  }
  absl::Status Send(std::string_view topic, int partition, const Record& record) override {
    return SendTo(topic, partition, record);
  }
  absl::Status Flush() override;
  absl::Status InitTransactions() override;
  absl::Status BeginTransaction() override;
  absl::Status SendOffsetsToTransaction(Consumer& consumer) override {
    return SendOffsets(consumer, nullptr);
  }
  absl::Status SendOffsetsToTransaction(Consumer& consumer, const Offsets& offsets) override {
    return SendOffsets(consumer, &offsets);
  }
  absl::Status SetBookmark(std::string_view name, std::string_view value) override;
  absl::Status CommitTransaction() override;
  absl::Status AbortTransaction() override;

 private:
  enum class Phase {
    kNew,
    kReady,
    kOpen,
    kDoomed,   // Only an abort can follow, and it may have been started.
    kInDoubt,  // Only the commit's repetition can follow.
  };

  bool transactional() const { return !options_.transactional_id.empty(); }
  rd_kafka_t* handle() const { return sender()->client().get(); }
  Deadline NewDeadline() const { return Deadline(options_.call_timeout); }
  static int WaitUntil(Deadline deadline) {
    return std::max(deadline.ms(), static_cast<int>(kLeastTransactionWait.count()));
  }

  std::shared_ptr<Sender> sender() const {
    const std::lock_guard lock(mutex_);
    return sender_;
  }
  Phase phase() const {
    const std::lock_guard lock(mutex_);
    return phase_;
  }
  void Enter(Phase phase);
  absl::Status CheckUsable() const;
  absl::Status Require(Phase wanted);
  absl::StatusOr<std::unique_lock<std::mutex>> TakeControl();
  absl::Status DoomIfFailed(absl::Status status);
  absl::Status AbortedIfFailed(absl::Status status);
  absl::Status Check(rd_kafka_error_t* error, std::string_view what) const;

  absl::Status SendTo(std::string_view topic, std::optional<int> partition, const Record& record);
  absl::Status SendOffsets(Consumer& consumer, const Offsets* offsets);
  absl::Status AddOffsets(Consumer& consumer, const Offsets* offsets);
  absl::Status DeliverAll(Deadline deadline);
  absl::Status Initialize(Deadline deadline);
  absl::Status Abort(Deadline deadline);
  bool NeedsNewSender() const;

  const std::shared_ptr<Cluster> cluster_;
  const ProducerOptions options_;

  // Held by each transaction call throughout, since librdkafka allows one at a time.
  std::mutex control_;
  // Sent with the commit, so that they hold up the topic's readers only for that long.
  std::map<std::string, std::string> bookmarks_;
  bool has_bookmark_topic_ = false;
  bool initialized_ = false;  // Of the present sender.
  std::atomic<bool> aborting_ = false;

  mutable std::mutex mutex_;
  Phase phase_ = Phase::kNew;
  absl::Status doom_;
  std::shared_ptr<Sender> sender_;
};

KafkaProducer::~KafkaProducer() {
  if (sender_ == nullptr) return;
  if (!transactional()) {
    sender()->Flush(NewDeadline()).IgnoreError();
  } else if (phase() == Phase::kOpen || phase() == Phase::kDoomed) {
    const Fault ignored(
        rd_kafka_abort_transaction(handle(), WaitUntil(NewDeadline().Within(kWaitForLastAbort))));
  }
  sender()->GiveUp();
}

absl::Status KafkaProducer::NewSender() {
  ASSIGN_OR_RETURN(std::shared_ptr<Sender> other, Sender::Create(*cluster_, options_));
  if (const auto old = sender()) old->GiveUp();
  initialized_ = aborting_ = false;
  const std::lock_guard lock(mutex_);
  sender_.swap(other);
  return absl::OkStatus();
}

// Two errors are fatal to librdkafka, yet cost only the transaction: the refused abort of one that
// the coordinator never heard of, and sequences that it lost count of while leaders changed. Both
// show that we were not fenced, which the broker checks first.
bool KafkaProducer::NeedsNewSender() const {
  if (!transactional()) return false;
  std::array<char, 1> unused{};
  const Code fatal = rd_kafka_fatal_error(sender()->client().get(), unused.data(), unused.size());
  return fatal == RD_KAFKA_RESP_ERR_OUT_OF_ORDER_SEQUENCE_NUMBER ||
         (fatal == RD_KAFKA_RESP_ERR_INVALID_TXN_STATE && aborting_);
}

void KafkaProducer::Enter(Phase phase) {
  const std::lock_guard lock(mutex_);
  phase_ = phase;
}

absl::Status KafkaProducer::CheckUsable() const {
  RETURN_IF_ERROR(cluster_->CheckOpen());
  return NeedsNewSender() ? absl::OkStatus() : sender()->client().CheckAlive();
}

absl::Status KafkaProducer::Require(Phase wanted) {
  const std::lock_guard lock(mutex_);
  if (phase_ == wanted) return absl::OkStatus();
  switch (phase_) {
    case Phase::kNew:
      return Fail(Error::kInvalidState,
                  "transactions are not set up; call InitTransactions() first");
    case Phase::kReady:
      return Fail(Error::kInvalidState, "no transaction is open; call BeginTransaction() first");
    case Phase::kOpen:
      return Fail(Error::kInvalidState, "a transaction is open; commit or abort it first");
    case Phase::kDoomed:
      return Fail(Error::kTransactionAborted,
                  "the transaction has failed; abort it and do the work again. The cause: %s",
                  doom_.message());
    case Phase::kInDoubt:
      break;
  }
  return Fail(Error::kInvalidState,
              "the outcome of the commit is not known yet; call CommitTransaction() again");
}

absl::StatusOr<std::unique_lock<std::mutex>> KafkaProducer::TakeControl() {
  RETURN_IF_ERROR(CheckUsable());
  if (!transactional()) {
    return Fail(Error::kInvalidState,
                "the producer has no transactional id; set ProducerOptions::transactional_id");
  }
  RETURN_IF_ERROR(sender()->CheckMayWait());
  return std::unique_lock(control_);
}

absl::Status KafkaProducer::DoomIfFailed(absl::Status status) {
  if (status.ok()) return status;
  RETURN_IF_ERROR(CheckUsable());
  if (NeedsNewSender()) status = MakeError(Error::kTransactionAborted, MessageOf(status));
  const std::lock_guard lock(mutex_);
  if (phase_ == Phase::kOpen) {
    phase_ = Phase::kDoomed;
    doom_ = status;
  }
  return status;
}

// For a call that meets the failure of an earlier one.
absl::Status KafkaProducer::AbortedIfFailed(absl::Status status) {
  if (!DoomIfFailed(std::move(status)).ok()) RETURN_IF_ERROR(CheckUsable());
  return Require(Phase::kOpen);
}

// Takes over the result of one of librdkafka's transaction calls.
absl::Status KafkaProducer::Check(rd_kafka_error_t* error, std::string_view what) const {
  const Fault owner(error);
  if (error == nullptr) return absl::OkStatus();
  RETURN_IF_ERROR(sender()->client().CheckAlive());
  absl::Status status =
      sender()->client().Check(rd_kafka_error_code(error), what, rd_kafka_error_string(error));
  if (rd_kafka_error_txn_requires_abort(error) != 0) {
    // An abort cures these. It does not cure a missing right, or being replaced.
    const bool lasting = ErrorOf(status) == Error::kFenced ||
                         (ErrorOf(status) == Error::kInvalidState &&
                          rd_kafka_error_code(error) != RD_KAFKA_RESP_ERR__STATE);
    return lasting ? status : MakeError(Error::kTransactionAborted, MessageOf(status));
  }
  return rd_kafka_error_is_retriable(error) != 0 ? MakeError(Error::kUnavailable, MessageOf(status))
                                                 : status;
}

absl::Status KafkaProducer::SendTo(std::string_view topic, std::optional<int> partition,
                                   const Record& record) {
  RETURN_IF_ERROR(CheckUsable());
  if (transactional()) RETURN_IF_ERROR(Require(Phase::kOpen));
  return DoomIfFailed(sender()->Send(topic, partition, record));
}

absl::Status KafkaProducer::Flush() {
  RETURN_IF_ERROR(CheckUsable());
  RETURN_IF_ERROR(sender()->CheckMayWait());
  if (phase() == Phase::kDoomed) RETURN_IF_ERROR(Require(Phase::kOpen));
  return DoomIfFailed(sender()->Flush(NewDeadline()));
}

absl::Status KafkaProducer::InitTransactions() {
  ASSIGN_OR_RETURN(const auto control, TakeControl());
  if (phase() == Phase::kReady) {
    return Fail(Error::kInvalidState,
                "transactions are already set up; call InitTransactions() only once");
  }
  RETURN_IF_ERROR(Require(Phase::kNew));
  RETURN_IF_ERROR(Initialize(NewDeadline()));
  Enter(Phase::kReady);
  return absl::OkStatus();
}

absl::Status KafkaProducer::Initialize(Deadline deadline) {
  // Without a connection, librdkafka would look for the coordinator only after a pause.
  const auto connect = [&](Deadline part) {
    return sender()->client().PartitionCount(cluster_->settings().bookmark_topic, part);
  };
  if (absl::Status status = Retry(deadline, connect).status();
      ErrorOf(status) == Error::kUnavailable)
    return status;
  RETURN_IF_ERROR(
      Check(rd_kafka_init_transactions(handle(), WaitUntil(deadline)), "set up transactions"));
  initialized_ = true;
  return absl::OkStatus();
}

absl::Status KafkaProducer::BeginTransaction() {
  ASSIGN_OR_RETURN(const auto control, TakeControl());
  RETURN_IF_ERROR(Require(Phase::kReady));
  RETURN_IF_ERROR(Check(rd_kafka_begin_transaction(handle()), "begin a transaction"));
  bookmarks_.clear();
  Enter(Phase::kOpen);
  return absl::OkStatus();
}

absl::Status KafkaProducer::SendOffsets(Consumer& consumer, const Offsets* offsets) {
  ASSIGN_OR_RETURN(const auto control, TakeControl());
  RETURN_IF_ERROR(Require(Phase::kOpen));
  return DoomIfFailed(AddOffsets(consumer, offsets));
}

absl::Status KafkaProducer::AddOffsets(Consumer& consumer, const Offsets* offsets) {
  auto* member = dynamic_cast<KafkaConsumer*>(&consumer);
  if (member == nullptr || &member->cluster() != cluster_.get()) {
    return Fail(Error::kInvalidArgument,
                "the consumer belongs to another backend; keep its offsets in a bookmark instead");
  }
  return member->HandOver(offsets, [&](const Offsets& chosen, const Membership& membership) {
    // A refusal of the offsets would drop the records that are still on their way.
    const Deadline deadline = NewDeadline();
    RETURN_IF_ERROR(AbortedIfFailed(sender()->Flush(deadline)));
    return Check(rd_kafka_send_offsets_to_transaction(handle(), ToList(chosen).get(),
                                                      membership.get(), WaitUntil(deadline)),
                 "add offsets to the transaction");
  });
}

absl::Status KafkaProducer::SetBookmark(std::string_view name, std::string_view value) {
  ASSIGN_OR_RETURN(const auto control, TakeControl());
  RETURN_IF_ERROR(Require(Phase::kOpen));
  RETURN_IF_ERROR(DoomIfFailed(CheckBookmark(cluster_->settings(), name, value)));
  if (!has_bookmark_topic_)
    RETURN_IF_ERROR(DoomIfFailed(ProvideBookmarkTopic(*cluster_, NewDeadline())));
  has_bookmark_topic_ = true;
  bookmarks_[std::string(name)] = value;
  return absl::OkStatus();
}

absl::Status KafkaProducer::DeliverAll(Deadline deadline) {
  for (const auto& [name, value] : bookmarks_) {
    RETURN_IF_ERROR(sender()->Send(cluster_->settings().bookmark_topic, kBookmarkPartition,
                                   {.key = name, .value = value}));
  }
  return sender()->Flush(deadline);
}

absl::Status KafkaProducer::CommitTransaction() {
  ASSIGN_OR_RETURN(const auto control, TakeControl());
  const Deadline deadline = NewDeadline();
  if (phase() != Phase::kInDoubt) {
    RETURN_IF_ERROR(Require(Phase::kOpen));
    // librdkafka's commit flushes too, but once that is called the transaction cannot be aborted.
    RETURN_IF_ERROR(AbortedIfFailed(DeliverAll(deadline)));
    Enter(Phase::kInDoubt);
  }
  rd_kafka_error_t* const error = rd_kafka_commit_transaction(handle(), WaitUntil(deadline));
  const bool needs_abort = error != nullptr && rd_kafka_error_txn_requires_abort(error) != 0;
  absl::Status status = Check(error, "commit the transaction");
  if (status.ok()) Enter(Phase::kReady);
  if (needs_abort) {
    Enter(Phase::kOpen);
    return DoomIfFailed(status);
  }
  if (ErrorOf(status) != Error::kUnavailable) return status;
  return Fail(Error::kOutcomeUnknown,
              "the transaction may or may not have committed; call CommitTransaction() again. The "
              "cause: %s",
              status.message());
}

absl::Status KafkaProducer::AbortTransaction() {
  ASSIGN_OR_RETURN(const auto control, TakeControl());
  DoomIfFailed(MakeError(Error::kTransactionAborted, "its abort has begun")).IgnoreError();
  RETURN_IF_ERROR(Require(Phase::kDoomed));
  const Deadline deadline = NewDeadline();
  if (initialized_) {
    absl::Status aborted = Abort(deadline);
    RETURN_IF_ERROR(NeedsNewSender() ? NewSender() : aborted);
  }
  if (!initialized_) RETURN_IF_ERROR(Initialize(deadline));
  sender()->ForgetFailure();
  aborting_ = false;
  Enter(Phase::kReady);
  return absl::OkStatus();
}

absl::Status KafkaProducer::Abort(Deadline deadline) {
  // To drop records would cost the next transaction too.
  sender()->Flush(deadline.Within(options_.call_timeout / 2)).IgnoreError();
  if (!aborting_) RETURN_IF_ERROR(sender()->client().CheckAlive());
  aborting_ = true;
  while (true) {
    RETURN_IF_ERROR(
        Check(rd_kafka_abort_transaction(handle(), WaitUntil(deadline)), "abort the transaction"));
    if (!sender()->MustSkipSequences()) return absl::OkStatus();
    RETURN_IF_ERROR(Check(rd_kafka_begin_transaction(handle()), "abort the transaction"));
    RETURN_IF_ERROR(sender()->SkipSequences(deadline));
  }
}

}  // namespace

absl::StatusOr<std::unique_ptr<Producer>> NewKafkaProducer(std::shared_ptr<Cluster> cluster,
                                                           ProducerOptions options) {
  RETURN_IF_ERROR(CheckProducerOptions(options));
  if (!options.transactional_id.empty()) {
    RETURN_IF_ERROR(CheckId(options.transactional_id, "transactional id"));
  }
  auto producer = std::make_unique<KafkaProducer>(std::move(cluster), std::move(options));
  RETURN_IF_ERROR(producer->NewSender());
  return producer;
}

}  // namespace oncelog::kafka
