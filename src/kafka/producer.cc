#include "kafka/producer.h"

#include "base/checks.h"
#include "base/refusals.h"
#include "base/status.h"
#include "kafka/bookmarks.h"
#include "kafka/consumer.h"
#include "kafka/text.h"

namespace oncelog::kafka {

absl::StatusOr<std::unique_ptr<Producer>> KafkaProducer::Create(std::shared_ptr<Cluster> cluster,
                                                                ProducerOptions options) {
  RETURN_IF_ERROR(CheckProducerOptions(options));
  if (!options.transactional_id.empty()) {
    RETURN_IF_ERROR(CheckId(options.transactional_id, "transactional id"));
  }
  auto producer = std::make_unique<KafkaProducer>(std::move(cluster), std::move(options));
  RETURN_IF_ERROR(producer->session_.NewSender());
  return producer;
}

KafkaProducer::~KafkaProducer() {
  if (sender() == nullptr) return;
  if (!transactional()) {
    sender()->Flush(NewDeadline()).IgnoreError();
  } else if (phase() == Phase::kOpen || phase() == Phase::kDoomed) {
    session_.Abandon(NewDeadline());
  }
  sender()->GiveUp();
}

KafkaProducer::Phase KafkaProducer::phase() const {
  const std::lock_guard lock(mutex_);
  return phase_;
}

void KafkaProducer::Enter(Phase phase) {
  const std::lock_guard lock(mutex_);
  phase_ = phase;
}

absl::Status KafkaProducer::CheckUsable() const {
  RETURN_IF_ERROR(cluster_->CheckOpen());
  return session_.CheckAlive();
}

absl::Status KafkaProducer::Require(Phase wanted) const {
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
  if (session_.NeedsNewSender()) status = MakeError(Error::kTransactionAborted, MessageOf(status));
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
  if (phase() != Phase::kNew) return InitializedAlready();
  RETURN_IF_ERROR(session_.Initialize(NewDeadline()));
  Enter(Phase::kReady);
  return absl::OkStatus();
}

absl::Status KafkaProducer::BeginTransaction() {
  ASSIGN_OR_RETURN(const auto control, TakeControl());
  RETURN_IF_ERROR(Require(Phase::kReady));
  RETURN_IF_ERROR(session_.Begin());
  bookmarks_.clear();
  Enter(Phase::kOpen);
  if (session_.TakeRestarted()) {
    // Another instance may have had the id in between, and an abort makes the caller look again.
    DoomIfFailed(MakeError(Error::kTransactionAborted,
                           "the producer started again after its last commit, which succeeded"))
        .IgnoreError();
  }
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
    return ForeignConsumer();
  }
  return member->HandOver(offsets, [&](const Offsets& chosen, const Membership& membership) {
    // A refusal of the offsets would drop the records that are still on their way.
    const Deadline deadline = NewDeadline();
    RETURN_IF_ERROR(AbortedIfFailed(sender()->Flush(deadline)));
    return session_.SendOffsets(chosen, membership, deadline);
  });
}

absl::Status KafkaProducer::SetBookmark(std::string_view name, std::string_view value) {
  ASSIGN_OR_RETURN(const auto control, TakeControl());
  RETURN_IF_ERROR(Require(Phase::kOpen));
  RETURN_IF_ERROR(DoomIfFailed(CheckBookmark(cluster_->settings(), name, value)));
  if (!has_bookmark_topic_) {
    RETURN_IF_ERROR(DoomIfFailed(ProvideBookmarkTopic(*cluster_, NewDeadline())));
  }
  has_bookmark_topic_ = true;
  bookmarks_[std::string(name)] = value;
  return absl::OkStatus();
}

absl::Status KafkaProducer::DeliverAll(Deadline deadline) {
  for (const auto& [name, value] : bookmarks_) {
    RETURN_IF_ERROR(sender()->Send(cluster_->settings().bookmark_topic, kBookmarkPartition,
                                   {.key = name, .value = value}));
  }
  RETURN_IF_ERROR(sender()->Flush(deadline));
  return sender()->client().CheckAlive();  // While there is still time to abort.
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
  bool needs_abort = false;
  absl::Status status = session_.Commit(deadline, needs_abort);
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
  RETURN_IF_ERROR(session_.Abort(NewDeadline()));
  Enter(Phase::kReady);
  return absl::OkStatus();
}

}  // namespace oncelog::kafka
