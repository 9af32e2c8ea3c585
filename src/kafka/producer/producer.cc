#include "kafka/producer/producer.h"

#include "base/checks.h"
#include "base/refusals.h"
#include "base/status.h"
#include "kafka/config/text.h"
#include "kafka/consumer/consumer.h"
#include "kafka/producer/bookmarks.h"

namespace oncelog::kafka {

using client::ProducerPhases;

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
  } else if (WithPhases(&ProducerPhases::can_abort)) {
    session_.Abandon(NewDeadline());
  }
  sender()->PurgeAll();
}

absl::Status KafkaProducer::Check(Call call) {
  return WithPhases([&](const ProducerPhases& phases) { return phases.Check(call); });
}

absl::Status KafkaProducer::CheckUsable() const {
  RETURN_IF_ERROR(cluster_->CheckOpen());
  return session_.CheckAlive();
}

absl::StatusOr<std::unique_lock<std::mutex>> KafkaProducer::StartCall(Call call) {
  RETURN_IF_ERROR(CheckUsable());
  RETURN_IF_ERROR(sender()->CheckMayWait());
  std::unique_lock control(control_);
  RETURN_IF_ERROR(Check(call));
  return control;
}

absl::Status KafkaProducer::DoomIfFailed(absl::Status status) {
  if (status.ok()) return status;
  RETURN_IF_ERROR(CheckUsable());
  if (session_.NeedsNewSender()) status = MakeError(Error::kTransactionAborted, MessageOf(status));
  WithPhases([&](ProducerPhases& phases) { phases.OnFailure(status); });
  return status;
}

absl::Status KafkaProducer::CheckFlushed(Call call, absl::Status flushed) {
  if (!DoomIfFailed(std::move(flushed)).ok()) RETURN_IF_ERROR(CheckUsable());
  return Check(call);
}

absl::Status KafkaProducer::SendTo(std::string_view topic, std::optional<int> partition,
                                   const Record& record) {
  RETURN_IF_ERROR(CheckUsable());
  if (transactional()) RETURN_IF_ERROR(Check(Call::kSend));
  return DoomIfFailed(sender()->Send(topic, partition, record));
}

absl::Status KafkaProducer::Flush() {
  RETURN_IF_ERROR(CheckUsable());
  RETURN_IF_ERROR(sender()->CheckMayWait());
  RETURN_IF_ERROR(Check(Call::kFlush));
  return DoomIfFailed(sender()->Flush(NewDeadline()));
}

absl::Status KafkaProducer::InitTransactions() {
  ASSIGN_OR_RETURN(const auto control, StartCall(Call::kInit));
  RETURN_IF_ERROR(session_.Initialize(NewDeadline()));
  WithPhases(&ProducerPhases::OnInitialized);
  return absl::OkStatus();
}

absl::Status KafkaProducer::BeginTransaction() {
  ASSIGN_OR_RETURN(const auto control, StartCall(Call::kBegin));
  RETURN_IF_ERROR(session_.Begin());
  bookmarks_.clear();
  WithPhases(&ProducerPhases::OnBegun);
  if (session_.TakeRestarted()) {
    // Another instance may have had the id in between, and an abort makes the caller look again.
    DoomIfFailed(MakeError(Error::kTransactionAborted,
                           "the producer started again after its last commit, which succeeded"))
        .IgnoreError();
  }
  return absl::OkStatus();
}

absl::Status KafkaProducer::SendOffsets(Consumer& consumer, const Offsets* offsets) {
  ASSIGN_OR_RETURN(const auto control, StartCall(Call::kSendOffsets));
  auto* member = dynamic_cast<KafkaConsumer*>(&consumer);
  if (member == nullptr || &member->cluster() != cluster_.get()) {
    return DoomIfFailed(ForeignConsumer());
  }
  const auto send = [&](const Offsets& chosen, const GroupMetadata& metadata) {
    // A refusal of the offsets would drop the records that are still on their way.
    const Deadline deadline = NewDeadline();
    RETURN_IF_ERROR(CheckFlushed(Call::kSendOffsets, sender()->Flush(deadline)));
    return session_.SendOffsets(chosen, metadata, deadline);
  };
  return DoomIfFailed(member->CommitThrough(send, offsets));
}

absl::Status KafkaProducer::SetBookmark(std::string_view name, std::string_view value) {
  ASSIGN_OR_RETURN(const auto control, StartCall(Call::kSetBookmark));
  RETURN_IF_ERROR(DoomIfFailed(CheckBookmark(cluster_->settings(), name, value)));
  if (!has_bookmark_topic_) {
    RETURN_IF_ERROR(DoomIfFailed(EnsureBookmarkTopic(*cluster_, NewDeadline())));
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
  ASSIGN_OR_RETURN(const auto control, StartCall(Call::kCommit));
  const Deadline deadline = NewDeadline();
  // librdkafka's commit flushes too, but once that is called the transaction cannot be aborted.
  if (WithPhases(&ProducerPhases::can_abort)) {
    RETURN_IF_ERROR(CheckFlushed(Call::kCommit, DeliverAll(deadline)));
    WithPhases(&ProducerPhases::OnCommitInDoubt);
    RETURN_IF_ERROR(Check(Call::kCommit));  // Another thread's Send() may just have doomed it.
  }
  bool needs_abort = false;
  absl::Status status = session_.Commit(deadline, needs_abort);
  if (status.ok()) WithPhases(&ProducerPhases::OnEnded);
  if (needs_abort) {
    WithPhases([&](ProducerPhases& phases) { phases.OnCommitRefused(status); });
    return DoomIfFailed(status);
  }
  if (ErrorOf(status) != Error::kUnavailable) return status;
  return Fail(Error::kOutcomeUnknown,
              "the transaction may or may not have committed; call CommitTransaction() again. The "
              "cause: %s",
              status.message());
}

absl::Status KafkaProducer::AbortTransaction() {
  ASSIGN_OR_RETURN(const auto control, StartCall(Call::kAbort));
  DoomIfFailed(MakeError(Error::kTransactionAborted, "its abort has begun")).IgnoreError();
  RETURN_IF_ERROR(session_.Abort(NewDeadline()));
  WithPhases(&ProducerPhases::OnEnded);
  return absl::OkStatus();
}

}  // namespace oncelog::kafka
