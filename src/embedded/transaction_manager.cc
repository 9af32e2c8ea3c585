#include "oncelog/transaction_manager.h"

#include <utility>

#include "base/shortage.h"
#include "engine/engine.h"

namespace oncelog {

absl::StatusOr<ProducerIdentity> TransactionManager::Init(std::string_view transactional_id,
                                                          const TransactionOptions& options) {
  return OrOutOfMemory(
      [&] { return engine_->transactions.Init(transactional_id, options.timeout); });
}

absl::StatusOr<TransactionId> TransactionManager::Begin(ProducerIdentity producer) {
  return OrOutOfMemory([&] { return engine_->transactions.Begin(producer); });
}

absl::StatusOr<Appended> TransactionManager::Append(TransactionId transaction,
                                                    const TopicPartition& partition,
                                                    Sequence first_sequence,
                                                    absl::Span<const Record> records) {
  return OrOutOfMemory([&] {
    return engine_->writer.Append({partition, nullptr, &transaction, first_sequence, records});
  });
}

absl::Status TransactionManager::AddOffsets(TransactionId transaction, std::string_view group,
                                            const Offsets& offsets) {
  return OrOutOfMemory([&] { return engine_->offsets.Add(transaction, group, offsets); });
}

absl::Status TransactionManager::SetBookmark(TransactionId transaction, std::string_view name,
                                             std::string_view value) {
  return OrOutOfMemory([&] { return engine_->transactions.SetBookmark(transaction, name, value); });
}

absl::Status TransactionManager::Prepare(TransactionId transaction) {
  return OrOutOfMemory([&] { return engine_->transactions.Prepare(transaction); });
}

absl::Status TransactionManager::Commit(TransactionId transaction) {
  return OrOutOfMemory([&] { return engine_->transactions.Commit(transaction); });
}

void TransactionManager::CommitAsync(TransactionId transaction,
                                     absl::AnyInvocable<void(absl::Status)> done) {
  engine_->transactions.CommitAsync(transaction, std::move(done));
}

absl::Status TransactionManager::Abort(TransactionId transaction) {
  return OrOutOfMemory([&] { return engine_->transactions.Abort(transaction); });
}

absl::StatusOr<TransactionState> TransactionManager::StateOf(TransactionId transaction) const {
  return OrOutOfMemory([&] { return engine_->transactions.StateOf(transaction); });
}

std::vector<TransactionInfo> TransactionManager::ListOpen() const {
  return engine_->transactions.ListOpen();
}

absl::StatusOr<Offsets> TransactionManager::StableOffsets(std::string_view group) const {
  return OrOutOfMemory([&] { return engine_->offsets.Committed(group, /*must_be_stable=*/true); });
}

}  // namespace oncelog
