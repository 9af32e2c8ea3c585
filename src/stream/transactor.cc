#include "stream/transactor.h"

#include "base/status.h"

namespace oncelog::stream {

absl::Status Transactor::Connect() {
  if (initialized_) return absl::OkStatus();
  if (producer_ == nullptr) {
    ASSIGN_OR_RETURN(producer_, backend_.NewProducer(options_));
  }
  RETURN_IF_ERROR(producer_->InitTransactions());
  initialized_ = true;
  return absl::OkStatus();
}

void Transactor::Disconnect() {
  producer_.reset();
  initialized_ = false;
  phase_ = Phase::kNone;
}

absl::Status Transactor::Begin() {
  absl::Status begun = producer_->BeginTransaction();
  if (ErrorOf(begun) == Error::kUnknownProducer) {
    // The id expired while there was nothing to do, so nobody else holds it.
    Disconnect();
    RETURN_IF_ERROR(Connect());
    begun = producer_->BeginTransaction();
  }
  if (begun.ok()) phase_ = Phase::kOpen;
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
      phase_ = Phase::kNone;
      after_abort_ = false;
      runner_.NoteCommitted();
    }
    if (IsOutage(status)) phase_ = Phase::kInDoubt;
    if (ErrorOf(status) == Error::kTransactionAborted) phase_ = Phase::kOpen;
    return status;
  });
}

absl::Status Transactor::Settle() {
  if (phase_ == Phase::kInDoubt) {
    absl::Status committed = Commit();
    if (phase_ == Phase::kInDoubt) return committed;
  }
  if (phase_ == Phase::kNone) return absl::OkStatus();
  RETURN_IF_ERROR(runner_.Repeat([this] { return producer_->AbortTransaction(); }));
  after_abort_ = true;
  phase_ = Phase::kNone;
  return absl::OkStatus();
}

}  // namespace oncelog::stream
