#include "kafka/producer/session.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <utility>

#include "base/status.h"

namespace oncelog::kafka {
namespace {

// librdkafka loses track of a transaction call that times out before its own thread has seen it.
constexpr Duration kLeastTransactionWait(500);
// The transaction would time out anyway, so destruction does not wait long to abort it.
constexpr Duration kWaitForLastAbort = std::chrono::seconds(5);

int WaitUntil(Deadline deadline) {
  return std::max(deadline.ms(), static_cast<int>(kLeastTransactionWait.count()));
}

Code FatalErrorOf(const Client& client) {
  std::array<char, 1> unused{};
  return rd_kafka_fatal_error(client.get(), unused.data(), unused.size());
}

absl::Status OutcomeIsLost() {
  return Fail(Error::kIo,
              "the transaction may or may not have committed, and the cluster no longer knows, "
              "since the transactional id has expired; make a new producer, and go on from the "
              "offsets or bookmarks that are stored");
}

}  // namespace

std::shared_ptr<Sender> ProducerSession::sender() const {
  const std::lock_guard lock(mutex_);
  return sender_;
}

absl::Status ProducerSession::NewSender() {
  ASSIGN_OR_RETURN(std::shared_ptr<Sender> other, Sender::Create(cluster_, options_));
  if (const auto old = sender()) old->PurgeAll();
  const std::lock_guard lock(mutex_);
  sender_.swap(other);
  initialized_ = aborting_ = forgotten_ = false;
  return absl::OkStatus();
}

// Two errors are fatal to librdkafka, yet cost only a transaction: the refused abort of one that
// the coordinator never heard of or has committed, and sequences that it lost count of while
// leaders changed. Both show that we were not fenced, which the broker checks first.
bool ProducerSession::IsMendable(const Client& client) const {
  if (options_.transactional_id.empty()) return false;
  const Code fatal = FatalErrorOf(client);
  return fatal == RD_KAFKA_RESP_ERR_OUT_OF_ORDER_SEQUENCE_NUMBER ||
         (fatal == RD_KAFKA_RESP_ERR_INVALID_TXN_STATE && aborting_);
}

absl::Status ProducerSession::CheckAlive() const {
  if (outcome_is_lost_) [[unlikely]] {
    return OutcomeIsLost();
  }
  // In this order, since the sender may fail, or be replaced, between any two of these questions.
  const std::shared_ptr<Sender> present = sender();
  absl::Status alive = present->client().CheckAlive();
  return alive.ok() || IsMendable(present->client()) || present != sender() ? absl::OkStatus()
                                                                            : alive;
}

// Takes over the result of one of librdkafka's transaction calls.
absl::Status ProducerSession::Check(rd_kafka_error_t* error, std::string_view what) const {
  const OwnedError owner(error);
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

absl::Status ProducerSession::Initialize(Deadline deadline) {
  // Without a connection, librdkafka would look for the coordinator only after a pause.
  const auto connect = [&](Deadline part) {
    return sender()->client().ViewOf(cluster_.settings().bookmark_topic, part);
  };
  const absl::StatusOr<View> view = Retry(deadline, connect);
  if (ErrorOf(view.status()) == Error::kUnavailable) return view.status();
  const absl::Status status =
      Check(rd_kafka_init_transactions(handle(), WaitUntil(deadline)), "set up transactions");
  if (ErrorOf(status) == Error::kUnavailable && view.ok() && view->brokers.size() < 3) {
    return Fail(
        Error::kUnavailable,
        "%s. On fewer than three brokers, transactions need the brokers' settings "
        "transaction.state.log.replication.factor and transaction.state.log.min.isr lowered",
        MessageOf(status));
  }
  RETURN_IF_ERROR(status);
  initialized_ = true;
  return absl::OkStatus();
}

absl::Status ProducerSession::Begin() {
  if (!initialized_) return absl::OkStatus();  // After a restart, and Abort() will finish that.
  return Check(rd_kafka_begin_transaction(handle()), "begin a transaction");
}

absl::Status ProducerSession::SendOffsets(const Offsets& offsets, const GroupMetadata& metadata,
                                          Deadline deadline) {
  const PartitionList list = ToList(offsets);
  rd_kafka_error_t* error = nullptr;
  sender()->client().RunWithWakeups([&] {
    error = rd_kafka_send_offsets_to_transaction(handle(), list.get(), metadata.get(),
                                                 WaitUntil(deadline));
  });
  // librdkafka gets a new identity when a record meets an expired id, but not when offsets do.
  forgotten_ = MeaningOf(rd_kafka_error_code(error)).error == Error::kUnknownProducer;
  return Check(error, "add offsets to the transaction");
}

absl::Status ProducerSession::Commit(Deadline deadline, bool& needs_abort) {
  if (given_up_commit_.ok()) {
    rd_kafka_error_t* const error = rd_kafka_commit_transaction(handle(), WaitUntil(deadline));
    const bool given_up = error != nullptr && rd_kafka_error_txn_requires_abort(error) != 0;
    absl::Status status = Check(error, "commit the transaction");
    if (!given_up) return status;
    identity_requests_before_abort_ = sender()->client().identity_requests();
    given_up_commit_ = std::move(status);
  }
  ASSIGN_OR_RETURN(const bool committed, LearnOutcome(deadline));
  absl::Status failure = std::exchange(given_up_commit_, {});
  needs_abort = !committed;
  if (!committed) return failure;
  Abort(deadline).IgnoreError();  // For its new sender. If it fails, the next one goes on with it.
  restarted_ = true;
  return absl::OkStatus();
}

// librdkafka asks for an abort whenever it gives up on a commit, even if the coordinator took the
// request and only a repetition failed, as on a name that does not resolve. Only the abort tells:
// with every record stored the coordinator knows the transaction, and so refuses only if that has
// committed.
absl::StatusOr<bool> ProducerSession::LearnOutcome(Deadline deadline) {
  const absl::Status aborted = AbortOnThisSender(deadline);
  if (NeedsNewSender()) {
    sender()->PurgeAll();
    return FatalErrorOf(sender()->client()) == RD_KAFKA_RESP_ERR_INVALID_TXN_STATE &&
           !sender()->LostARecord();
  }
  RETURN_IF_ERROR(aborted);
  // If the id has expired, librdkafka gets a new identity and reports that as the abort's success.
  // It does the same after losing a record, but then it never asked for the commit.
  if (sender()->client().identity_requests() != identity_requests_before_abort_ &&
      !sender()->LostARecord()) {
    outcome_is_lost_ = true;
    return OutcomeIsLost();
  }
  RETURN_IF_ERROR(Begin());  // An empty one, for the caller to abort.
  return false;
}

absl::Status ProducerSession::Abort(Deadline deadline) {
  if (initialized_) {
    absl::Status aborted = AbortOnThisSender(deadline);
    RETURN_IF_ERROR(NeedsNewSender() || forgotten_ ? NewSender() : aborted);
  }
  if (!initialized_) RETURN_IF_ERROR(Initialize(deadline));  // Which aborts, as after a crash.
  sender()->ForgetFailure();
  aborting_ = false;
  return absl::OkStatus();
}

absl::Status ProducerSession::AbortOnThisSender(Deadline deadline) {
  // To drop records would cost the next transaction too.
  sender()->Flush(deadline.Within(options_.call_timeout / 2)).IgnoreError();
  if (!aborting_) RETURN_IF_ERROR(sender()->client().CheckAlive());
  aborting_ = true;
  while (true) {
    const absl::Status aborted =
        Check(rd_kafka_abort_transaction(handle(), WaitUntil(deadline)), "abort the transaction");
    if (ErrorOf(aborted) == Error::kTransactionAborted) {  // librdkafka asks for another.
      return MakeError(Error::kUnavailable, MessageOf(aborted));
    }
    RETURN_IF_ERROR(aborted);
    if (!sender()->MustSkipSequences()) return absl::OkStatus();
    RETURN_IF_ERROR(Check(rd_kafka_begin_transaction(handle()), "abort the transaction"));
    RETURN_IF_ERROR(sender()->SkipSequences(deadline));
  }
}

void ProducerSession::Abandon(Deadline deadline) {
  const OwnedError ignored(
      rd_kafka_abort_transaction(handle(), WaitUntil(deadline.Within(kWaitForLastAbort))));
}

}  // namespace oncelog::kafka
