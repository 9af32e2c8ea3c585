#include "stream/transactor.h"

#include "base/status.h"

namespace oncelog::stream {

absl::Status Transactor::Connect() {
  if (!phases_.Allows(client::Call::kInit)) return absl::OkStatus();
  if (producer_ == nullptr) {
    ASSIGN_OR_RETURN(producer_, backend_.NewProducer(options_));
  }
  RETURN_IF_ERROR(producer_->InitTransactions());
  phases_.OnInitialized();
  return absl::OkStatus();
}

void Transactor::Disconnect() {
  producer_.reset();
  phases_ = client::ProducerPhases(/*transactional=*/true);
}

absl::Status Transactor::Begin() {
  absl::Status begun = producer_->BeginTransaction();
  if (ErrorOf(begun) == Error::kUnknownProducer) {
    // The id expired while there was nothing to do, so nobody else holds it.
    reconnected_ = true;
    Disconnect();
    RETURN_IF_ERROR(Connect());
    begun = producer_->BeginTransaction();
  }
  if (begun.ok()) phases_.OnBegun();
  return begun;
}

absl::Status Transactor::CheckSends(absl::Status sent) {
  const bool ask = sent.ok() ? after_abort_ : ErrorOf(sent) == Error::kTransactionAborted;
  if (ask) RETURN_IF_ERROR(producer_->Flush());
  return sent;
}

absl::Status Transactor::Commit() {
  return runner_.Repeat([this] {
    absl::Status status = producer_->CommitTransaction();
    if (status.ok()) {
      phases_.OnEnded();
      after_abort_ = false;
      runner_.NoteCommitted();
    }
    if (IsOutage(status)) phases_.OnCommitInDoubt();
    if (ErrorOf(status) == Error::kTransactionAborted) phases_.OnCommitRefused(status);
    return status;
  });
}

absl::Status Transactor::EndTransaction() {
  if (in_doubt()) {
    absl::Status committed = Commit();
    if (in_doubt()) return committed;
  }
  if (!phases_.in_transaction()) return absl::OkStatus();
  RETURN_IF_ERROR(runner_.Repeat([this] { return producer_->AbortTransaction(); }));
  after_abort_ = true;
  phases_.OnEnded();
  return absl::OkStatus();
}

}  // namespace oncelog::stream
