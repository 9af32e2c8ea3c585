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

absl::Status Transactor::Commit() {
  return runner_.Repeat([this] {
    absl::Status status = producer_->CommitTransaction();
    if (status.ok()) {
      phase_ = Phase::kNone;
      runner_.NoteCommit();
    }
    if (IsOutage(status)) phase_ = Phase::kInDoubt;
    if (ErrorOf(status) == Error::kTransactionAborted) phase_ = Phase::kOpen;
    return status;
  });
}

absl::Status Transactor::Settle() {
  if (phase_ == Phase::kInDoubt) {
    absl::Status committed = Commit();
    if (IsOutage(committed)) return committed;
  }
  if (phase_ == Phase::kNone) return absl::OkStatus();
  RETURN_IF_ERROR(runner_.Repeat([this] { return producer_->AbortTransaction(); }));
  phase_ = Phase::kNone;
  return absl::OkStatus();
}

}  // namespace oncelog::stream
