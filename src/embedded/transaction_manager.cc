#include "oncelog/transaction_manager.h"

#include <utility>

#include "engine/open/engine.h"
#include "engine/write/group_offsets.h"
#include "engine/write/transactions.h"

namespace oncelog {

absl::StatusOr<ProducerIdentity> TransactionManager::Init(std::string_view transactional_id,
                                                          const TransactionOptions& options) {
  return engine::InitHolder(engine_->store, transactional_id, options.timeout);
}

absl::StatusOr<TransactionId> TransactionManager::Begin(ProducerIdentity producer) {
  return engine::Begin(engine_->store, producer);
}

absl::StatusOr<Appended> TransactionManager::Append(TransactionId transaction,
                                                    const TopicPartition& partition,
                                                    Sequence first_sequence,
                                                    absl::Span<const Record> records) {
  return engine_->appender.Append({partition, nullptr, &transaction, first_sequence, records});
}

absl::Status TransactionManager::AddOffsets(TransactionId transaction, std::string_view group,
                                            const Offsets& offsets) {
  return engine_->store.Perform({engine::Request::Kind::kCommitOffsets, transaction, group},
                                engine::AddOffsets, transaction, group, offsets);
}

absl::Status TransactionManager::SetBookmark(TransactionId transaction, std::string_view name,
                                             std::string_view value) {
  return engine::SetBookmark(engine_->store, transaction, name, value);
}

absl::Status TransactionManager::Prepare(TransactionId transaction) {
  return engine::Prepare(engine_->store, transaction);
}

absl::Status TransactionManager::Commit(TransactionId transaction) {
  return engine::Commit(engine_->store, transaction);
}

void TransactionManager::CommitAsync(TransactionId transaction,
                                     absl::AnyInvocable<void(absl::Status)> done) {
  engine::CommitAsync(engine_->store, transaction, std::move(done));
}

absl::Status TransactionManager::Abort(TransactionId transaction) {
  return engine::Abort(engine_->store, transaction);
}

absl::StatusOr<TransactionState> TransactionManager::StateOf(TransactionId transaction) const {
  return engine::StateOf(engine_->store, transaction);
}

std::vector<TransactionInfo> TransactionManager::ListOpen() const {
  return engine::ListOpen(engine_->store);
}

absl::StatusOr<Offsets> TransactionManager::StableOffsets(std::string_view group) const {
  return engine_->store.Query(engine::StableOffsets, group).Await();
}

}  // namespace oncelog
